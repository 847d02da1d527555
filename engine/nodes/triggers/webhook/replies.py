"""When and how a Webhook node's caller is answered."""

from typing import Any, NamedTuple, cast

from engine.model.responses import Caller, Response, header_value, read_status, respond, respond_empty
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.respond_to_webhook import RespondToWebhook
from engine.nodes.triggers.webhook.parameters import ReplyParameters


class Reply(NamedTuple):
    response: Response | None = None
    caller: Caller | None = None


def reply_of(parameters: ReplyParameters) -> Reply:
    mode, options = parameters.response_mode, parameters.options
    if mode == "streaming":
        return Reply(caller={"mode": "streaming"})
    headers = options.headers()
    if mode == "responseNode":
        return Reply(caller={"mode": "responseNode", "headers": headers})
    status = _status_of(parameters)
    if mode == "onReceived":
        if options.no_response_body:
            return Reply(respond_empty(status, headers))
        return Reply(respond(options.response_data or {"message": "Workflow was started"}, status, headers))
    if content_type := options.response_content_type:
        headers["content-type"] = header_value("content-type", content_type)
    data = parameters.response_data
    caller: Caller = {"mode": "lastNode", "status": status, "headers": headers, "data": cast(Any, data)}
    if (
        name := parameters.response_binary_property_name
        if data == "firstEntryBinary"
        else options.response_property_name
    ):
        caller["property"] = name
    return Reply(caller=caller)


def _status_of(parameters: ReplyParameters) -> int:
    chosen = parameters.options.response_code.values
    if "responseCode" not in chosen.json:
        return parameters.response_code
    return chosen.custom_code if chosen.response_code == "customCode" else read_status(chosen.response_code or 200)


def mismatch_of(node: Node, workflow: Workflow, mode: str) -> str | None:
    """Why the mode does not fit the workflow's Respond to Webhook nodes. As in n8n, it is still published."""
    if node.type_version < 2:
        return None
    if mode == "responseNode":
        return None if _leads_to_respond(node, workflow) else "No Respond to Webhook node found in the workflow"
    if mode != "streaming" and _leads_to_respond(node, workflow, past_waits=False):
        return "Unused Respond to Webhook node found in the workflow"
    return None


def _leads_to_respond(start: Node, workflow: Workflow, *, past_waits: bool = True) -> bool:
    """Past a Wait that is resumed from outside, a Respond to Webhook may be meant for that caller."""
    seen, ahead = {start.name}, [start.name]
    while ahead:
        for edge in workflow.edges.get(ahead.pop(), ()):
            node = workflow.nodes[edge.target]
            if node.type == RespondToWebhook.TYPE:
                return True
            if node.name not in seen and (past_waits or node.parameters.get("resume") not in ("webhook", "form")):
                seen.add(node.name)
                ahead.append(node.name)
    return False
