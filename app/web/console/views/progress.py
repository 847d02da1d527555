"""One execution's nodes and timeline. However long its stream is, only a stretch of it is read."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from app.services.queries.timeline import Attempt, attempts_of
from app.web.console.views.lookups import outline
from engine.history import events
from scheduler.database import Database, Row
from scheduler.writes import Event

PAGE = 200  # events of the timeline
AT_EACH_END = 5000  # events from which the graph takes its states
_ENDS_OF_RUNS = {
    events.ExecutionCreated.TYPE: "success",
    events.NodeFinished.TYPE: "success",
    events.NodeReused.TYPE: "reused",
    events.NodeFailed.TYPE: "error",
}
RUN_TYPES = list(_ENDS_OF_RUNS)


class NodeState(NamedTuple):
    state: str
    runs: int
    seq: int  # of its last event, or of its last error


class Progress(NamedTuple):
    length: int
    nodes: dict[str, NodeState]
    chosen: Event
    stretch: dict[int, Event]  # by id: the page of the timeline that holds `chosen`
    attempts: list[Attempt]


async def progress_of(
    database: Database, stream: str, status: str, seq: int, written: Callable[[datetime], str]
) -> Progress | None:
    """With a `seq` of 0, it chooses the last thing that a node did. None if there is no such event."""
    length = await database.fetchval("console.stream_length", stream)
    if not length or seq > length:
        return None
    rows = await database.fetch("console.node_states", stream, length, AT_EACH_END, RUN_TYPES)
    nodes = {row["node"]: _state_of(row, status) for row in rows}
    seq = seq or max((node.seq for node in nodes.values()), default=1)
    first = seq - (seq - 1) % PAGE
    stretch = await outline(database, stream, first, first + PAGE - 1)
    if not stretch:
        return None
    return Progress(
        length, nodes, stretch[seq - first], {event.id: event for event in stretch}, attempts_of(stretch, written)
    )


def _state_of(row: Row, status: str) -> NodeState:
    """A node whose last event does not end its run is where the execution stands."""
    state = _ENDS_OF_RUNS.get(row["type"], status)
    if state == "success" and row["went_on_at"]:
        return NodeState("wentOn", row["runs"], row["went_on_at"])
    return NodeState(state, row["runs"], row["seq"])
