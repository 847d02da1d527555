"""Functions that the client's tests both import and run on a worker."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from onceward import App, Context

app = App()


@dataclass
class Price:
    amount: Decimal


@app.function
async def double(ctx: Context, price: Price) -> Price:
    if price.amount < 0:
        raise ValueError("negative")
    return Price(2 * price.amount)


@app.function
async def listen(ctx: Context, key: str) -> Price:
    return await ctx.receive("price", key=key, as_type=Price)


@app.function
async def echo(ctx: Context, value: Any = "nothing") -> tuple[Any, datetime | None]:
    return value, ctx.scheduled_at
