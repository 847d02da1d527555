"""Stores a running execution's events under its lease, each batch with whatever else must commit beside it."""

import functools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from app.services.executions.cause import Cause
from app.services.executions.discarding import discarding_if_dead
from app.services.executions.journal import decode_all, entry_of, execution_stream
from app.services.executions.relatives import Commit, ParentNotice, Relatives
from app.services.executions.retries import Chain
from app.services.messages.streams import sending, taking
from app.services.static_data import Stored, static_write
from app.services.workflows.catalog import Published
from engine.context.children import result_for_parent
from engine.context.runtime import ChildStart, Progress
from engine.history import events
from engine.history.limits import Limits
from engine.history.sharing import SharedValues
from engine.history.state import Execution
from engine.model.errors import Contended
from engine.model.messages import Message
from engine.model.values import LARGE_BYTES, Json, pack_large_json, unpack_json
from engine.model.workflow import Workflow
from engine.nodes.triggers.error import FailureReport
from engine.threads import compute
from scheduler.database import Database, Row, retry_on_outage
from scheduler.errors import Duplicate, Outdated, Stale
from scheduler.worker.lease import Lease
from scheduler.writes import DONE, Event, Move, Write


class _Signalled(Exception):
    """Nothing was committed, because these came first."""

    def __init__(self, signals: list[Event]) -> None:
        self.signals = signals


