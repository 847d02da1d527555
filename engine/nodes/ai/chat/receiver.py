import secrets
from dataclasses import replace

from engine.inbound.chat.messages import message_in
from engine.inbound.chat.page import Chat, chat_page
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.parameters import guards_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.model.errors import NodeError
from engine.model.responses import Caller, header_value, respond
from engine.model.values import Outputs, parse_json
from engine.model.workflow import Node, Workflow
from engine.nodes.ai.chat.history import earlier_messages, memory_of
from engine.nodes.ai.chat.parameters import ChatParameters
from engine.nodes.triggers.respond_to_webhook import RespondToWebhook
from engine.threads import compute

_LARGE_BODY_BYTES = 64 * 1024


class ChatReceiver(Receiver):
    def __init__(self, node: Node, workflow: Workflow, written: ChatParameters, text_field: str = "chatInput") -> None:
        origins = tuple(header_value("origin", each.rstrip("/").lower()) for each in written.options.allowed_origins)
        self.guards = replace(guards_of(node, written.authentication), origins=() if "*" in origins else origins)
        self._written = written
        self._text_field = text_field
        self._file_types = written.file_types()
        self._history = written.options.load_previous_session if written.public else "notSupported"
        self._memory = memory_of(node, workflow) if self._history == "memory" else None
        self._caller = _caller_for(written.response_mode(), node, workflow)

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """For a message that is given by hand: its text, or its fields. Unless they name a session, it is a new one."""
        given = parse_json(request.body) or {}
        if not isinstance(given, str | dict):
            raise NodeError('the input must be a message\'s text, or an object such as {"chatInput": "Hello"}')
        fields = {self._text_field: given} if isinstance(given, str) else given
        blank = {"action": "sendMessage", "sessionId": secrets.token_hex(16), self._text_field: ""}
        return [[{"json": blank | fields}]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        if request.method == "GET":
            return Accepted([], chat_page(await self._chat(context)))
        self._check_origin(request)
        if len(request.body) > _LARGE_BODY_BYTES:
            item = await compute(message_in, request, self._file_types)
        else:
            item = message_in(request, self._file_types)
        if item["json"].get("action") != "loadPreviousSession":
            return Accepted([[item]], caller=self._caller, content=item["json"])
        if self._history == "manually":
            caller: Caller = {"mode": "lastNode"} if self._caller["mode"] == "streaming" else self._caller
            return Accepted([[item]], caller=caller, content=item["json"])
        messages = await earlier_messages(context, self._memory, [[item]]) if self._memory else []
        return Accepted([], respond({"data": messages}))

    async def _chat(self, context: CallContext) -> Chat:
        parameters = ChatParameters(await context.resolve(self._written.json, [[{"json": {}}]]))
        options = parameters.options
        return Chat(
            options.title,
            options.subtitle,
            options.input_placeholder,
            [line.strip() for line in parameters.initial_messages.splitlines() if line.strip()],
            self._file_types,
            streams=self._caller["mode"] == "streaming",
            resumes=self._history != "notSupported",
        )

    def _check_origin(self, request: WebhookRequest) -> None:
        """CORS alone would keep the answer from another site's page, but still pay for the turn."""
        headers, allowed = request.headers, self.guards.origins
        if not allowed or (origin := headers.get("origin")) is None or origin in allowed:
            return
        if headers.get("sec-fetch-site") != "same-origin" and origin.partition("://")[2] != headers.get("host"):
            raise CallRefused(403, "This chat takes no messages from pages of that origin.")


def _caller_for(mode: str, node: Node, workflow: Workflow) -> Caller:
    if mode == "streaming":
        return {"mode": "streaming"}
    can_respond = any(workflow.nodes[name].type == RespondToWebhook.TYPE for name in workflow.downstream(node.name))
    return {"mode": "responseNode" if mode != "lastNode" and can_respond else "lastNode"}
