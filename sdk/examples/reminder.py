"""Reminds a customer of an order that is still unpaid after three days."""

import json
import os
from datetime import timedelta

import asyncpg
import httpx
from onceward import App, Context, ReceiveTimeout, current_step

app = App()


def send_reminder(order_id: int, email: str) -> None:
    mail = {"to": email, "subject": f"Order {order_id} is still unpaid"}
    headers = {"Idempotency-Key": current_step().idempotency_key}
    httpx.post(os.environ["MAIL_URL"], json=mail, headers=headers).raise_for_status()


@app.function
async def remind(ctx: Context, order_id: int, email: str) -> str:
    try:
        await ctx.receive("paid", key=order_id, timeout=timedelta(days=3))
    except ReceiveTimeout:
        await ctx.step("mail", send_reminder, order_id, email, retries=10)
        return "reminded"
    return "paid"


# The application calls these two. They need neither the SDK nor a running server.


async def place_order(connection: "asyncpg.Connection[asyncpg.Record]", order_id: int, email: str) -> None:
    async with connection.transaction():
        await connection.execute("insert into orders (id, email) values ($1, $2)", order_id, email)
        order = json.dumps({"order_id": order_id, "email": email})
        await connection.execute("select onceward.start('remind', $1, key => $2)", order, str(order_id))


async def record_payment(connection: "asyncpg.Connection[asyncpg.Record]", order_id: int) -> None:
    async with connection.transaction():
        await connection.execute("update orders set paid = true where id = $1", order_id)
        await connection.execute("select onceward.send('paid', $1, '{}')", str(order_id))
