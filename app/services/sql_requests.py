"""Puts in the log what applications have asked for with `onceward.start` and `onceward.send`.

A request is removed in the commit that carries it out, so it is carried out exactly once.
"""

import asyncio
import functools
import time
from datetime import timedelta
from typing import NoReturn

import structlog

from app.platform.errors import BadInput, Refusal
from app.services.executions.starting import Start, Starter
from app.services.messages.streams import sending
from engine.model.errors import NodeError
from engine.model.messages import Message
from engine.model.values import Json, parse_json
from scheduler.database import Database, Row, Session
from scheduler.errors import Unavailable
from scheduler.log import Log
from scheduler.log.actors import acting_as, attributed
from scheduler.loops import Loop
from scheduler.retention import POLL_SECONDS
from scheduler.writes import Statement, Write

MESSAGES = ""  # what the request for a message has in place of a workflow's id

# Callers send no NOTIFY, so this polls: often while they are active, and otherwise at little cost.
_BUSY_POLL_SECONDS, _IDLE_POLL_SECONDS, _BUSY_FOR_SECONDS = 0.025, 0.2, 5
_TAKEN_FOR = timedelta(seconds=5)  # only saves work: a dedup key settles any race
_BATCH, _BATCH_BYTES = 100, 4 * 2**20

_logger = structlog.get_logger()


class SqlRequests:
    def __init__(self, log: Log, starter: Starter) -> None:
        self._log = log
        self._database = log.database
        self._starter = starter
        self.loop = Loop("requests from SQL", self._serve)

    async def _serve(self) -> NoReturn:
        """Each workflow's requests go their own way, so a million for one do not delay the next for another."""
        draining: dict[str, asyncio.Task[None]] = {}
        busy_until = 0.0
        try:
            while True:
                for workflow_id in [each for each, task in draining.items() if task.done()]:
                    draining.pop(workflow_id).result()
                for (workflow_id,) in await self._database.fetch("requests.open"):
                    busy_until = time.monotonic() + _BUSY_FOR_SECONDS
                    if workflow_id not in draining:
                        work = self._send_all() if workflow_id == MESSAGES else self._start_all(workflow_id)
                        draining[workflow_id] = asyncio.create_task(work)
                await asyncio.sleep(_BUSY_POLL_SECONDS if time.monotonic() < busy_until else _IDLE_POLL_SECONDS)
        finally:
            for task in draining.values():
                task.cancel()
            await asyncio.gather(*draining.values(), return_exceptions=True)

    async def _start_all(self, workflow_id: str) -> None:
        while batch := await self._database.fetch(
            "requests.take_starts", workflow_id, _BATCH, _BATCH_BYTES, _TAKEN_FOR
        ):
            await asyncio.gather(*map(self._start, batch))

    async def _start(self, request: Row) -> None:
        try:
            start = Start(request["workflow_id"], _data_of(request), "sql", request["key"].strip(), request["start_at"])
            with acting_as(_actor_of(request)):
                started = await self._starter.start(start, functools.partial(self._commit, request["id"]))
            if not started.is_new:
                await self._database.fetch("requests.remove", [request["id"]])
        except Refusal as refusal:
            await _refuse(self._database, request, refusal)
        except Unavailable:
            raise
        except Exception:  # it is taken again later, and holds up no other
            _logger.exception("a request from SQL failed", request=request["id"])

    async def _commit(self, request_id: int, write: Write) -> None:
        write.dedup_key = write.dedup_key or f"request:{request_id}"
        write.companion = Statement("requests.remove", [[request_id]])
        await self._log.append(write)

    async def _send_all(self) -> None:
        while await self._send_some():
            pass

    async def _send_some(self) -> bool:
        """One instance at a time, so that no message can be taken before one that was sent earlier."""
        async with self._log.transaction() as transaction:
            session, writes = transaction.session, dict[int, Write]()
            if not await session.fetchval("requests.take_turn_to_send"):
                return False
            for request in await session.fetch("requests.next_messages", _BATCH, _BATCH_BYTES):
                try:
                    message = Message.of(request["name"], request["key"], _data_of(request))
                except (BadInput, NodeError) as error:
                    await _refuse(session, request, error)
                    continue
                with acting_as(_actor_of(request)):
                    (writes[request["id"]],) = attributed([sending(request["id"], message)])
            await transaction.append_each(list(writes.values()))
            await session.execute("requests.remove", list(writes))
        return bool(writes)


async def remove_refused(database: Database, age: timedelta) -> float:
    """One batch."""
    return 0 if len(await database.fetch("requests.remove_refused", age, _BATCH)) == _BATCH else POLL_SECONDS


def _data_of(request: Row) -> Json:
    try:
        return parse_json(request["data"])
    except ValueError as error:
        raise BadInput(f"its JSON cannot be read: {error}") from None


def _actor_of(request: Row) -> str:
    return f"role:{request['requested_by']}"


async def _refuse(source: Database | Session, request: Row, error: Exception) -> None:
    await source.fetch("requests.refuse", request["id"], str(error))
    _logger.warning("a request from SQL is refused", request=request["id"], workflow_id=request["workflow_id"] or None)
