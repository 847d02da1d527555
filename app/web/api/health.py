"""Liveness and readiness."""

import asyncio
from typing import Annotated

from litestar import Response, get
from litestar.di import NamedDependency
from typing_extensions import TypedDict

from app.platform.fields import doc
from scheduler.log.probe import CommitProbe

_PROBE_SECONDS = 2


class Health(TypedDict):
    status: Annotated[str, doc("ok, or what is wrong.")]


@get("/healthz")
async def alive() -> Health:
    """Tell whether the process is alive."""
    return {"status": "ok"}


@get("/healthz/readiness", also_answers=[503])
async def ready(
    commit_probe: NamedDependency[CommitProbe], stopping: NamedDependency[asyncio.Event]
) -> Response[Health]:
    """Tell whether the instance can serve."""
    if stopping.is_set():
        return Response(Health(status="stopping"), status_code=503)
    if not await commit_probe.succeeds_within(_PROBE_SECONDS):
        return Response(Health(status="the database is unavailable"), status_code=503)
    return Response(Health(status="ok"))
