"""Fetches npm packages with Deno, which runs none of their install scripts."""

import asyncio
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from deno import find_deno_bin  # type: ignore[import-untyped]

from app.platform.errors import Refusal
from engine.sandbox.spawning import kill

_FLAGS = ("--quiet", "--node-modules-dir=manual", "--node-modules-linker=hoisted")
_ENVIRONMENT = {"DENO_TLS_CA_STORE": "system,mozilla", "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
_REPORT_SECONDS = 0.5


async def download(tree: Path, report: Callable[[int, int | None], None]) -> None:
    """Installs what the tree's package.json names, as its lock says. A tree that has no lock gets one."""
    cache, lock = tree / "cache", tree / "deno.lock"
    total = len(json.loads(lock.read_bytes())["npm"]) if lock.exists() else None
    child = await asyncio.create_subprocess_exec(
        *(find_deno_bin(), "install", *_FLAGS, *(["--frozen"] if total else [])),
        cwd=tree,
        env={**_ENVIRONMENT, **os.environ, "DENO_DIR": str(cache)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    said = asyncio.create_task(child.communicate())
    try:
        while not (await asyncio.wait([said], timeout=_REPORT_SECONDS))[0]:
            report(_fetched(cache), total)
    finally:
        kill(child)
    if child.returncode:
        raise Refusal(f"the download failed: {said.result()[0].decode(errors='replace').strip()[-2000:]}")
    shutil.rmtree(cache, ignore_errors=True)
    _delete_enterprise_files(tree)


def _fetched(cache: Path) -> int:
    return sum(
        1 for pattern in ("npm/*/[!@]*/*/package.json", "npm/*/@*/*/*/package.json") for _ in cache.glob(pattern)
    )


def _delete_enterprise_files(tree: Path) -> None:
    """n8n's licence does not cover them, and what is gone cannot be loaded by mistake."""
    for package in (*tree.glob("node_modules/n8n-*"), *tree.glob("node_modules/@n8n/*")):
        for directory in list(package.rglob("*.ee/")):
            shutil.rmtree(directory, ignore_errors=True)
        for file in list(package.rglob("*.ee.*")):
            file.unlink()
