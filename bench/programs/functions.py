"""The Python functions that the scenarios run."""

from onceward import App, Context

app = App()


async def nothing(value):
    return value


@app.function(webhook="three-steps")
async def three_steps(ctx: Context, name: str):
    for step in ("first", "second", "third"):
        name = await ctx.step(step, nothing, name)
    return {"name": name}


@app.function
async def many_steps(ctx: Context, count: int):
    """The sleep at its end makes it leave the worker, so that all its steps are replayed once."""
    total = sum([await ctx.step("count", nothing, number) for number in range(count)])
    await ctx.sleep("replay", 11)
    return total
