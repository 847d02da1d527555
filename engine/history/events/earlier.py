"""What earlier tries of a node run did outside, in this execution or in those that it retries."""

from typing import Literal, NotRequired, TypedDict

from engine.history.events.steps import StepRecord
from engine.model.values import Json, Outputs

ChangedWrites = Literal["keep", "send"]


class SentCall(TypedDict):
    """One sending of a call."""

    request: Json
    slot: NotRequired[str]
    fingerprint: NotRequired[str]
    idempotency_key: NotRequired[str]
    within: NotRequired[str]  # the key of the tool that made it
    repeated: NotRequired[bool]  # it was sent more than once, and nobody knows what came of the first
    checkpoint: NotRequired[Json]
    result: NotRequired[Json]
    reused: NotRequired[bool]  # nothing was sent: the result is an earlier sending's
    released: NotRequired[bool]  # an operator has asked for a new key


class StartedChild(TypedDict):
    child: str
    awaited: bool
    fingerprint: str | None
    outputs: Outputs | None  # if it is known to have succeeded


class Earlier(TypedDict):
    calls: dict[str, list[SentCall]]  # by slot
    children: dict[str, StartedChild]  # by key
    steps: NotRequired[dict[str, StepRecord]]  # by key


class RetryOptions(TypedDict, total=False):
    """What an operator has asked of a retry. It holds for the node that failed, and inside its sub-workflows."""

    new_keys: bool
    changed_writes: ChangedWrites
