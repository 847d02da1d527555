"""What a new task must wait for, written into the append that creates it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from scheduler.admission.tickets import INHERITED, JOINED
from scheduler.database import Database
from scheduler.tasks import PRIORITIZED
from scheduler.writes import BLOCKED, READY, Entry, Event, Move, Write

DEFERRED = "task.deferred"

OverlapPolicy = Literal["allow", "skip", "queue", "replace"]


class Overlap(NamedTuple):
    """What happens to a task while an earlier one of its `group` has not ended."""

    policy: OverlapPolicy
    group: str


class Lane(NamedTuple):
    """One queue at a gate. The key goes into facts, so it must not be users' data."""

    gate: str
    key: str = ""


def prioritize(write: Write, priority: int) -> None:
    write.entries = [*write.entries, Entry(PRIORITIZED, {"priority": priority})]


def block(write: Write, lane: Lane, overlap: Overlap | None = None, note: str = "{}") -> None:
    """Overlap comes first, so that a task which waits for its predecessor takes up no permit in `lane`."""
    facts: dict[str, object] = {"gate": lane.gate, "key": lane.key}
    if overlap and overlap.policy != "allow":
        gate = f"overlap:{overlap.group}"
        facts = {"gate": gate, "key": "", "next_gate": lane.gate, "next_key": lane.key}
        if overlap.policy == "replace":
            facts["replaces"] = True
        elif overlap.policy == "skip":
            write.alone_at = gate
    write.entries = [*write.entries, Entry(JOINED, facts, note)]
    write.move = BLOCKED


def take_if_free(write: Write, group: str) -> None:
    """Spares the task the queue of `group`. Its append is `Overlapping` if another task is there."""
    write.alone_at = gate = f"overlap:{group}"
    write.entries = [*write.entries, Entry(INHERITED, {"gate": gate, "key": ""})]


def defer(write: Write, lane: Lane, until: datetime, note: str = "{}") -> None:
    """The task has no ticket until then, so it stands in nobody's way, and meets the limits that hold at that time."""
    write.entries = [*write.entries, Entry(DEFERRED, {"gate": lane.gate, "key": lane.key}, note)]
    write.move = Move("blocked", at=until)


async def inherit(database: Database, write: Write, gate: str, key: str | None, holders: Sequence[str]) -> bool:
    """Shares a permit of one of `holders` at the gate, for `key` or for any. It lasts until the last sharer ends."""
    for permit in await database.fetch("admission.permits_of", holders):
        if permit["gate"] == gate and key in (None, permit["key"]):
            facts = {"gate": gate, "key": permit["key"], "permit": permit["position"], "from": permit["stream"]}
            write.entries = [*write.entries, Entry(INHERITED, facts)]
            return True
    return False


def requeue(history: Sequence[Event], entry: Entry) -> Write:
    """Brings a dead task back. It gave up its permits when it died, so it queues for them again."""
    write = Write(history[0].stream, [entry], READY, needs_task=True, after_seq=history[-1].seq)
    if first := next((event for event in history if event.type in (JOINED, INHERITED)), None):
        facts = {name: value for name, value in first.facts.items() if name in ("gate", "key", "next_gate", "next_key")}
        write.entries, write.move = [entry, Entry(JOINED, facts)], BLOCKED
    return write
