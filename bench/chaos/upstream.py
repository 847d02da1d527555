"""The service that the workflows call. It records every call, and answers with its body."""

import asyncio
import json
import random
import time
from contextlib import asynccontextmanager

from aiohttp import web

from bench.chaos.records import Call

# Some calls are slow, so that every fault finds a few in flight.
_SLOW_SHARE, _SLOW_SECONDS, _QUICK_SECONDS = 0.15, 0.6, 0.02


@asynccontextmanager
async def recording_upstream(seed, calls):
    """Gives its URL."""
    chance = random.Random(f"upstream {seed}")

    async def answer(request):
        body = await request.read()
        arrived = time.time()
        await asyncio.sleep(chance.uniform(0, _SLOW_SECONDS if chance.random() < _SLOW_SHARE else _QUICK_SECONDS))
        stream, key = f"execution:{json.loads(body)['execution']}", request.headers.get("idempotency-key")
        calls.append(Call(stream, request.path[1:], key, body, arrived, time.time()))
        return web.Response(body=body, content_type="application/json")

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
