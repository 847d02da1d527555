"""Liveness and readiness."""

import asyncio

from litestar import get
from litestar.di import NamedDependency

from app.web.api.wire import Answer, answer
from scheduler.database import Database
from scheduler.errors import Unavailable

_PROBE_SECONDS = 2


@get("/healthz")
async def alive() -> Answer:
    return answer({"status": "ok"})


@get("/healthz/readiness")
async def ready(database: NamedDependency[Database], stopping: NamedDependency[asyncio.Event]) -> Answer:
    if stopping.is_set():
        return answer({"status": "stopping"}, 503)
    try:
        await asyncio.wait_for(database.fetchval("database.now"), _PROBE_SECONDS)
    except (Unavailable, TimeoutError):
        return answer({"status": "the database is unavailable"}, 503)
    return answer({"status": "ok"})
