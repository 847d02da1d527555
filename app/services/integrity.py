"""Checks the derived tables against the log, and makes them anew from it.

Only the projections in sql/schema/functions write those tables. The folds in Python are a second opinion for `verify`.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from app.platform.errors import Erased, NotFound
from app.services.executions.journal import ERASED, EXECUTION, is_erased, replay
from app.services.executions.labels import Label, labels_of
from app.services.executions.summary import Summary, summary_of
from app.services.memory import MemoryRow, memory_rows_of
from app.services.messages.rows import KeptMessage, Waiter, kept_message_of, waiters_of
from app.services.messages.streams import message_stream
from app.services.workflows.catalog import Catalog
from engine.model.errors import CorruptHistory
from scheduler.admission.tickets import Ticket, tickets_of
from scheduler.blobs import Blobs
from scheduler.database import Database, Session
from scheduler.errors import BadBlob
from scheduler.log import read_everything
from scheduler.tasks import Task, task_of
from scheduler.writes import Event, kind_of

_Derived: TypeAlias = Task | Ticket | Summary | Label | KeptMessage | Waiter | MemoryRow
Progress: TypeAlias = Callable[[int], None]  # is told how many events have been read
_EVENTS_PER_CHUNK = 2000
_EVENTS_PER_REPLAY = 20_000


@dataclass
class Report:
    streams: int = 0
    events: int = 0
    problems: list[str] = field(default_factory=list)


async def verify(database: Database, blobs: Blobs | None = None, progress: Progress | None = None) -> Report:
    """Replays every stream of one snapshot, so it is safe beside running instances."""
    report, catalog, blobs = Report(), Catalog(database), blobs or Blobs(database)
    async with database.transaction("database.begin_snapshot", slow=True) as session:
        async for chunk in _chunks(session, report, progress):
            report.problems += await _compare_tables(session, chunk)
            for history in chunk:
                problems = [*_check_ownership(history), *await _check_replay(catalog, blobs, history)]
                # Versions and blobs are read outside the snapshot, and retention or erasure may have taken them.
                if problems and await database.fetchval("integrity.event_stands", history[0].id, is_erased(history)):
                    report.problems += (f"{history[0].stream}: {problem}" for problem in problems)
        for table, stream in await session.fetch("integrity.rows_without_events"):
            report.problems.append(f"{stream}: has a row in {table} but no events")
    return report


async def rebuild(database: Database, lease_seconds: float, progress: Progress | None = None) -> Report:
    """One transaction. Running instances wait for it and then go on."""
    report = Report()
    async with database.transaction("integrity.begin_rebuild", slow=True) as session:
        await session.execute("integrity.empty_derived_tables")
        await session.execute("integrity.begin_replay")
        after: str | None = ""
        while after is not None:
            ((after, streams, events),) = await session.fetch("integrity.replay", after, _EVENTS_PER_REPLAY)
            report.streams += streams
            report.events += events
            if progress:
                progress(report.events)
        await session.execute("integrity.end_replay")
        await session.execute("integrity.renew_all_leases", lease_seconds)
    return report


async def _chunks(session: Session, report: Report, progress: Progress | None) -> AsyncIterator[list[list[Event]]]:
    chunk: list[list[Event]] = []
    counted = 0
    async for history in read_everything(session):
        chunk.append(history)
        report.streams += 1
        report.events += len(history)
        if report.events - counted >= _EVENTS_PER_CHUNK:
            yield chunk
            chunk, counted = [], report.events
            if progress:
                progress(counted)
    yield chunk


async def _compare_tables(session: Session, chunk: list[list[Event]]) -> list[str]:
    streams = [history[0].stream for history in chunk]
    summaries = [summary_of(history) for history in chunk if history[0].type == "execution.created"]
    ids = [summary.id for summary in summaries]
    stored = _by_name(
        (Task(**row) for row in await session.fetch("integrity.tasks", streams)),
        (Summary(**row) for row in await session.fetch("integrity.executions", ids)),
        (Ticket(**row) for row in await session.fetch("integrity.tickets", streams)),
        (Label(**row) for row in await session.fetch("integrity.labels", ids)),
        (KeptMessage(**row) for row in await session.fetch("integrity.messages", streams)),
        (Waiter(**row) for row in await session.fetch("integrity.waiters", streams)),
        (MemoryRow(**row) for row in await session.fetch("integrity.memory", streams)),
    )
    replayed = _by_name(
        (task for history in chunk if (task := task_of(history))),
        summaries,
        (ticket for history in chunk for ticket in tickets_of(history)),
        (label for history in chunk for label in labels_of(history)),
        (message for history in chunk if (message := kept_message_of(history))),
        (waiter for history in chunk for waiter in waiters_of(history)),
        (row for history in chunk for row in memory_rows_of(history)),
    )
    return [
        f"{name} {difference}"
        for name in sorted(stored.keys() | replayed.keys())
        if (difference := _difference(stored.get(name), replayed.get(name)))
    ]


def _by_name(
    tasks: Iterable[Task],
    summaries: Iterable[Summary],
    tickets: Iterable[Ticket],
    labels: Iterable[Label],
    messages: Iterable[KeptMessage],
    waiters: Iterable[Waiter],
    memory: Iterable[MemoryRow],
) -> dict[str, _Derived]:
    """Each row under the words that a report has for it."""
    return {
        **{f"{task.stream}: its task": task.without_heartbeats() for task in tasks},
        **{f"{EXECUTION}:{summary.id}: its row in executions": summary for summary in summaries},
        **{f"{ticket.stream}: its ticket for {ticket.gate}": ticket for ticket in tickets},
        **{f"{EXECUTION}:{label.execution_id}: its label {label.key!r}": label for label in labels},
        **{f"{message_stream(message.id)}: its row in messages": message for message in messages},
        **{f"{waiter.stream}: its wait at step {waiter.step}": waiter for waiter in waiters},
        **{f"{row.stream}: its row {row.position} in memory": row for row in memory},
    }


def _difference(stored: _Derived | None, replayed: _Derived | None) -> str:
    if stored is None:
        return "is missing"
    if replayed is None:
        return "should not exist"
    pairs = zip(stored._fields, stored, replayed, strict=True)
    return "; ".join(f"has {name} {has} where the log gives {gives}" for name, has, gives in pairs if has != gives)


def _check_ownership(history: Sequence[Event]) -> Iterator[str]:
    """A stream with a task has no gaps, and each event carries the epoch of the claim before it."""
    if history[0].epoch is None:
        return
    epoch = 0
    for seq, event in enumerate(history, 1):
        epoch += event.task_state == "running"
        if (event.seq, event.epoch) != (seq, epoch):
            yield f"event {event.seq} of epoch {event.epoch} stands where event {seq} of epoch {epoch} belongs"
            return


async def _check_replay(catalog: Catalog, blobs: Blobs, history: list[Event]) -> list[str]:
    if history[-1].type == ERASED:
        return [] if is_erased(history) else ["is recorded as erased, but has its data"]
    try:
        history = await blobs.load(history)
        if kind_of(history[0].stream) != EXECUTION:
            return []
        execution = await replay(catalog, history)
    except (BadBlob, CorruptHistory, Erased, NotFound) as error:
        return [str(error)]
    # Not those that a retry copied, which may have run under another version.
    ran = {event.facts["node"] for event in history if event.type in ("node.finished", "node.failed")}
    if strangers := ran - execution.workflow.nodes.keys():
        return [f'has a run of node "{node}", which its workflow lacks' for node in sorted(strangers)]
    if bool(execution.ending) == bool(task_of(history)):
        return ["has ended but still has a task" if execution.ending else "has not ended but has no task"]
    if execution.ending == "success" and (execution.agenda.next or execution.error):
        return ["is recorded as a success, but replay does not reach its end"]
    return []
