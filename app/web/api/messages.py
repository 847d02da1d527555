"""/api/v1/messages."""

from typing import Annotated

from litestar import Controller, post
from litestar.di import NamedDependency
from litestar.params import JSONBody
from typing_extensions import TypedDict

from app.platform.fields import Input, KeyText, doc
from app.services.executions.dedup import key_in
from app.services.messages.courier import Courier
from app.web.parameters import AnyRequest
from engine.model.values import Json


class NewMessage(Input):
    name: Annotated[str, doc("What has happened, in up to 200 characters.")]
    key: Annotated[
        KeyText, doc("What it has happened to, such as an order's id. A number is the same as its text.")
    ] = ""
    data: Annotated[Json, doc("What the receiver gets. With the key it may have 1 MiB.")] = None


class SentMessage(TypedDict):
    messageId: Annotated[str, doc("The message, whose events are on the stream message:ID.")]
    isNew: Annotated[bool, doc("False if its Idempotency-Key had sent it before. This request then changed nothing.")]


class Messages(Controller):
    path = "/messages"

    @post(status_code=202)
    async def send(
        self, request: AnyRequest, courier: NamedDependency[Courier], data: JSONBody[NewMessage]
    ) -> SentMessage:
        """Send a message, which one execution takes now or later.

        A repeat with the same name, key and header Idempotency-Key counts once.
        """
        sent = await courier.send(data.name, data.key, data.data, key_in(request.headers))
        return {"messageId": sent.message_id, "isNew": sent.is_new}
