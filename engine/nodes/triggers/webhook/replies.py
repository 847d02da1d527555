"""When and how a Webhook node's caller is answered."""

from typing import Any, NamedTuple, cast

from engine.context.parameters import choice
from engine.model.conversion import as_text
from engine.model.fields import get_field
from engine.model.responses import Caller, Response, header_value, read_headers, read_status, respond, respond_empty
from engine.model.values import Json
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.respond_to_webhook import RespondToWebhook

REPLY_OPTIONS = (
    "noResponseBody",
    "responseCode",
    "responseContentType",
    "responseData",
    "responseHeaders",
    "responsePropertyName",
)
_FORMS = ("firstEntryJson", "firstEntryBinary", "allEntries", "noData")


class Reply(NamedTuple):
    response: Response | None = None
    caller: Caller | None = None


def mode_of(node: Node) -> str:
    return choice(node.parameters, "responseMode", "onReceived", "lastNode", "responseNode", "streaming")


def template_of(node: Node) -> dict[str, Json]:
    """All that shapes the answer, which may hold expressions. Version 2 moved the code into the options."""
    parameters, options = node.parameters, node.parameters.get("options", {})
    chosen = get_field(options, "responseCode.values")
    chosen = chosen if isinstance(chosen, dict) else {}
    code = chosen.get("responseCode", parameters.get("responseCode")) or 200
    form = parameters.get("responseData", _FORMS[0]) or "allEntries"
    return {name: options[name] for name in REPLY_OPTIONS if name in options} | {
        "responseCode": chosen.get("customCode", 200) if code == "customCode" else code,
        "form": choice({"responseData": form}, "responseData", *_FORMS),
        "file": parameters.get("responseBinaryPropertyName", "data"),
    }


def reply_of(mode: str, values: dict[str, Json]) -> Reply:
    """From the template's values."""
    if mode == "streaming":
        return Reply(caller={"mode": "streaming"})
    headers = read_headers(values)
    if mode == "responseNode":
        return Reply(caller={"mode": "responseNode", "headers": headers})
    status = read_status(values["responseCode"])
    if mode == "onReceived":
        if values.get("noResponseBody"):
            return Reply(respond_empty(status, headers))
        return Reply(respond(values.get("responseData") or {"message": "Workflow was started"}, status, headers))
    if content_type := values.get("responseContentType"):
        headers["content-type"] = header_value("content-type", content_type)
    caller: Caller = {"mode": "lastNode", "status": status, "headers": headers, "data": cast(Any, values["form"])}
    if name := values["file"] if values["form"] == "firstEntryBinary" else values.get("responsePropertyName"):
        caller["property"] = as_text(name)
    return Reply(caller=caller)


def mismatch_of(node: Node, workflow: Workflow, mode: str) -> str | None:
    """As in n8n, such a workflow can be published, and fails its calls. Before version 2 it runs."""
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
