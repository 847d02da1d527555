"""The workflows under load, each with what a caller sends and the answer that is right. They run unchanged on n8n."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.support.tool_users import ai_node, code_tool, model_credential, with_agent
from tests.support.workflows import chain, edit_fields, http_post, node, split_out, webhook


class Workload(NamedTuple):
    name: str
    workflow: Callable[[str], dict]  # from the webhook's path
    answer: Callable[[str], dict]  # from the caller's name
    body: Callable[[str], dict] = lambda name: {"name": name}
    path_suffix: str = ""
    read: Callable[[bytes], dict] = json.loads  # an answer's body
    credential: dict | None = None  # its type and data; the last node uses it


def _greeter(greeting):
    return edit_fields("Greet", {"greeting": f"={{{{ {greeting} }}}}"})


def _code(name, source):
    return node(name, "code", {"jsCode": source}, version=2)


def _hello(name):
    return {"greeting": f"Hello, {name}"}


_GREET = _greeter("'Hello, ' + $json.body.name")
_SHOUT = _greeter("`Hello, ${$json.body.name.split('').map(letter => letter.toUpperCase()).join('')}`")
_SCRIPT = _code("Greet", "return {greeting: `Hello, ${$input.first().json.body.name}`}")

GREETING = Workload("greeting", lambda path: chain(webhook(path), _GREET), _hello)
EXPRESSION = Workload("expression", lambda path: chain(webhook(path), _SHOUT), lambda name: _hello(name.upper()))
CODE = Workload("code", lambda path: chain(webhook(path), _SCRIPT), _hello)
# Answered once it is stored, and run by whichever worker claims it.
QUEUED = Workload(
    "queued", lambda path: chain(webhook(path, "onReceived"), _GREET), lambda _: {"message": "Workflow was started"}
)


def _above(name, kind, left, right):
    condition = {"leftValue": left, "rightValue": right, "operator": {"type": "number", "operation": "gt"}}
    options = {"caseSensitive": True, "typeValidation": "strict", "version": 2}
    conditions = {"options": options, "conditions": [condition], "combinator": "and"}
    return node(name, kind, {"conditions": conditions, "options": {}}, version=2.2)


def _numbers(name, **fields):
    assignments = [{"name": key, "value": value, "type": "number"} for key, value in fields.items()]
    return node(name, "set", {"assignments": {"assignments": assignments}, "includeOtherFields": True})


def _price_an_order(path):
    sort = {"sortFieldsUi": {"sortField": [{"fieldName": "amount", "order": "descending"}]}}
    add_up = {"fieldsToSummarize": {"values": [{"aggregation": "sum", "field": "amount"}]}}
    invoice = {"customer": "={{ $('Webhook').first().json.body.name }}", "due": "={{ $json.due.toFixed(2) }}"}
    nodes = [
        webhook(path, "responseNode"),
        split_out("Lines", "body.lines"),
        _above("Ordered", "filter", "={{ $json.quantity }}", 0),
        _numbers("Price", amount="={{ $json.quantity * $json.price }}"),
        node("Dearest first", "sort", sort),
        node("Total", "summarize", add_up, version=1.1),
        _above("Large", "if", "={{ $json.sum_amount }}", 100),
        _numbers("Discount", due="={{ Math.round($json.sum_amount * 90) / 100 }}"),
        edit_fields("Invoice", invoice),
        node("Respond", "respondToWebhook"),
    ]
    return chain(*nodes)


_LINES = [
    {"sku": sku, "quantity": quantity, "price": price}
    for sku, quantity, price in [("ink", 2, 19.5), ("pen", 0, 3), ("lamp", 1, 64), ("pad", 4, 5.25)]
]
TEN_NODES = Workload(
    "ten-nodes",
    _price_an_order,
    answer=lambda name: {"customer": name, "due": "111.60"},
    body=lambda name: {"name": name, "lines": _LINES},
)


def http_steps(upstream_url):
    """Each step posts what the one before it got, and the upstream counts `steps` up."""
    bodies = ["={{ $json.body }}", "={{ $json }}", "={{ $json }}"]
    steps = [http_post(f"Step {number}", upstream_url, body) for number, body in enumerate(bodies, 1)]
    return Workload(
        "http-steps",
        lambda path: chain(webhook(path), *steps),
        answer=lambda name: {"name": name, "steps": 3},
        body=lambda name: {"name": name, "steps": 0},
    )


def telegram_message(upstream_url):
    parameters = {"chatId": "42", "text": "={{ $json.body.name }}", "additionalFields": {"appendAttribution": False}}
    return Workload(
        "telegram",
        lambda path: chain(webhook(path), node("Send", "telegram", parameters, version=1.2)),
        answer=lambda name: {"ok": True, "result": {"text": name}},
        credential={"type": "telegramApi", "data": {"accessToken": "123456:bench-token", "baseUrl": upstream_url}},
    )


def agent_turn(model_url):
    """The model asks for the tool, and then answers with the caller's name and the tool's result."""
    tool = code_tool("multiply", "return String(query.split('*').reduce((a, b) => a * b))")
    return Workload(
        "agent-turn",
        lambda path: with_agent(webhook(path), "={{ $json.body.name }}", None, [tool]),
        answer=lambda name: {"output": f'{name} [{{"response":"42"}}]'},
        credential=model_credential(model_url),
    )


def streamed_turn(model_url):
    def workflow(path):
        parameters = {"public": True, "mode": "webhook", "options": {"responseMode": "streaming"}}
        chat = ai_node("Chat", "chatTrigger", 1.3, parameters, webhookId=path)
        return with_agent(chat, "=Hello, {{ $json.chatInput }}", None, [])

    return Workload(
        "first-token",
        workflow,
        body=lambda name: {"action": "sendMessage", "sessionId": name, "chatInput": name},
        path_suffix="/chat",
        answer=_hello,
        credential=model_credential(model_url),
        read=lambda body: {"greeting": "".join(json.loads(line).get("content", "") for line in body.splitlines())},
    )
