"""The interface through which the server hands an HTTP call to a node."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from msgspec import Struct

from engine.inbound.context import CallContext
from engine.inbound.guards import Guards
from engine.model.responses import Caller, Response
from engine.model.values import Json, Outputs


class WebhookRequest(Struct):
    """A call that has passed its guards."""

    method: str
    base_url: str
    path: str  # the rest of the URL, decoded
    headers: Mapping[str, str]  # with the secrets that the guards checked redacted
    query: Mapping[str, Json]
    body: bytes  # decompressed
    claims: Mapping[str, Json] | None = None  # of its JWT
    is_test: bool = False  # it runs a draft


class Accepted(Struct):
    """It has either a `response` to send at once or a `caller` who waits for one. With no outputs it starts nothing."""

    outputs: Outputs
    response: Response | None = None
    caller: Caller | None = None
    key: str | None = None  # deduplicates: a later call with this key is a repeat, even if its body differs
    fault: str | None = None  # a mistake in the workflow, with which the execution fails at once
    content: Json = None  # what a repeat must share with its original, if that is not the `body` of its item


class Receiver(ABC):
    """Made once for each version of a node, so that a call does not read its parameters again."""

    guards: Guards

    @abstractmethod
    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """The node's outputs for a call, without its condition. Raises CallRefused if its body cannot be read."""

    @abstractmethod
    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        """Raises CallRefused if the call is at fault, and NodeError if the workflow is."""
