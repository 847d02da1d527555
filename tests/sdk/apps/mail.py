"""Functions that send and receive messages."""

import asyncio

from onceward import App, Context, ReceiveTimeout

app = App()


@app.function()
async def collect(ctx: Context, terms: dict) -> list:
    """Takes `count` messages, one after the other."""
    return [await ctx.receive("parcel", key=terms["key"]) for _ in range(terms.get("count", 1))]


@app.function()
async def collect_at_once(ctx: Context, keys: list) -> list:
    return await asyncio.gather(*(ctx.receive("parcel", key=key) for key in keys))


@app.function()
async def hurry(ctx: Context, terms: dict) -> object:
    try:
        return await ctx.receive("parcel", key=terms["key"], timeout=terms["seconds"])
    except ReceiveTimeout:
        return "too late"


@app.function()
async def either(ctx: Context, key: str) -> list:
    """It goes on waiting afterwards, so a loser that still waited would have time to take its message."""
    winner = await ctx.first(yes=ctx.receive("yes", key=key), no=ctx.receive("no", key=key))
    await ctx.receive("end", key=key)
    return list(winner)


@app.function()
async def abandon(ctx: Context, key: str) -> None:
    left_waiting = asyncio.create_task(ctx.receive("parcel", key=key))
    await ctx.receive("end", key=key)
    assert not left_waiting.done()


@app.function()
async def post(ctx: Context, terms: dict) -> str:
    """The sleep makes it run again from the top."""
    try:
        await ctx.send("parcel", "x" * terms.get("size", 1), key=terms["key"])
    except ValueError as error:
        return str(error)
    await ctx.sleep("rest", 0.3)
    return "sent"
