"""A node's side of an HTTP call."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from engine.inbound.context import CallContext
from engine.inbound.guards import Guards
from engine.model.responses import Caller, Response
from engine.model.values import Json, Outputs


@dataclass(slots=True)
class WebhookRequest:
    """A call that has passed its guards."""

    method: str
    base_url: str
    path: str  # the rest of the URL, decoded
    headers: Mapping[str, str]  # without the secrets that let it pass
    query: Mapping[str, Json]
    body: bytes  # decompressed
    claims: Mapping[str, Json] | None = None  # of its JWT
    is_test: bool = False  # it runs a draft


@dataclass(slots=True)
class Accepted:
    """A call is either answered at once or has a caller who waits. With no outputs it starts nothing."""

    outputs: Outputs
    response: Response | None = None
    caller: Caller | None = None
    key: str | None = None  # names the event, so a call that has it too is a repeat even if its body differs
    fault: str | None = None  # of the workflow, for which the execution fails as it begins


class Receiver(ABC):
    """Made once for each version of a node, so that a call does not read its parameters again."""

    guards: Guards

    @abstractmethod
    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """What the node gives for a call, which is not judged. Raises CallRefused if its body cannot be read."""

    @abstractmethod
    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        """Raises CallRefused if the call is at fault, and NodeError if the workflow is."""
