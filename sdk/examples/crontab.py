"""Runs shell commands on cron expressions, once in the whole cluster, and keeps what they print."""

import asyncio
import os
import signal
from contextlib import suppress
from subprocess import DEVNULL
from tempfile import TemporaryFile

from onceward import App, Context

JOBS = {
    "disk-report": ("*/15 * * * *", "df -h ."),
    "archive-logs": ("30 3 * * *", "tar -czf logs-$(date +%F).tar.gz logs"),
}
KEPT_BYTES = 20_000

app = App()


async def shell(command: str) -> str:
    """Gives the end of the output. A cancel or a timeout kills the command, with all that it has started."""
    with TemporaryFile() as output:
        starting = asyncio.create_task(
            asyncio.create_subprocess_shell(
                command, stdin=DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        )
        try:
            process = await asyncio.shield(starting)  # if it were cut off, asyncio would kill only the shell
            status = await process.wait()
        except asyncio.CancelledError:
            process = await starting
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
        output.seek(max(output.seek(0, os.SEEK_END) - KEPT_BYTES, 0))
        text = output.read().decode(errors="replace")
    if status:
        raise RuntimeError(f"it exited with {status}: {text[-2000:]}")
    return text


def add_job(name: str, cron: str, command: str) -> None:
    @app.function(name=name, cron=cron, timezone="UTC", overlap="skip")
    async def job(ctx: Context) -> str:
        return await ctx.step("run", shell, command, timeout=3600)


for name, (cron, command) in JOBS.items():
    add_job(name, cron, command)
