"""From a call to the Webhook node's item."""

import asyncio

from engine.expressions.template import take_apart
from engine.inbound.bodies import Content, file_of, parse_body
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.paths import has_parameters, parameters_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.model.conversion import as_text
from engine.model.responses import respond
from engine.model.values import Binary, Item, Outputs
from engine.model.workflow import Node, OwnSettings, Workflow
from engine.nodes.triggers.webhook.reading import condition_of, guards_of, methods_of, option, path_of
from engine.nodes.triggers.webhook.replies import mismatch_of, mode_of, reply_of, template_of

_LARGE_BODY_BYTES = 64 * 1024
_PASSED_OVER = respond({"message": "Webhook call received"})


class WebhookReceiver(Receiver):
    def __init__(self, node: Node, workflow: Workflow, *, is_trigger: bool) -> None:
        """A Wait takes its call in the same way, but the workflow's key and signature are not about that call."""
        settings = workflow.settings.onceward if is_trigger else OwnSettings()
        self.guards = guards_of(node, settings.webhook_signature)
        self._key = settings.webhook_key
        self._methods = methods_of(node)
        self._pattern = path if has_parameters(path := path_of(node)) else None
        self._condition = condition_of(node)
        self._file_name = option(node, "binaryPropertyName")
        self._keeps_raw_body = option(node, "rawBody")
        self._never_parses = node.type_version == 1 and option(node, "binaryData")
        self._mode, self._reply_template = mode_of(node), template_of(node)
        self._mismatch = mismatch_of(node, workflow, self._mode)
        expressions, fill = take_apart(self._reply_template)
        self._fixed_reply = None if expressions else reply_of(self._mode, fill(()))

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        return [[self._item(request)] if method == request.method else [] for method in self._methods]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        is_large = len(request.body) > _LARGE_BODY_BYTES
        outputs = await asyncio.to_thread(self.outputs_of, request) if is_large else self.outputs_of(request)
        if self._condition and await context.resolve(self._condition, outputs) in (None, False, ""):
            return Accepted([], _PASSED_OVER)
        reply = self._fixed_reply or reply_of(self._mode, await context.resolve(self._reply_template, outputs))
        key = as_text(await context.resolve(self._key, outputs)) if self._key else None
        if key == "" and not request.headers.get("idempotency-key"):
            raise CallRefused(400, "The call has neither the key that this workflow reads nor an Idempotency-Key.")
        return Accepted(outputs, *reply, key, self._mismatch)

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
