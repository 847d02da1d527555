"""What goes into the log, and what comes back out."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from scheduler.database import Row

HOLDER = "holder"  # a fact of an event that moves a task: whose share it uses from then on, if not its subject's
CANCELLED_WORK = "cancelled work"


class Entry(Struct, frozen=True):
    """An event that is about to be written."""

    type: str
    facts: Mapping[str, Any] = {}  # never users' data
    data: str = "{}"  # JSON, stored as it is
    version: int = 1
    progress: bool = False  # earlier crashes no longer count against the task
    cancels: bool = False  # as a signal it also reaches a blocked task, which must then end without doing any work
    inline: bool = False  # a trigger reads its data, so that never goes to a blob
    size: int = 0  # counts in place of the length of its data, if that stands for more

    def with_facts(self, facts: Mapping[str, Any]) -> Self:
        return replace(self, facts={**self.facts, **facts})


class Move(Struct, frozen=True):
    """Where a write leaves its stream's task. It is due `at` a time, `after` some seconds, or never.

    Until then, a waiting task that names a `queue` may be claimed by an instance that serves that queue, and by no
    other. The last entry of the write must have the fact `queue` too.
    """

    state: Literal["blocked", "waiting", "running", "suspect", "dead", "done", "woken", "recalled"]
    at: datetime | None = None
    after: float | None = None
    queue: str | None = None


READY = Move("waiting", after=0)
WOKEN = Move("woken", after=0)
RECALLED = Move("recalled", after=0)
BLOCKED = Move("blocked")
DONE = Move("done")


class Guard(NamedTuple):
    """A write's condition that a definition's stream still ends at `seq`. A change to it waits for such writes."""

    stream: str
    seq: int


class Statement(NamedTuple):
    """A named query and its arguments."""

    name: str
    arguments: Sequence[object]


class Write(Struct):
    """Events for one stream, and the conditions under which they may be written."""

    stream: str
    entries: Sequence[Entry]
    move: Move | None = None
    needs_task: bool = False
    epoch: int | None = None  # the writer must own the task in this epoch
    after_seq: int | None = None  # the stream must end here; 0 for a new one
    dedup_key: str | None = None  # kept on the first event
    alone_at: str | None = None  # no task may have a ticket for this gate
    guard: Guard | None = None
    subject: str | None = None  # this and `schedule_id` pass from a task to its later events
    schedule_id: str | None = None
    companion: Statement | None = None  # the change to another table that these events note; it commits with them

    @classmethod
    def signal(cls, stream: str, entry: Entry, dedup_key: str | None = None) -> Self:
        """Reaches a task from outside: a waiting one falls due, and a running one's owner must read it."""
        if entry.cancels:  # ending a task is quick, and must not wait for a share that its own kind has filled
            entry = entry.with_facts({HOLDER: CANCELLED_WORK})
        return cls(stream, [entry], RECALLED if entry.cancels else WOKEN, needs_task=True, dedup_key=dedup_key)


class Event(Struct, frozen=True):
    """An event in the log."""

    id: int
    stream: str
    seq: int
    type: str
    version: int
    at: datetime
    instance: str
    epoch: int | None
    dedup_key: str | None
    subject: str | None
    schedule_id: str | None
    task_state: str | None
    task_due: datetime | None
    facts: dict[str, Any]
    data: str

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(*_columns(row))

    @property
    def is_bookkeeping(self) -> bool:
        """Written by the scheduler about who owns the task, and not by the work itself."""
        return self.type.startswith("task.")


_columns = itemgetter(*Event.__struct_fields__)


def kind_of(stream: str) -> str:
    return stream.partition(":")[0]
