"""The functions that the tests run. RELEASE=2 is the same program after a deploy."""

import asyncio
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from onceward import App, Cancelled, ChildFailed, Context, FinalError, RetryAfter, StepFailed, current_step
from probes import is_open, mark, wait_at
from pydantic import BaseModel

app = App()
RELEASE = os.environ.get("RELEASE", "1")


class Order(BaseModel):
    id: str
    amount: Decimal = Decimal(0)


@dataclass
class Receipt:
    order: str
    amount: Decimal
    at: datetime


def do(name, what):
    mark(name, what)
    return what


def held(name, what):
    mark(name, what)
    wait_at(name)
    return what


def charge(order: Order) -> Receipt:
    mark(order.id, "charge")
    return Receipt(order.id, order.amount, datetime(2030, 1, 2, tzinfo=UTC))


@app.function(webhook="bill")
async def bill(ctx: Context, order: Order) -> Receipt:
    """Charges an order."""
    ctx.label(order=order.id)
    receipt = await ctx.step("charge", charge, order)
    assert isinstance(receipt.amount, Decimal)
    return receipt


@app.function(webhook="three")
async def three(ctx: Context, name: str):
    return [
        await ctx.step("a", do, name, "a"),
        await ctx.step("b", held, name, "b"),
        await ctx.step("c", do, name, "c"),
    ]


@app.function(webhook="flaky")
async def flaky(ctx: Context, name: str, failures: int, retries: int = 5, kind: str = "plain"):
    def call():
        step = current_step()
        mark(name, step.idempotency_key)
        if step.attempt <= failures and not is_open(name):
            raise {"plain": ConnectionError("down"), "final": FinalError("no"), "later": RetryAfter(3600)}[kind]
        return step.attempt

    await ctx.step("before", do, f"{name}-before", "done")
    return await ctx.step("call", call, retries=retries, backoff=0.01)


@app.function(webhook="fallback")
async def fallback(ctx: Context, name: str):
    def fail_until_open(what):
        mark(name, what)
        if not is_open(name):
            raise ConnectionError(what)

    try:
        await ctx.step("primary", fail_until_open, "primary")
    except StepFailed as failure:
        if not failure.caused_by(OSError):
            raise
        await ctx.step("secondary", do, name, "secondary")
    await ctx.step("mail", fail_until_open, "mail")


@app.function(webhook="side-by-side")
async def side_by_side(ctx: Context, name: str):
    """The later branches end first, and each takes a value whose request is like the others'."""

    async def wait(number):
        await asyncio.sleep(0.02 * (5 - number))

    async def branch(number):
        await ctx.step("wait", wait, number)
        token = str(await ctx.uuid())
        return await ctx.step("use", do, name, f"{number} {token}")

    used = await asyncio.gather(*map(branch, range(5)))
    await ctx.sleep("replay", timedelta(days=1))
    return used


@app.function(webhook="nap")
async def nap(ctx: Context, seconds: float) -> float:
    before = await ctx.now()
    try:
        await ctx.sleep("nap", seconds)
    finally:
        mark(f"nap-{ctx.execution_id}", "left")
    return before.timestamp()


@app.function(webhook="race")
async def race(ctx: Context, name: str):
    winner = await ctx.first(slow=ctx.step("slow", held, name, "slow"), timer=ctx.sleep("timer", 0.05))
    await ctx.sleep("replay", 0.3)
    return winner


@app.function
async def square(ctx: Context, number: int) -> int:
    if number < 0:
        raise ValueError("negative")
    return number**2


@app.function(webhook="squares")
async def squares(ctx: Context, numbers: list[int]):
    try:
        return sum(await asyncio.gather(*(ctx.call(square, each) for each in numbers)))
    except ChildFailed as failure:
        return {"failed": failure.message, "child": failure.execution_id}


@app.function(webhook="delegate")
async def delegate(ctx: Context, workflow: str):
    return await ctx.call(workflow, [{"n": 1}, {"n": 2}])


@app.function(webhook="stubborn")
async def stubborn(ctx: Context, name: str):
    def plain():
        try:
            held(name, "plain began")
        except Cancelled:
            mark(name, "plain cancelled")
            raise

    async def coroutine():
        try:
            mark(name, "async began")
            await asyncio.Event().wait()
        finally:
            mark(name, "async cancelled")

    await asyncio.gather(ctx.step("plain", plain), ctx.step("async", coroutine))


@app.function(webhook="unstorable")
async def unstorable(ctx: Context, kind: str):
    def mistyped() -> int:
        return "many"

    results = {"object": object, "nan": lambda: {"x": float("nan")}, "large": lambda: "x" * 2**25, "mistyped": mistyped}
    await ctx.step("make", results[kind], retries=3)


@app.function(webhook="deploy")
async def deploy(ctx: Context, name: str, change: str):
    if RELEASE == "2" and change == "insert":
        await ctx.step("check", do, name, "check")
    charged = await ctx.step("charge", do, name, "other" if RELEASE == "2" and change == "arguments" else "charge")
    await ctx.sleep("wait", timedelta(days=1))
    return charged


@app.function
async def alert(ctx: Context, report: dict):
    await ctx.step("page", do, "alerts", report["execution"]["error"]["message"])


@app.function(webhook="doomed", error_workflow=alert)
async def doomed(ctx: Context):
    raise KeyError("lost")
