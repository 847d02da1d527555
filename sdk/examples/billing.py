"""Charges every invoice that is due, each night, and tells a chat channel if one cannot be charged."""

import asyncio
import os
from datetime import date
from decimal import Decimal

import httpx
from onceward import App, Context, Failure, FinalError, RetryAfter, current_step
from pydantic import BaseModel

app = App()


class Invoice(BaseModel):
    id: str
    amount: Decimal


def invoices_due(day: date) -> list[Invoice]:
    answer = httpx.get(f"{os.environ['BILLING_URL']}/invoices", params={"due": day.isoformat()})
    return [Invoice(**each) for each in answer.raise_for_status().json()]


def charge(invoice: Invoice) -> Decimal:
    answer = httpx.post(
        f"{os.environ['BILLING_URL']}/charges",
        json=invoice.model_dump(mode="json"),
        headers={"Idempotency-Key": current_step().idempotency_key},
    )
    if answer.status_code == 402:
        raise FinalError(f"the card for invoice {invoice.id} was declined")
    if answer.status_code == 429:
        raise RetryAfter(float(answer.headers.get("Retry-After", 60)))
    answer.raise_for_status()
    return invoice.amount


def post_to_chat(text: str) -> None:
    httpx.post(os.environ["CHAT_URL"], json={"text": text}).raise_for_status()


@app.function
async def alert(ctx: Context, failure: Failure) -> None:
    await ctx.step("post", post_to_chat, f"{failure.workflow_id} failed: {failure.message} {failure.url}", retries=10)


@app.function(concurrency=10)
async def bill_invoice(ctx: Context, invoice: Invoice) -> Decimal:
    ctx.label(invoice=invoice.id)
    return await ctx.step("charge", charge, invoice, retries=5, backoff=30)


@app.function(cron="0 2 * * *", timezone="Europe/Berlin", overlap="queue", error_workflow=alert)
async def nightly_billing(ctx: Context) -> Decimal:
    day = (ctx.scheduled_at or await ctx.now()).date()
    invoices = await ctx.step("list", invoices_due, day, retries=5)
    results = await asyncio.gather(*(ctx.call(bill_invoice, each) for each in invoices), return_exceptions=True)
    if failures := [each for each in results if isinstance(each, Exception)]:
        raise ExceptionGroup(f"{len(failures)} of {len(invoices)} invoices were not charged", failures)
    return sum((each for each in results if isinstance(each, Decimal)), Decimal(0))
