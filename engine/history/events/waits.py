"""Waiting for a time, for a call to the resume URL, or for a sub-workflow."""

from types import MappingProxyType

from engine.history.events.base import IN_OUTPUTS, Event
from engine.history.events.lifecycle import Ending
from engine.model.errors import Failure
from engine.model.responses import Caller
from engine.model.values import Item, Json, Outputs


class WaitStarted(Event):
    TYPE = "wait.started"
    FACTS = ("node", "key", "until")
    IS_RESULT = True

    node: str
    key: str
    until: float


class ResumeAwaited(Event):
    TYPE = "resume.awaited"
    FACTS = ("node", "until", "method")
    IS_RESULT = True

    node: str
    until: float | None
    method: str
    suffix: str
    form: Json = None  # what a person is asked: see engine/inbound/forms/model.py


class ResumeCalled(Event):
    """A signal. It may come before the node that waits for it."""

    TYPE = "resume.called"
    FACTS = ("call", "method")
    CARRIES = MappingProxyType({"item": 1})

    call: str
    method: str
    suffix: str
    item: Item
    caller: Caller | None = None


class ResumeTaken(Event):
    """The wait is over: by a call, or with none at its limit."""

    TYPE = "resume.taken"
    FACTS = ("node", "call")
    IS_RESULT = True

    node: str
    call: str | None


class ChildStarted(Event):
    """Committed together with the child's first event."""

    TYPE = "child.started"
    FACTS = ("node", "key", "child", "awaited")
    IS_RESULT = True

    node: str
    key: str
    child: str
    awaited: bool
    fingerprint: str | None = None  # of what it was asked to do


class ChildWaiting(Event):
    """A signal, committed when the child first leaves memory for a Wait."""

    TYPE = "child.waiting"
    FACTS = ("child",)

    child: str


class ChildFinished(Event):
    """A signal, committed together with the child's end. Its items are paired with those that the child was given."""

    TYPE = "child.finished"
    FACTS = ("child", "status", "size")
    CARRIES = IN_OUTPUTS

    child: str
    status: Ending
    outputs: Outputs
    size: int = 0
    error: Failure | None = None
