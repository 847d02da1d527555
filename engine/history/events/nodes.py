"""Node runs, and what a node does on its way."""

from types import MappingProxyType
from typing import Literal

from engine.history.agenda import Move
from engine.history.events.base import IN_OUTPUTS, Event, Referring
from engine.history.model_calls import Usage
from engine.model.errors import Failure
from engine.model.values import Json, Outputs

Given = Literal["pinned", "reused"]


class NodeFinished(Referring):
    TYPE = "node.finished"
    VERSION = 2
    FACTS = ("node", "started_at", "seconds", "size", "shared", "given", "went_on")
    CARRIES = IN_OUTPUTS
    IS_RESULT = True

    node: str
    started_at: float
    seconds: float
    outputs: Outputs
    size: int = 0  # of the outputs, in bytes
    note: dict[str, Json] | None = None  # left for the node's next run
    tolerated: Failure | None = None  # it failed as a whole, and is set to go on
    given: Given | None = None  # in a manual execution, why the node did not run
    moves: list[Move] | None = None
    went_on: bool | None = None  # after an error, in one item or in all


class NodeReused(Referring):
    """A run of another execution, copied so that this stream stands alone."""

    TYPE = "node.reused"
    VERSION = 2
    FACTS = ("node", "started_at", "seconds", "size", "shared")
    CARRIES = IN_OUTPUTS

    node: str
    sources: Json
    started_at: float
    seconds: float
    outputs: Outputs
    size: int
    note: dict[str, Json] | None = None
    tolerated: Failure | None = None


class NodeFailed(Event):
    """The node's last try failed, and the execution stops."""

    TYPE = "node.failed"
    FACTS = ("node", "started_at", "seconds")
    IS_RESULT = True

    node: str
    started_at: float
    seconds: float
    error: Failure


class NodeRetrying(Event):
    """A try failed, and the node starts over at `until`."""

    TYPE = "node.retrying"
    VERSION = 2  # a release that forgot the calls of earlier tries would send them again
    FACTS = ("node", "until")
    IS_RESULT = True

    node: str
    until: float
    error: Failure


class CallStarted(Referring):
    """An outside call is about to be sent. `key` tells it from the other calls of this node run."""

    TYPE = "call.started"
    VERSION = 2
    FACTS = ("node", "key", "idempotency_key", "shared", "model", "within")
    CARRIES = MappingProxyType({"request": 1})

    node: str
    key: str
    request: Json
    idempotency_key: str | None = None  # if the request carries one of Onceward's making
    slot: str | None = None  # its name in every try, if that is not `key`
    fingerprint: str | None = None
    model: str | None = None  # if one is called: its name, which may be empty
    within: str | None = None  # the key of the tool that makes it


class CallRepeated(Event):
    """A call has no recorded result, so its recorded request is about to be sent again."""

    TYPE = "call.repeated"
    FACTS = ("node", "key", "within")

    node: str
    key: str
    within: str | None = None


Call = CallStarted | CallRepeated


class CallCheckpointed(Event):
    """A call is about to take effect. With `value`, its outcome can be asked for if its result is lost."""

    TYPE = "call.checkpointed"
    FACTS = ("node", "key")

    node: str
    key: str
    value: Json


class CallReused(Referring):
    """A call is not sent, because an earlier try has its result."""

    TYPE = "call.reused"
    VERSION = 2
    FACTS = ("node", "key", "size", "shared", "model", "within")
    CARRIES = MappingProxyType({"request": 1, "result": 1})

    node: str
    key: str
    request: Json
    result: Json
    size: int
    slot: str | None = None
    fingerprint: str | None = None
    model: str | None = None
    within: str | None = None


class CallFinished(Referring):
    TYPE = "call.finished"
    VERSION = 2
    FACTS = ("node", "key", "size", "shared", "usage", "seconds")
    CARRIES = MappingProxyType({"result": 1})
    IS_RESULT = True

    node: str
    key: str
    result: Json
    size: int = 0  # of the request and the result, in bytes
    usage: Usage | None = None  # if a model was called
    seconds: float | None = None  # that the model took


class StaticDataRead(Event):
    """The execution took its own copy of one scope of the workflow's static data."""

    TYPE = "static_data.read"
    FACTS = ("node", "scope", "size")

    node: str
    scope: str
    value: dict[str, Json]
    size: int


class StaticDataSaved(Event):
    """The execution changed its copy, which replaces the workflow's in the same commit."""

    TYPE = "static_data.saved"
    FACTS = ("node", "scope", "size")

    node: str
    scope: str
    patch: Json
    size: int


class StaticDataUpdated(Event):
    """The node changed the workflow's static data by compare-and-set, and learned `result` from what it replaced."""

    TYPE = "static_data.updated"
    FACTS = ("node", "scope")
    IS_RESULT = True

    node: str
    scope: str
    result: Json
