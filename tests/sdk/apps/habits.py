"""Python as teams write it. Opening the gate of a name stands for a deploy, or for a service that is back."""

from __future__ import annotations

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Annotated
from uuid import UUID, uuid4

from onceward import App, Context, RetryAfter, StepFailed
from probes import is_open, mark, wait_at
from pydantic import BaseModel, Field, SecretStr

if TYPE_CHECKING:
    from sqlite3 import Connection

app = App()


def charge(name, customer, *_more):
    mark(name, customer)
    if customer == "declined" and not is_open(name):
        raise ConnectionError(customer)
    return customer


def fail_until_open(name):
    if not is_open(name):
        raise ConnectionError


@dataclass
class Account:
    name: str
    customer: str

    def charge(self):
        return charge(self.name, self.customer)

    __call__ = charge


def closure_of(name, customer):
    return lambda: charge(name, customer)


SHAPES = {
    "closure": closure_of,
    "default": lambda name, customer: lambda each=customer: charge(name, each),
    "nested": lambda name, customer: (lambda inner: lambda: inner())(closure_of(name, customer)),
    "method": lambda name, customer: Account(name, customer).charge,
    "object": Account,
    "partial": lambda name, customer: partial(Account(name, customer).charge),
}


@app.function
async def reordered(ctx: Context, shape: str):
    customers = sorted("ab", reverse=is_open(shape))
    charged = {each: await ctx.step("charge", SHAPES[shape](shape, each)) for each in customers}
    await ctx.step("mail", fail_until_open, shape)
    return charged


@app.function
async def one_by_one(ctx: Context, name: str):
    charged, failures = [], []
    for customer in ("a", "declined", "c"):
        try:
            charged.append(await ctx.step("charge", charge, name, customer))
        except StepFailed as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("not all were charged", failures)
    return charged


@app.function
async def all_at_once(ctx: Context, name: str, more: bool = False):
    two_at_a_time = asyncio.Semaphore(2)

    async def bill(customer):
        async with two_at_a_time:
            return await ctx.step("charge", charge, name, customer, more and is_open(name))

    results = await asyncio.gather(*map(bill, ("declined", "b", "c", "d")), return_exceptions=True)
    if failures := [each for each in results if isinstance(each, Exception)]:
        raise ExceptionGroup("not all were charged", failures)
    return results


@app.function
async def deep_race(ctx: Context, key: str):
    async def nested(depth):
        if not depth:
            return await ctx.receive("yes", key=key)
        async with asyncio.TaskGroup() as group:
            task = group.create_task(nested(depth - 1))
        return task.result()

    winner, _ = await ctx.first(yes=nested(200), no=ctx.receive("no", key=key))
    return [winner, await ctx.receive("no", key=key, timeout=0)]


@app.function
async def impatient(ctx: Context, key: str):
    return await ctx.receive("paid", key=key, timeout=0)


@app.function
async def timers(ctx: Context, kind: str):
    if kind == "sleep":
        await asyncio.gather(asyncio.sleep(1), ctx.receive("never"))
    await asyncio.wait_for(ctx.receive("never"), 1)


class Invoice(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    lines: list[str] = Field(default_factory=list)


@app.function
async def invoice(ctx: Context, draft: Invoice):
    first = await ctx.step("number", lambda each: str(each.id), draft)
    await ctx.sleep("replay", 0.3)
    return [first == str(draft.id), draft.lines]


@dataclass
class Paid:
    on: date


@dataclass
class Refunded:
    on: date


class Token(BaseModel):
    secret: SecretStr


@app.function
async def typed(ctx: Context):
    def load(connection: Connection | None) -> dict[int, Paid | None]:
        return {1: Paid(date(2030, 1, 2)), 2: None}

    def render() -> bytes:
        return b"%PDF\xff\x00"

    def total() -> Annotated[Decimal, {"unit": "EUR"}]:
        return Decimal("0.10")

    def odd() -> tuple[int, str]:
        return 10**30, "a\x00b"

    return repr([await ctx.step("load", load, None), *[await ctx.step("get", each) for each in (render, total, odd)]])


class Unprintable(Exception):
    def __str__(self):
        raise KeyError


def throw(error):
    raise error


async def throw_in_the_loop(error):
    raise error


def token() -> Token:
    return Token(secret="hunter2")


def refund() -> Paid | Refunded:
    return Refunded(date(2030, 1, 2))


def connect() -> Connection: ...


ODDITIES = {
    "interrupt": lambda ctx: ctx.step("odd", throw, KeyboardInterrupt()),
    "base": lambda ctx: ctx.step("odd", throw_in_the_loop, BaseException("base")),
    "unprintable": lambda ctx: ctx.step("odd", throw, Unprintable()),
    "exit": lambda ctx: ctx.step("odd", sys.exit, 3),
    "exit-outside": lambda ctx: throw_in_the_loop(SystemExit(3)),
    "timeout": lambda ctx: ctx.step("odd", wait_at, "never", timeout=0.01, retries=1, backoff=0),
    "surrogate": lambda ctx: ctx.step("odd", lambda: "\ud800"),
    "long-integer": lambda ctx: ctx.step("odd", lambda: 10**5000),
    "secret": lambda ctx: ctx.step("odd", token),
    "twin": lambda ctx: ctx.step("odd", refund),
    "unresolved": lambda ctx: ctx.step("odd", connect),
    "endless-sleep": lambda ctx: ctx.sleep("odd", timedelta.max),
    "last-day": lambda ctx: ctx.sleep("odd", datetime(9999, 1, 1, tzinfo=UTC)),
    "endless-pause": lambda ctx: ctx.step("odd", lambda: throw(RetryAfter(10**12)), retries=1, backoff=0),
    "surrogate-key": lambda ctx: ctx.receive("odd", key="\ud800"),
    "surrogate-label": lambda ctx: ctx.label(odd="\ud800"),
}


@app.function
async def oddity(ctx: Context, kind: str):
    await ODDITIES[kind](ctx)


@app.function
async def double(ctx: Context, number: int, name: str) -> int:
    if name == "cancelled":
        await ctx.receive("never")
    await ctx.step("charge", charge, name, "declined" if number == 1 else number)
    return 2 * number


@app.function
async def family(ctx: Context, name: str, size: int):
    return sum(await asyncio.gather(*(ctx.call(double, {"number": each, "name": name}) for each in range(size))))


@app.function
async def stubborn(ctx: Context):
    while True:
        with suppress(BaseException):
            return await ctx.receive("stubborn")
