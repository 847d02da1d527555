"""Starts, resumes and cancels executions."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from app.platform.settings import Settings
from app.services.compatibility import deferring_unknown_events
from app.services.executions.callers import Callers
from app.services.executions.cause import Cause
from app.services.executions.flow_control import FlowControl
from app.services.executions.ids import ExecutionIds
from app.services.executions.journal import EXECUTION, entry_of, execution_stream, first_entries, fold_stored, replay
from app.services.executions.lease_journal import LeaseJournal
from app.services.executions.relatives import Relatives
from app.services.workflows.catalog import Catalog
from engine.context.runtime import Runtime
from engine.history import events
from engine.history.sharing import SharedValues
from engine.history.state import Execution
from engine.model.errors import JournalFailed, UnknownEvent
from engine.model.values import Json, is_large, pack_json, pack_large_json
from engine.run.runner import Runner
from engine.threads import compute
from scheduler.errors import Overlapping, Stale
from scheduler.log import Log
from scheduler.log.actors import attributed
from scheduler.schedules.lateness import DUE, Lateness
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.worker.head_start import Commit
from scheduler.worker.lease import Lease
from scheduler.writes import HOLDER, Event, Write

# For how long someone who waits for an answer is made to sit through an outage.
PATIENCE_SECONDS = 1.0
_CANCEL_BATCH = 1000


class Prepared(Struct, frozen=True):
    cause: Cause
    write: Write
    execution: Execution
    values: SharedValues


class Executor:
    def __init__(
        self,
        log: Log,
        wakeups: Wakeups,
        catalog: Catalog,
        ids: ExecutionIds,
        callers: Callers,
        runtime: Runtime,
        lateness: Lateness,
        settings: Settings,
        *,
        default_queue: bool,
    ) -> None:
        self._log = log
        self._catalog = catalog
        self._callers = callers
        self._runtime = runtime
        self._lateness = lateness
        self._shutdown_seconds = settings.shutdown_seconds
        self._flow_control = FlowControl(log.database, catalog, runtime)
        self.ids = ids
        self._relatives = Relatives(log, catalog, self.ids, self.start, settings)
        self.before_start: list[Callable[[Cause], None]] = []  # each may add to the cause
        self.worker = Worker(
            log,
            wakeups,
            EXECUTION,
            deferring_unknown_events(self._resume),
            slots=settings.worker_slots,
            memory=settings.worker_data_bytes,
            default_queue=default_queue,
            lease_seconds=settings.lease_seconds,
            dead_letter=self._relatives.dead_letter,
            strict=True,
        )

    async def start(self, execution_id: str, cause: Cause, commit: Commit | None = None) -> None:
        """Returns once the execution is in the log. Raises `Outdated` if its version is no longer the published one."""
        if cause.may_be_large and is_large(cause.outputs):
            prepared = await compute(self.prepare, execution_id, cause, 0, pack_large_json)
        else:
            prepared = self.prepare(execution_id, cause)
        await self.open(prepared, commit)

    def prepare(
        self, execution_id: str, cause: Cause, not_before: float = 0, pack: Callable[[Json], bytes] = pack_json
    ) -> Prepared:
        """The part of `start` that changes nothing, and so can be done ahead of time."""
        workflow = cause.published.workflow
        for listener in self.before_start:
            listener(cause)
        history = cause.first_events(max(self._runtime.clock.now(), not_before))
        values = SharedValues(self._log.blobs.threshold)
        entries = first_entries(history, values, pack)
        if cause.holder or cause.due:
            facts = {name: value for name, value in ((HOLDER, cause.holder), (DUE, cause.due)) if value}
            entries[0] = entries[0].with_facts(facts)
        write = Write(
            execution_stream(execution_id),
            entries,
            after_seq=0,
            dedup_key=cause.dedup_key,
            guard=cause.published.still_current,
            subject=workflow.id,
        )
        return Prepared(cause, write, fold_stored(execution_id, workflow, history, entries[0]), values)

    async def open(self, prepared: Prepared, commit: Commit | None = None, *, may_jump: bool = True) -> None:
        cause, write, entries = prepared.cause, prepared.write, prepared.write.entries
        may_jump = may_jump and cause.mode == "webhook"
        await self._flow_control.impose(write, prepared.execution, cause, may_jump=may_jump)
        head_start = cause.head_start and not write.alone_at
        run = functools.partial(self._run, prepared.execution, prepared.values)
        try:
            if await self.worker.open(write, run, commit or self._commit, head_start=head_start) and cause.due:
                self._lateness.note_start(write.schedule_id, cause.due)
        except Overlapping:
            if not may_jump:
                raise
            write.entries, write.alone_at = entries, None
            await self.open(prepared, commit, may_jump=False)

    async def cancel(self, execution_id: int) -> None:
        """Raises `Stale` if it has ended."""
        await self._commit(Write.signal(execution_stream(execution_id), entry_of(events.CancelRequested())))

    async def cancel_all_of(self, workflow_id: str) -> None:
        rows = await self._log.database.fetch("executions.unfinished_of_workflow", workflow_id)
        await self.cancel_each([row["stream"] for row in rows], workflow_id)

    async def cancel_each(self, streams: Sequence[str], holder: str) -> int:
        """Returns how many had not ended. Each has its own append, so that a task that is locked holds up no other."""
        cancel = entry_of(events.CancelRequested())
        signals = attributed([Write.signal(stream, cancel) for stream in streams])  # the tasks below act for nobody

        async def send(signal: Write) -> bool:
            with suppress(Stale):
                await self._log.append(signal, holder=holder, retry_seconds=PATIENCE_SECONDS)
                return True
            return False

        batches = (signals[start : start + _CANCEL_BATCH] for start in range(0, len(signals), _CANCEL_BATCH))
        return sum([sum(await asyncio.gather(*map(send, batch))) for batch in batches])

    async def _commit(self, write: Write) -> None:
        await self._log.append(write, retry_seconds=PATIENCE_SECONDS)

    async def _resume(self, lease: Lease, history: list[Event]) -> None:
        values = SharedValues(self._log.blobs.threshold)
        execution = await replay(self._catalog, history, values)
        if lease.epoch == 1:
            self._lateness.note_first_claim(history)
        history.clear()  # or its text would stay in memory beside the data
        await self._run(execution, values, lease)

    async def _run(self, execution: Execution, values: SharedValues, lease: Lease) -> None:
        journal = LeaseJournal(execution, lease, self._log.database, self._relatives, self._runtime.limits, values)
        runner = Runner(execution, journal, self._runtime)
        lease.signalled.on_set(runner.look_for_signals)
        lease.stopping.on_set(functools.partial(self._wind_down, execution, runner))
        try:
            if idle_until := await runner.run():
                await lease.release_until(datetime.fromtimestamp(idle_until, UTC))
        except JournalFailed as failure:
            if not isinstance(failure.__cause__, UnknownEvent):  # a newer release's signal, so it is handed over
                raise failure.__cause__ or failure from None

    def _wind_down(self, execution: Execution, runner: Runner) -> None:
        """There may be no other instance to answer this one's callers, so their executions get time to finish."""
        if self._callers.are_waiting_for(execution):
            asyncio.get_running_loop().call_later(self._shutdown_seconds / 2, runner.hand_over)
        else:
            runner.hand_over()
