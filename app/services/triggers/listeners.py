"""Listeners: one task for each listening node of a published workflow. Whoever holds it keeps the connection.

A failed connection is retried inside the claim, and never counts as a crash.
"""

import asyncio
import functools
import time
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from app.services.executions.cause import Cause
from app.services.executions.executor import Executor
from app.services.static_data import Stored, static_write
from app.services.trigger_tasks import failure, fence, listener_prefix, new_listener_task
from app.services.triggers.last_messages import LastMessages
from app.services.workflows.catalog import Catalog, Published
from engine.context.runtime import Runtime
from engine.context.triggers.context import TriggerContext
from engine.context.triggers.listening import ListeningTrigger, Publication, Subscription
from engine.model.values import Item, Json
from engine.model.workflow import Node
from engine.nodes.registry import nodes_of_kind
from scheduler.database import retry_on_outage
from scheduler.errors import Outdated, Stale
from scheduler.log import Log
from scheduler.loops import backoff
from scheduler.worker.lease import Lease, confirm_ownership
from scheduler.writes import DONE, Entry, Event, Statement, Write

# Retention removes only finished streams, so a long stream is ended and a new one replaces it.
MAX_EVENTS = 100

_LONGEST_PAUSE_SECONDS = 30
_STEADY_SECONDS = 30  # a connection that lasts this long resets the count of failures


class Listener:
    """One claim of one listener's task."""

    _published: Published
    _node: Node
    _trigger: ListeningTrigger[Any]

    def __init__(
        self, log: Log, executor: Executor, catalog: Catalog, runtime: Runtime, lease: Lease, opened: Event
    ) -> None:
        self._log = log
        self._executor = executor
        self._catalog = catalog
        self._runtime = runtime
        self._lease = lease
        self._workflow_id = str(opened.subject)
        self._last_messages = LastMessages(log.database, self._workflow_id)
        self._subscription: Subscription | None = None
        self._leaving = asyncio.Event()
        self._failures = 0

    async def run(self) -> None:
        self._lease.stopping.on_set(self._leave)
        watching = asyncio.create_task(self._leave_once_ended())
        try:
            await self._keep_listening()
        finally:
            watching.cancel()

    async def _leave_once_ended(self) -> None:
        """Stops as soon as the task has ended, without waiting for the next heartbeat."""
        hinted = asyncio.Event()
        self._lease.signalled.on_set(hinted.set)
        with suppress(Stale):
            while await hinted.wait():
                hinted.clear()
                await self._log.append(fence(self._lease))
        self._leave()

    async def _keep_listening(self) -> None:
        await self._look_up()
        await self._note("listener.held")
        while not self._leaving.is_set():
            if self._lease.seq >= MAX_EVENTS:
                return await self._renew()
            # An instance that has lost the task must not connect, or the broker would drop the new owner.
            await self._log.append(fence(self._lease))
            context = TriggerContext(self._published.workflow, self._node, self._runtime)
            self._runtime.threads.use_for(self._workflow_id)
            try:
                context.cursor = (await Stored.read(self._log.database, self._workflow_id, self._cursor_scope)).value
                async with context.connection():
                    await confirm_ownership()
                    await self._listen(context)
            except Stale:
                raise
            except Exception as error:
                await self._pause_after(error)
        return None

    async def _listen(self, context: TriggerContext) -> None:
        async with self._trigger.trigger(context) as opened:
            self._subscription, began = opened, time.monotonic()
            if self._leaving.is_set():
                opened.close()
            try:
                await self._note("listener.connected")
                await opened.relay(self._emit)
            finally:
                if time.monotonic() - began > _STEADY_SECONDS:
                    self._failures = 0

    @property
    def _cursor_scope(self) -> str:
        return f"listener:{self._node.key}"

    async def _emit(
        self, items: list[Item], message: Publication | None = None, *, cursor: dict[str, Json] | None = None
    ) -> None:
        if message and await self._last_messages.is_repeat(message):
            return None
        moved = [static_write(self._workflow_id, self._cursor_scope, cursor, self._lease.stream)] if cursor else []
        commit = functools.partial(self._commit, await self._last_messages.noting(message) if message else None, *moved)
        if not items:
            return await commit()
        execution_id = await retry_on_outage(self._executor.ids.next)
        while True:
            with suppress(Outdated):
                cause = Cause(self._published, "trigger", self._node.name, [items])
                return await self._executor.start(execution_id, cause, commit)
            await self._look_up()

    async def _commit(self, companion: Statement | None, *writes: Write) -> None:
        await self._log.append(*writes, replace(fence(self._lease), companion=companion))

    async def _pause_after(self, error: Exception) -> None:
        self._failures += 1
        facts = {"node": self._node.name, "failures": self._failures}
        await self._lease.append([failure("listener.failed", self._workflow_id, facts, error)])
        with suppress(TimeoutError):
            async with asyncio.timeout(backoff(self._failures, first=0.25, longest=_LONGEST_PAUSE_SECONDS)):
                await self._leaving.wait()

    async def _renew(self) -> None:
        """Moves to a new stream if the workflow is unchanged. An unpublish could otherwise miss that stream."""
        while True:
            successor = new_listener_task(self._workflow_id, self._node)
            successor.guard = self._published.still_current
            with suppress(Outdated):
                await self._lease.append([Entry("listener.closed", {"successor": successor.stream})], DONE, [successor])
                return
            await self._look_up()

    async def _look_up(self) -> None:
        """Raises `Stale` if the node is no longer published, in which case its task has ended too."""
        if published := await retry_on_outage(lambda: self._catalog.published(self._workflow_id)):
            for node, trigger in nodes_of_kind(published.workflow, ListeningTrigger):
                if self._lease.stream.startswith(listener_prefix(self._workflow_id, node)):
                    self._published, self._node, self._trigger = published, node, trigger
                    return
        raise Stale

    async def _note(self, event_type: str) -> None:
        await self._lease.append([Entry(event_type, {"node": self._node.name}, progress=True)])

    def _leave(self) -> None:
        self._leaving.set()
        if self._subscription:
            self._subscription.close()
