"""Liveness and readiness."""

import asyncio

from litestar import get

from app.web.api.wire import Answer, ThisInstance, answer
from scheduler.errors import Unavailable

_PROBE_SECONDS = 2


@get("/healthz")
async def alive() -> Answer:
    return answer({"status": "ok"})


@get("/healthz/readiness")
async def ready(instance: ThisInstance) -> Answer:
    if instance.stopping:
        return answer({"status": "stopping"}, 503)
    try:
        await asyncio.wait_for(instance.database.fetchval("database.now"), _PROBE_SECONDS)
    except (Unavailable, TimeoutError):
        return answer({"status": "the database is unavailable"}, 503)
    return answer({"status": "ok"})
