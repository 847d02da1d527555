"""From a call to the Webhook node's item."""

from collections.abc import Sequence
from dataclasses import replace

from engine.expressions.template import parse_template
from engine.inbound.bodies import Content, file_of, parse_body
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.guards import signing_of
from engine.inbound.parameters import guards_of
from engine.inbound.paths import parameters_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.model.conversion import as_text
from engine.model.responses import header_value, respond
from engine.model.settings import OncewardSettings
from engine.model.values import Binary, Item, Outputs
from engine.model.workflow import Node
from engine.nodes.triggers.webhook.parameters import CallParameters, ReplyParameters
from engine.nodes.triggers.webhook.replies import reply_of
from engine.threads import compute

_LARGE_BODY_BYTES = 64 * 1024
_DROPPED = respond({"message": "Webhook call received"})


class WebhookReceiver(Receiver):
    def __init__(
        self,
        node: Node,
        parameters: CallParameters,
        methods: Sequence[str],
        settings: OncewardSettings,
        *,
        never_parses: bool,
        pattern: str | None = None,
        fault: str | None = None,
    ) -> None:
        """`pattern` is the path, if it has parameters. `fault` fails each execution as it begins."""
        options, signature = parameters.options, settings.webhook_signature
        origins = tuple(header_value("origin", each.rstrip("/")) for each in options.allowed_origins)
        self.guards = replace(
            guards_of(node, parameters.authentication, options),
            signing=signing_of(signature) if signature else None,
            origins=() if "*" in origins else origins,
        )
        self._key = settings.webhook_key
        self._methods = methods
        self._pattern = pattern
        self._fault = fault
        self._never_parses = never_parses
        self._condition = options.only_run_if
        self._file_name = options.binary_property_name
        self._keeps_raw_body = options.raw_body
        self._reply_template = template = parse_template(ReplyParameters.as_written(node.parameters).json)
        self._fixed_reply = None if template.strings else reply_of(ReplyParameters(template.fill(())))

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        return [[self._item(request)] if method == request.method else [] for method in self._methods]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        is_large = len(request.body) > _LARGE_BODY_BYTES
        outputs = await compute(self.outputs_of, request) if is_large else self.outputs_of(request)
        if self._condition and await context.resolve(self._condition, outputs) in (None, False, ""):
            return Accepted([], _DROPPED)
        reply = self._fixed_reply or reply_of(ReplyParameters(await context.resolve(self._reply_template, outputs)))
        key = as_text(await context.resolve(self._key, outputs)) if self._key else None
        if key == "" and not request.headers.get("idempotency-key"):
            raise CallRefused(400, "The call has neither the key that this workflow reads nor an Idempotency-Key.")
        return Accepted(outputs, *reply, key, self._fault)

    def _item(self, request: WebhookRequest) -> Item:
        if self._never_parses:
            content = Content({}, is_file=bool(request.body))
        else:
            content = parse_body(request.body, request.headers.get("content-type", ""))
        fields = {
            "headers": request.headers,
            "params": parameters_of(self._pattern, request.path) if self._pattern else {},
            "query": request.query,
            "body": content.value,
            "webhookUrl": request.base_url + (self._pattern or request.path),
            "executionMode": "test" if request.is_test else "production",
        }
        if request.claims is not None:
            fields["jwtPayload"] = request.claims
        files = self._files(request, content)
        return {"json": fields, "binary": files} if files else {"json": fields}

    def _files(self, request: WebhookRequest, content: Content) -> dict[str, Binary]:
        if content.files:
            if self._file_name:
                return {f"{self._file_name}{number}": file for number, (_, file) in enumerate(content.files)}
            return dict(content.files)
        if self._keeps_raw_body:
            file = file_of(request.body, request.headers, "application/json")
            return {"data": {"data": file["data"], "mimeType": file["mimeType"]}}
        return {self._file_name or "data": file_of(request.body, request.headers)} if content.is_file else {}
