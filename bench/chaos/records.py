"""All that the checker is given. Times are seconds on this machine's clock, which is also the database's."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bench.chaos.workloads import Order

_LOG = """
select id, txn::text::bigint, stream, type, extract(epoch from at)::float8, instance, epoch, task_state,
       subject, schedule_id,
       case when type ~ '^(execution|call|run)[.]' then facts else jsonb_build_object('node', facts -> 'node') end,
       case type when 'execution.created' then substring(data::text from '"cause": ?"([^"]+)"') end
from onceward.events
order by id
"""


class Event(NamedTuple):
    id: int
    commit: int
    stream: str
    type: str
    at: float
    instance: str
    epoch: int | None
    task_state: str | None
    workflow: str | None
    schedule: str | None
    facts: dict
    cause: str | None  # as the input of an `execution.created` names it


class Answer(NamedTuple):
    """What a caller was told, other than to try again."""

    cause: str
    status: int
    stream: str | None
    echo: str | None


class Call(NamedTuple):
    """What the upstream received."""

    stream: str
    node: str
    key: str | None
    body: bytes
    arrived: float
    answered: float


class Injected(NamedTuple):
    kind: str
    instance: str | None  # None if it touched all of them
    began: float
    ended: float


@dataclass(repr=False)
class Records:
    lease: float
    events: list[Event] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    faults: list[Injected] = field(default_factory=list)
    scheduled: range = range(0)  # the seconds in which every schedule was in force

    @cached_property
    def streams(self):
        return grouped(self.events, lambda event: event.stream)

    @cached_property
    def executions(self):
        return {stream: events for stream, events in self.streams.items() if events[0].type == "execution.created"}

    @cached_property
    def calls_by_step(self):
        return grouped(self.calls, lambda call: (call.stream, call.node))


def grouped(values, key):
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return dict(groups)


async def read_log(connection, ids):
    """`ids` are those of the workflows and schedules, by name. Events get the names."""
    names = {id_: name for name, id_ in ids.items()}
    async with connection.transaction():
        return [
            Event(*head, names.get(subject), names.get(schedule), json.loads(facts), cause)
            async for *head, subject, schedule, facts, cause in connection.cursor(_LOG, prefetch=5000)
        ]
