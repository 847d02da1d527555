"""The stream on which a client of the SSE transport gets its answers."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable

from app.web.mcp.sessions import Session, Sessions
from engine.model.values import Json, dump_large_json

HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}

_KEEP_ALIVE_SECONDS = 10
_MOST_UNSENT = 1000  # answers; a client that asks for more without reading any loses its stream


async def events(
    sessions: Sessions,
    session: Session,
    url: str,
    answer: Callable[[Json], Awaitable[Json]],
    until_gone: Callable[[], Awaitable[None]],
    stopping: asyncio.Event,
) -> AsyncGenerator[str, None]:
    """`answer` makes a message of a note. An instance that stops first sends the answers that are due."""
    unsent: set[asyncio.Future[Json]] = set()
    changed = asyncio.Event()

    def watched(work: Awaitable[Json]) -> asyncio.Future[Json]:
        (task := asyncio.ensure_future(work)).add_done_callback(lambda _: changed.set())
        return task

    def take(note: Json) -> None:
        if len(unsent) < _MOST_UNSENT:
            unsent.add(watched(answer(note)))
        else:
            gone.cancel()

    gone, stopped = watched(until_gone()), watched(stopping.wait())
    try:
        with sessions.holding(session, take):
            yield f"event: endpoint\ndata: {url}\n\n"
            while not gone.done() and (unsent or not stopped.done()):
                try:
                    await asyncio.wait_for(changed.wait(), _KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    yield ":\n\n"
                changed.clear()
                for task in [each for each in unsent if each.done()]:
                    unsent.remove(task)
                    yield f"event: message\ndata: {dump_large_json(task.result())}\n\n"
    finally:
        for task in (gone, stopped, *unsent):
            task.cancel()