class LeaseJournal:
    def __init__(
        self,
        execution: Execution,
        lease: Lease,
        database: Database,
        relatives: Relatives,
        limits: Limits,
        values: SharedValues,
    ) -> None:
        self.values = values
        self._limits = limits
        self._execution = execution
        self._committed_size = execution.size
        self._lease = lease
        self._database = database
        self._relatives = relatives

    async def append(self, batch: Sequence[events.Event]) -> list[events.Event]:
        execution, last = self._execution, batch[-1] if batch else None
        commit = self._committer(batch)
        if execution.callback and isinstance(last, events.ExecutionFinished):
            ending = execution.id, execution.workflow.id, last.status
            commit = self._relatives.with_callback(commit, execution.callback, *ending)
        if last and (execution.created.parent or execution.error):
            report = FailureReport.of(execution) if isinstance(last, events.ExecutionFinished) else None
            return await self._signals_of(self._relatives.commit_and_notify(commit, self._notice(last), report))
        return await self._signals_of(commit(()))

    def idle(self) -> AbstractAsyncContextManager[None]:
        return self._lease.idle()

    def is_memory_short(self) -> bool:
        return self._lease.allotment.is_memory_short

    async def read_static_data(self, scope: str) -> tuple[dict[str, Json], int]:
        stored = await retry_on_outage(lambda: Stored.read(self._database, self._execution.workflow.id, scope))
        return stored.value, stored.revision

    async def replace_static_data(
        self, scope: str, value: dict[str, Json], revision: int, batch: Sequence[events.Event]
    ) -> list[events.Event]:
        return await self._signals_of(self._committer(batch)([self._static_write(scope, value, revision)]))

    async def filled_mailboxes(self, mailboxes: Sequence[str]) -> list[str]:
        return [row["mailbox"] for row in await self._ask("messages.filled_mailboxes", mailboxes)]

    async def oldest_message(self, mailbox: str) -> "_WaitingMessage | None":
        for message_id, stored in await self._ask("messages.oldest", mailbox):
            take = functools.partial(self._take_message, message_id, mailbox)
            return _WaitingMessage(str(message_id), unpack_json(stored)["data"], take)
        return None

    async def send_message(self, message: Message, batch: Sequence[events.Event]) -> list[events.Event]:
        commit = self._committer(batch)
        ((message_id,),) = await self._ask("messages.next_id")
        write = sending(message_id, message, sender=self._lease.stream)
        write.subject = self._execution.workflow.id
        return await self._signals_of(commit([write]))

    async def callee(self, workflow_id: str, follows: str | None = None) -> "_Callee | None":
        if (published := await self._relatives.published(workflow_id)) is None:
            return None
        chain = await self._relatives.chain_from(follows) if follows else None
        return _Callee(self, published, await self._relatives.new_id(), follows, chain)

    async def start_child(
        self, callee: "_Callee", start: ChildStart, batch: Sequence[events.Event]
    ) -> list[events.Event]:
        chain, own_key = callee.chain, f"child:{self._execution.id}:{self._execution.event_count}"
        cause = Cause(
            callee.published,
            "integrated",
            start.trigger,
            start.outputs,
            dedup_key=chain.next_key if chain else own_key,
            secret=start.secret,
            parent=self._lease.stream,
            ancestry=start.ancestry,
            retry_of=callee.follows if start.seed else None,
            seed=start.seed,
        )
        commit, discarded = self._committer(batch), discarding_if_dead(chain.last) if chain else []
        if cause.awaited_by:  # so that the child can start in this process; the wait for it takes a slot again
            self._lease.allotment.lend_slot()
        try:
            return await self._signals_of(
                self._relatives.start(callee.execution_id, cause, lambda more: commit([*more, *discarded]))
            )
        except (Duplicate, Stale):
            if not callee.follows or await self._relatives.chain_from(callee.follows) == chain:
                raise
            raise Contended from None  # someone has just retried, requeued or discarded the earlier child

    async def _take_message(self, message_id: int, mailbox: str, batch: Sequence[events.Event]) -> list[events.Event]:
        try:
            return await self._signals_of(self._committer(batch)([taking(message_id, mailbox, self._lease.stream)]))
        except Stale:
            if await self._ask("messages.kept", message_id):  # so it is this execution's own lease that is gone
                raise
            raise Contended from None

    async def _ask(self, query: str, *arguments: object) -> list[Row]:
        return await retry_on_outage(lambda: self._database.fetch(query, *arguments))

    def _committer(self, batch: Sequence[events.Event]) -> Commit:
        """Reads the state at once, while it is still the state that the batch leads to."""
        execution, move = self._execution, _move_after(batch[-1]) if batch else None
        also: list[Write] = []
        if execution.static_data and not execution.created.trial:
            scopes = {event.scope for event in batch if isinstance(event, events.StaticDataSaved)}
            also += (self._static_write(scope, execution.static_data[scope]) for scope in scopes)
        if move is DONE and execution.attempt.children:
            cancel = entry_of(events.CancelRequested())
            also += (Write.signal(execution_stream(child), cancel) for child in execution.awaited_children)
        return functools.partial(self._commit, batch, execution.size, move, also)

    async def _commit(
        self, batch: Sequence[events.Event], size: int, move: Move | None, also: list[Write], more: Sequence[Write]
    ) -> None:
        numbered = enumerate(batch, self._lease.seq + 1)
        if size - self._committed_size > LARGE_BYTES:
            entries = await compute(lambda: [entry_of(event, seq, pack_large_json) for seq, event in numbered])
        else:
            entries = [entry_of(event, seq) for seq, event in numbered]
        if signals := await self._lease.append(entries, move, [*also, *more]):
            raise _Signalled(signals)
        self._committed_size = size

    async def _signals_of(self, commit: Awaitable[None]) -> list[events.Event]:
        try:
            await commit
        except _Signalled as signalled:
            return decode_all(signalled.signals, self.values)
        except Outdated:
            raise Contended from None
        return []

    def _notice(self, last: events.Event) -> ParentNotice | None:
        execution, created = self._execution, self._execution.created
        if created.parent and created.ancestry and created.ancestry["awaited_by"]:
            match last:
                case events.ExecutionFinished():
                    return ParentNotice(created.parent, result_for_parent(execution, last.status, self._limits))
                case events.ExecutionWaiting(reason="wait") if not execution.has_waited:
                    return ParentNotice(created.parent, events.ChildWaiting(execution.id))
        return None

    def _static_write(self, scope: str, value: dict[str, Json], revision: int | None = None) -> Write:
        return static_write(self._execution.workflow.id, scope, value, self._lease.stream, revision)


class _WaitingMessage(NamedTuple):
    id: str
    data: Json
    take: Callable[[Sequence[events.Event]], Coroutine[Any, Any, Sequence[events.Event]]]


@dataclass(frozen=True)
class _Callee:
    parent: LeaseJournal
    published: Published
    execution_id: str
    follows: str | None
    chain: Chain | None

    @property
    def progress(self) -> Progress | None:
        return self.chain.progress if self.chain else None

    @property
    def workflow(self) -> Workflow:
        return self.published.workflow

    async def start(self, start: ChildStart, batch: Sequence[events.Event]) -> list[events.Event]:
        return await self.parent.start_child(self, start, batch)


def _move_after(event: events.Event) -> Move | None:
    match event:
        case events.ExecutionFinished():
            return DONE
        case events.ExecutionWaiting(until=until, queue=queue):
            return Move("waiting", at=None if until is None else datetime.fromtimestamp(until, UTC), queue=queue)
    return None
