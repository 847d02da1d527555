"""How an execution begins, rests and ends."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NotRequired, TypedDict

from engine.history.agenda import Move
from engine.history.events.base import IN_OUTPUTS, Event, Referring
from engine.history.events.earlier import Earlier, RetryOptions
from engine.model.errors import Reason
from engine.model.responses import Caller, Response
from engine.model.values import Item, Json, Outputs

Mode = Literal["webhook", "trigger", "integrated", "error", "retry", "manual"]
Via = Literal["api", "command", "sql"]
Ending = Literal["success", "error", "canceled"]


class Ancestry(TypedDict):
    """Where a sub-workflow or an error workflow stands among the executions that led to it."""

    depth: int
    awaited_by: list[str]  # the executions that wait for it, directly or through others
    handlers: list[str]  # the error workflows among them, itself included


class ReusableRun(TypedDict):
    """What a node run of an earlier execution gave, and a digest of all that it could read."""

    digest: str
    outputs: Outputs


class Trial(TypedDict):
    """The terms of a manual execution."""

    until: str | None  # only this node and those that lead to it run
    pinned: dict[str, list[Item]]  # by node
    spares: dict[str, dict[str, ReusableRun]]  # by node, then by the run's number


class Trace(TypedDict):
    """Where an execution stands in a trace, in the hexadecimal ids of W3C Trace Context."""

    id: str
    span: str  # its own
    parent: NotRequired[str]
    sampled: bool


class ExecutionCreated(Referring):
    """A trigger fired. Its outputs are the execution's first node run."""

    TYPE = "execution.created"
    VERSION = 2
    FACTS = (
        "workflow_id",
        "version_id",
        "mode",
        "via",
        "node",
        "parent",
        "ancestry",
        "retry_of",
        "error_workflow",
        "fingerprint",
        "trace",
        "shared",
    )
    CARRIES = MappingProxyType({**IN_OUTPUTS, "trial": 7})

    workflow_id: str
    version_id: str
    mode: Mode
    node: str
    outputs: Outputs
    at: float
    secret: str  # random; what must be unique or unguessable is derived from it
    caller: Caller | None = None
    parent: str | None = None  # the stream of the execution that started it
    ancestry: Ancestry | None = None
    retry_of: str | None = None
    fingerprint: str | None = None  # of a call that has a key, to tell a repeat from a reuse of the key
    trial: Trial | None = None
    trace: Trace | None = None
    tracestate: str | None = None
    moves: list[Move] | None = None
    via: Via | None = None  # how it was asked for, if no trigger fired
    error_workflow: str | None = None  # the one that its schedule names


class ExecutionSeeded(Referring):
    """The node runs so far were taken from another execution. This is what they left to do."""

    TYPE = "execution.seeded"
    VERSION = 3  # 2 has `earlier`: a release that passed over it would send those calls again
    FACTS = ("forked_at", "shared")
    CARRIES = MappingProxyType({"earlier": 5})

    agenda: Json
    forked_at: str | None = None  # the node that an operator chose to run again
    earlier: Earlier | None = None  # of the node run that is next
    options: RetryOptions | None = None


class ExecutionLabeled(Event):
    """These are all of its labels from now on."""

    TYPE = "execution.labeled"
    IS_INLINE = True

    labels: Mapping[str, str]


class VariablesRead(Event):
    """What `$vars` gives from now on. A variable that the workflow names, and that is not set, is None."""

    TYPE = "variables.read"

    values: Mapping[str, str | None]


class CallbackRequested(Event):
    """Whoever started the execution wants to hear of its end. This stands apart, so that it can be read alone."""

    TYPE = "callback.requested"
    IS_INLINE = True

    url: str
    signing_credential: str


class DeadlineSet(Event):
    """The execution has started, and its workflow has a timeout."""

    TYPE = "execution.deadline_set"
    FACTS = ("until",)

    until: float


class TimedOut(Event):
    TYPE = "execution.timed_out"


class ResponseSent(Event):
    """The answer to a waiting caller. It goes out once this is committed."""

    TYPE = "response.sent"
    FACTS = ("call",)
    IS_RESULT = True

    response: Response
    call: str | None = None  # a call to the resume URL, and otherwise the call that started the execution


class ResponseStreamed(Event):
    """A chunk of an answer that `ResponseSent` will end. It is committed together with the end of its node."""

    TYPE = "response.streamed"
    FACTS = ("call",)

    text: str
    call: str | None = None


class CancelRequested(Event):
    """A signal: written by anyone, at any time before the end."""

    TYPE = "execution.cancel_requested"


class ExecutionWaiting(Event):
    """The execution left memory."""

    TYPE = "execution.waiting"
    FACTS = ("until", "reason", "queue")
    IS_RESULT = True

    until: float | None
    reason: Reason = "wait"
    queue: str | None = None  # it goes on as soon as an instance that serves this queue has room


class ExecutionFinished(Event):
    TYPE = "execution.finished"
    FACTS = ("status",)

    status: Ending
