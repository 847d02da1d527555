"""The steps of code that runs in another process, and the messages that executions wait for."""

from typing import Literal, NotRequired, TypedDict

from engine.history.events.base import Event
from engine.model.values import Json

StepKind = Literal["step", "value", "sleep", "receive", "send", "child", "tool"]


class Outcome(TypedDict, total=False):
    result: Json
    error: dict[str, Json]  # with at least a "message"
    input: Json  # a tool's arguments


class StepRecord(TypedDict):
    key: str
    name: str
    kind: StepKind
    outcome: NotRequired[Outcome]
    until: NotRequired[float | None]  # of a sleep that is under way
    reopened: NotRequired[bool]  # it failed, and is to run again


class StepStarted(Event):
    """A wait has begun, or a step is taking a while. Quick steps have only their end on record.

    A wait for a message repeats this if it was woken for one that another has taken.
    """

    TYPE = "step.started"
    FACTS = ("node", "key", "name", "kind", "until", "mailbox", "started_at", "within")

    node: str
    key: str  # tells it from the other steps of this node run
    name: str
    kind: StepKind
    until: float | None = None
    mailbox: str | None = None  # a digest of the name and key of the message that it waits for
    started_at: float | None = None  # of a tool, whose start may be committed only with its end
    within: str | None = None  # the key of the tool that uses this one


class StepFinished(Event):
    TYPE = "step.finished"
    FACTS = ("node", "key", "name", "kind", "size", "failed", "mailbox", "message", "seconds", "reused", "within")
    IS_RESULT = True

    node: str
    key: str
    name: str
    kind: StepKind
    outcome: Outcome
    size: int
    failed: bool | None = None
    mailbox: str | None = None  # at which it waited
    message: str | None = None  # the id of the one that it took
    seconds: float | None = None  # that a tool took
    reused: bool | None = None  # the tool did not run, because an earlier try has its outcome
    within: str | None = None


class StepWithdrawn(Event):
    """The code no longer waits for this, since something else came first."""

    TYPE = "step.withdrawn"
    FACTS = ("node", "key", "mailbox")

    node: str
    key: str
    mailbox: str | None = None


class StepsReopened(Event):
    """These failed steps are what failed the node, so a retry runs them again."""

    TYPE = "steps.reopened"
    FACTS = ("node", "keys")

    node: str
    keys: list[str]


class WorkerLost(Event):
    """The process that ran the node's code went away in the middle of it."""

    TYPE = "worker.lost"
    FACTS = ("node", "worker")

    node: str
    worker: str


class MessageArrived(Event):
    """A signal: the mailbox that a step waits at holds a message, which another may yet take."""

    TYPE = "message.arrived"
    FACTS = ("mailbox", "key")

    mailbox: str
    key: str  # the step's
