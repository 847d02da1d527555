"""The function whose executions are in the stored log. It has no traceback, which would name this machine's paths."""

import traceback

from onceward import App, Context
from probes import is_open, mark, wait_at

app = App()
traceback.format_exception = traceback.format_exception_only


def hold():
    mark("held", "began")
    wait_at("held")


def fail_until_mended():
    if not is_open("mended"):
        raise ConnectionError


@app.function
async def recorded(ctx: Context):
    await ctx.first(yes=ctx.receive("yes"), no=ctx.receive("no"))
    await ctx.step("hold", hold)
    await ctx.step("mail", fail_until_mended)
