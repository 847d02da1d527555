"""The rows of `onceward.messages` and `onceward.waiters` as a stream's events give them, for `onceward verify`."""

from collections.abc import Sequence
from typing import NamedTuple

from app.services.messages.streams import SENT, message_id_of
from engine.history.events import StepStarted
from scheduler.writes import Event


class KeptMessage(NamedTuple):
    id: int
    mailbox: str


class Waiter(NamedTuple):
    stream: str
    step: str
    mailbox: str
    position: int


def kept_message_of(history: Sequence[Event]) -> KeptMessage | None:
    first = history[0]
    if first.type != SENT or _has_ended(history):
        return None
    return KeptMessage(int(message_id_of(first.stream)), first.facts["mailbox"])


def waiters_of(history: Sequence[Event]) -> list[Waiter]:
    waiters: dict[str, Waiter] = {}
    for event in history:
        if (mailbox := event.facts.get("mailbox")) and (step := event.facts.get("key")):
            waiters.pop(step, None)
            if event.type == StepStarted.TYPE:
                waiters[step] = Waiter(event.stream, step, mailbox, event.id)
    return [] if _has_ended(history) else list(waiters.values())


def _has_ended(history: Sequence[Event]) -> bool:
    return any(event.task_state == "done" for event in history)
