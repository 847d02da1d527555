"""The service that the workflows and functions call, and the agent's model. It records every call."""

import asyncio
import json
import random
import time
from contextlib import asynccontextmanager

from aiohttp import web

from bench.chaos.records import Call, Try
from bench.chaos.workloads import WORKFLOWS
from tests.conformance import models

# Some calls are slow, so that every fault finds a few in flight.
_SLOW_SHARE, _SLOW_SECONDS, _QUICK_SECONDS = 0.15, 0.6, 0.02
_HANG_SECONDS = 3
_MODEL_SECONDS = 1  # so that most of a turn is a call in flight, as it is with a real model


@asynccontextmanager
async def recording_upstream(seed, records):
    """Gives its URL."""
    chance = random.Random(f"upstream {seed}")

    async def answer(request):
        body = await request.read()
        arrived, (kind, _, step) = time.time(), request.path[1:].partition("/")
        if kind == "hang":  # for the loads, whose calls are not followed
            await asyncio.sleep(_HANG_SECONDS)
            return web.json_response({})
        told, reply = json.loads(body), (body, "application/json")
        if kind == "model":
            execution, kind, said = _model_on(told["messages"])
            reply = models.answer(said, {"url": request.path, "json": told})
            told, step = {"execution": execution}, ""
            await asyncio.sleep(_MODEL_SECONDS)
        stream = f"execution:{told['execution']}" if "execution" in told else None
        if step:
            records.tries.append(Try(stream, step, told["key"], told["began"], told["messages"]))
        await asyncio.sleep(chance.uniform(0, _SLOW_SECONDS if chance.random() < _SLOW_SHARE else _QUICK_SECONDS))
        if not step:
            records.calls.append(Call(stream, kind, request.headers.get("idempotency-key"), body, arrived, time.time()))
        return web.Response(body=reply[0], content_type=reply[1])

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _model_on(messages):
    """Gives the execution, the call's name and the answer: each tool in turn, and then what the first gave."""
    execution, cause = next(each for each in messages if each["role"] == "user")["content"].split()
    results, tools = [each["content"] for each in messages if each["role"] == "tool"], WORKFLOWS["assist"].tools
    if left := tools[len(results) :]:
        said = {"calls": [{"id": left[0], "name": left[0], "arguments": {"input": cause}}]}
    else:
        said = {"text": json.loads(results[0])[0]["cause"]}
    return execution, f"Ask {len(results) + 1}", said
