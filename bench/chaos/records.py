"""All that the checker is given. Times are seconds on this machine's clock, which is also the database's."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bench.chaos.workloads import WORKFLOWS, Order

# A cut connection, a lost answer, SIGTERM, a held snapshot, a wrong clock and a load excuse no repeat.
INTERRUPTING = ("kill", "freeze", "black_hole", "postgres_crash", "failover", "stall")
RECONNECT_SECONDS = 1.0

_LOG = """
select id, txn::text::bigint, stream, type, extract(epoch from at)::float8, instance, epoch, task_state,
       subject, schedule_id,
       case when type ~ '^(execution|call|run|step|message)[.]' then facts
            else jsonb_build_object('node', facts -> 'node') end,
       case type when 'execution.created' then coalesce(
           substring(data::text from '"cause": ?"([^"]+)"'),
           (select value from onceward.labels where execution_id = onceward.execution_of(stream))  -- it is in a blob
       ) end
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
    asked: float  # the first time
    answered: float


class Call(NamedTuple):
    """What the upstream received."""

    stream: str
    node: str
    key: str | None
    body: bytes
    arrived: float
    answered: float


class Try(NamedTuple):
    """A run of a function's step, as it told the upstream."""

    stream: str
    step: str
    key: str
    began: float
    messages: list[str]  # that the function had received


class Injected(NamedTuple):
    kind: str
    instance: str | None  # None if it touched all of them, or none
    began: float
    ended: float


@dataclass(repr=False)
class Records:
    lease: float
    late_after: float = 2  # seconds
    least_timed: int = 0  # bystanders
    events: list[Event] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)  # that callers sent, and did not roll back
    faults: list[Injected] = field(default_factory=list)
    scheduled: range = range(0)  # the seconds in which every schedule was in force

    @cached_property
    def streams(self):
        return grouped(self.events, lambda event: event.stream)

    @cached_property
    def executions(self):
        return {stream: events for stream, events in self.streams.items() if events[0].type == "execution.created"}

    @cached_property
    def tries_by_step(self):
        return grouped(self.tries, lambda each: (each.stream, each.step))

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
        events = [
            Event(*head, names.get(subject), names.get(schedule), json.loads(facts), cause)
            async for *head, subject, schedule, facts, cause in connection.cursor(_LOG, prefetch=5000)
        ]
    # The input of a Schedule Trigger or a URL schedule cannot be made to name its instant, so its run's record does.
    instants = {event.facts["started"]: event.facts["instant"] for event in events if event.type == "run.started"}
    return [
        event._replace(cause=event.cause or instants.get(event.stream)) if event.type == "execution.created" else event
        for event in events
    ]


def attribute_calls(records):
    """A URL schedule's call cannot name its execution, so the key that the log has for it does."""
    started = (event for event in records.events if event.type == "call.started")
    streams = {event.facts["idempotency_key"]: event.stream for event in started if "idempotency_key" in event.facts}
    records.calls = [call._replace(stream=call.stream or streams.get(call.key)) for call in records.calls]


def name_agents_calls(events):
    """One node makes them all. Named by their order, as if each were a node, they meet the checks of any other call."""
    keys = defaultdict(list)  # by stream
    for event in events:
        if event.type.startswith("call.") and (workflow := WORKFLOWS.get(event.workflow)) and workflow.tools:
            if (key := event.facts["key"]) not in keys[event.stream]:
                keys[event.stream].append(key)
            event.facts["node"] = dict(zip(keys[event.stream], workflow.calls, strict=False)).get(key, key)
