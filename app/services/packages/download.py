"""Fetches npm packages with Deno, which checks their digests and runs none of their install scripts."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from deno import find_deno_bin  # type: ignore[import-untyped]

from app.platform.errors import Refusal

_ENVIRONMENT = {"DENO_TLS_CA_STORE": "system,mozilla", "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
_LOCKED_NAME = re.compile(r"(@?[^@]+)@([^_]+)")  # its peers follow
# Deno asks for all of a lock at once, and a thousand requests on one connection can stall it for minutes.
_BATCH = 64


def download(tree: Path, report: Callable[[int, int | None], None]) -> None:
    """Installs what the tree's package.json names, as its lock says. A tree that has no lock gets one."""
    cache, is_locked = tree / "cache", (tree / "deno.lock").exists()
    if is_locked:
        _fill_cache(tree, cache, report)
    else:
        report(0, None)
    _install(
        tree, cache, f"--frozen={str(is_locked).lower()}", "--node-modules-dir=manual", "--node-modules-linker=hoisted"
    )
    shutil.rmtree(cache)
    _delete_enterprise_files(tree)


def _fill_cache(tree: Path, cache: Path, report: Callable[[int, int | None], None]) -> None:
    """Each batch is a project of its own, whose lock has those packages without their dependencies."""
    locked = json.loads((tree / "deno.lock").read_bytes())["npm"]
    portable = (each for each in locked.items() if not each[1].keys() & {"os", "cpu"})
    digests = list({_LOCKED_NAME.findall(name)[0]: about["integrity"] for name, about in portable}.items())
    project = cache / "batch"
    project.mkdir(parents=True)
    for start in range(0, len(digests), _BATCH):
        report(start, len(digests))
        batch = digests[start : start + _BATCH]
        specifiers = {f"npm:{name}@{version}": version for (name, version), _ in batch}
        npm = {f"{name}@{version}": {"integrity": digest} for (name, version), digest in batch}
        (project / "deno.lock").write_text(json.dumps({"version": "5", "specifiers": specifiers, "npm": npm}))
        (project / "deno.json").write_text(
            json.dumps({"imports": {f"_{n}": each for n, each in enumerate(specifiers)}})
        )
        _install(project, cache, "--node-modules-dir=none")
    report(len(digests), len(digests))


def _install(project: Path, cache: Path, *flags: str) -> None:
    ended = subprocess.run(
        [find_deno_bin(), "install", "--quiet", *flags],
        cwd=project,
        env={**_ENVIRONMENT, **os.environ, "DENO_DIR": str(cache)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if ended.returncode:
        raise Refusal(f"the download failed: {ended.stderr.decode(errors='replace').strip()[-2000:]}")


def _delete_enterprise_files(tree: Path) -> None:
    """n8n's licence does not cover them, and what is gone cannot be loaded by mistake."""
    for package in (*tree.glob("node_modules/n8n-*"), *tree.glob("node_modules/@n8n/*")):
        for found in list(package.rglob("*.ee*")):
            if found.is_dir() and found.name.endswith(".ee"):
                shutil.rmtree(found)
            elif found.is_file() and ".ee." in found.name:
                found.unlink()
