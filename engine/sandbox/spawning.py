"""Starts Deno with no permission that it is not given, and with none of the server's environment."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import psutil
from deno import find_deno_bin  # type: ignore[import-untyped]

from engine.sandbox.lifeline import Lifeline

_FLAGS = ("--no-prompt", "--no-remote", "--no-config", "--no-lock", "--no-code-cache", "--deny-import")


@contextlib.asynccontextmanager
async def spawn_deno(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    memory_megabytes: int,
    longest_line_bytes: int,
    directory: Path | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """The child ends with the block, and with this process."""
    with contextlib.closing(Lifeline()) as lifeline:
        child = await asyncio.create_subprocess_exec(
            find_deno_bin(),
            "run",
            *_FLAGS,
            f"--v8-flags=--max-old-space-size={memory_megabytes * 3 // 4},--max-semi-space-size=4",
            *arguments,
            # Deno would look for its cache in the user's account, and a container's user may have none.
            env={"DENO_DIR": os.devnull, "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1", **environment},
            cwd=directory,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            limit=longest_line_bytes,
            start_new_session=True,  # Ctrl-C is for the server, which still needs its children while it stops
            pass_fds=[lifeline.childs_end],
        )
        assert child.stdout
        with contextlib.suppress(ProcessLookupError):
            lifeline.tie(child.pid)
        try:
            yield child
        finally:
            kill(child)
            await child.stdout.read()
            await child.wait()


def kill(child: asyncio.subprocess.Process) -> None:
    if child.stdout and not child.stdout.at_eof():
        with contextlib.suppress(ProcessLookupError):
            child.kill()


def resident_megabytes(pid: int) -> float:
    try:
        return psutil.Process(pid).memory_info().rss / 2**20
    except psutil.NoSuchProcess:
        return 0


def is_out_of_memory(stderr: str) -> bool:
    return "out of memory" in stderr or "invalid size" in stderr
