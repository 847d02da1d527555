"""A function for each option of the decorator."""

from onceward import App, Context
from probes import mark, wait_at
from pydantic import BaseModel

app = App()


def held(name, what):
    mark(name, what)
    wait_at(name)


@app.function(cron="30 3 * * *", timezone="Asia/Tokyo")
async def nightly(ctx: Context):
    await ctx.step("note", mark, "nightly", ctx.scheduled_at.isoformat())


@app.function(interval=1, overlap="skip")
async def poll(ctx: Context):
    await ctx.step("poll", held, "poll", "began")


@app.function(timeout=0.5)
async def limited(ctx: Context):
    await ctx.step("hang", held, "limited", "began")


@app.function(concurrency=1)
async def single(ctx: Context):
    await ctx.receive("single")


@app.function(rate_limit=(1, 3600))
async def hourly(ctx: Context):
    pass


class Order(BaseModel):
    customer: str


@app.function(webhook="by-field", concurrency_key="customer")
async def by_field(ctx: Context, order: Order):
    await ctx.receive("never")


@app.function(webhook="by-value", concurrency_key="customer")
async def by_value(ctx: Context, customer: str):
    await ctx.receive("never")


@app.function(webhook="guarded", webhook_credential="Shop")
async def guarded(ctx: Context):
    return "in"


@app.function(webhook="signed", webhook_signature=("github", "GitHub"))
async def signed(ctx: Context, event: dict):
    return event
