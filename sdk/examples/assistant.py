"""Answers a question with a language model that may call tools. No finished call of either is paid for twice."""

import asyncio
import json
import os
from collections.abc import Callable
from typing import Any

import httpx
from onceward import App, Context, FinalError, StepFailed
from pydantic import TypeAdapter

MOST_TURNS = 10

Message = dict[str, Any]

app = App()


def order_status(order_id: int) -> str:
    """Says where an order is."""
    return httpx.get(f"{os.environ['SHOP_URL']}/orders/{order_id:d}").raise_for_status().text


TOOLS: dict[str, Callable[..., str]] = {tool.__name__: tool for tool in [order_status]}


def schema_of(tool: Any) -> dict[str, Any]:
    return TypeAdapter(tool).json_schema()


def ask_model(messages: list[Message]) -> Message:
    tools = [{"name": name, "description": tool.__doc__, "parameters": schema_of(tool)} for name, tool in TOOLS.items()]
    answer = httpx.post(
        f"{os.environ['MODEL_URL']}/chat/completions",
        headers={"Authorization": f"Bearer {os.environ['MODEL_KEY']}"},
        json={
            "model": os.environ["MODEL"],
            "messages": messages,
            "tools": [{"type": "function", "function": each} for each in tools],
        },
        timeout=300,
    )
    if answer.is_client_error and answer.status_code not in (408, 429):
        raise FinalError(f"the model refused the request with status {answer.status_code}")
    return dict(answer.raise_for_status().json()["choices"][0]["message"])


def use_tool(name: str, arguments: str) -> str:
    if name not in TOOLS:
        raise FinalError(f"there is no tool {name}")
    try:
        return TOOLS[name](**json.loads(arguments))
    except (TypeError, ValueError) as error:
        raise FinalError(f"the arguments do not fit: {error}") from error


async def answer_call(ctx: Context, call: Message) -> Message:
    """The model hears of a tool's failure, and may try something else."""
    try:
        content = await ctx.step("tool", use_tool, call["function"]["name"], call["function"]["arguments"], retries=2)
    except StepFailed as failure:
        content = f"Error: {failure.message}"
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


@app.function(timeout=3600)
async def assistant(ctx: Context, question: str) -> str:
    messages: list[Message] = [{"role": "user", "content": question}]
    for _ in range(MOST_TURNS):
        reply = await ctx.step("model", ask_model, messages, retries=5)
        if not reply.get("tool_calls"):
            return str(reply["content"])
        messages += [reply, *await asyncio.gather(*(answer_call(ctx, each) for each in reply["tool_calls"]))]
    raise RuntimeError(f"the model gave no answer in {MOST_TURNS} turns")
