"""The Python functions of the chaos harness. Each step tells the upstream that it has begun."""

import asyncio
import json
import os
import time
import urllib.request

from onceward import App, Context, current_step

app = App()
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def tell(*messages: str) -> None:
    step = current_step()
    told = {"execution": step.execution_id, "key": step.idempotency_key, "began": time.time(), "messages": messages}
    _opener.open(f"{os.environ['UPSTREAM_URL']}/step/{step.name}", json.dumps(told).encode()).close()


@app.function(webhook="fulfil")
async def fulfil(ctx: Context, cause: str, customer: int) -> dict:
    """A customer's orders compete for the messages, of which there are as many as they need."""
    await ctx.step("Reserve", tell)
    await ctx.sleep("Rest", 0.5)
    await asyncio.gather(ctx.step("Weigh", tell), ctx.step("Price", tell))
    await ctx.call(wrap, {"cause": cause, "customer": customer})
    messages = await asyncio.gather(ctx.receive("paid", key=customer), ctx.receive("wrapped", key=customer))
    await ctx.step("Deliver", tell, *messages)
    return {"cause": cause}


@app.function
async def wrap(ctx: Context, cause: str, customer: int) -> None:
    await ctx.step("Wrap", tell)
    await ctx.send("wrapped", f"wrapped {cause}", key=customer)
