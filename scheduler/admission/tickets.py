"""A task's tickets as its stream's events give them, with which `onceward verify` checks onceward.project_tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler.writes import Event

JOINED = "task.blocked"
ADMITTED = "task.admitted"
INHERITED = "task.inherited"


class Ticket(NamedTuple):
    stream: str
    gate: str
    key: str
    position: int
    held: bool
    replaces: bool
    next_gate: str | None
    next_key: str | None


def tickets_of(history: Sequence[Event]) -> list[Ticket]:
    tickets: dict[str, Ticket] = {}
    for event in history:
        facts = event.facts
        if event.type in (JOINED, INHERITED):
            tickets[facts["gate"]] = Ticket(
                event.stream,
                facts["gate"],
                facts["key"],
                position=facts.get("permit", event.id),
                held=event.type == INHERITED,
                replaces="replaces" in facts,
                next_gate=facts.get("next_gate"),
                next_key=facts.get("next_key"),
            )
        elif event.type == ADMITTED:
            tickets[facts["gate"]] = tickets[facts["gate"]]._replace(held=True)
        if event.task_state in ("done", "dead"):
            tickets = {}
        elif event.task_state not in (None, "blocked"):  # cancelled, if it still stood in a queue
            tickets = {gate: ticket for gate, ticket in tickets.items() if ticket.held}
    return list(tickets.values())
