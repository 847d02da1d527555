"""The workflows and schedules that are driven, and the calls that a seed stands for.

Every execution's input names its `cause`, and every outside call names its execution. That is how records are matched.
"""

import itertools
import json
import math
import random
import time
from datetime import UTC, datetime
from typing import NamedTuple

from app.services.workflows.catalog import HTTP_WORKFLOW
from bench.budgets import loads
from tests.support.tool_users import model_credential, with_agent, workflow_tool
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    http_post,
    labelling,
    node,
    split_out,
    wait,
    wait_for_call,
    webhook,
)

CUSTOMERS = 4


class Workflow(NamedTuple):
    share: int = 0  # of the webhook calls
    calls: tuple[str, ...] = ()  # its nodes that call the upstream, in order
    starts: str | None = None  # its sub-workflow or error workflow
    status: str = "success"
    echoes: bool = False  # its answer holds the cause
    concurrency: int | None = None  # for each customer
    per_second: int | None = None
    steps: tuple[str, ...] = ()  # of a Python function, which tell the upstream
    tools: tuple[str, ...] = ()  # of an agent, which uses each once. Its `calls` are those of one node.


WORKFLOWS = {
    "greet": Workflow(71, echoes=True),
    "charge": Workflow(10, ("Charge",), echoes=True),
    "remind": Workflow(3, ("Warn", "Remind")),
    "approve": Workflow(2, ("Ship",), echoes=True),
    "order": Workflow(5, starts="pack", echoes=True),
    "pack": Workflow(calls=("Pack",)),
    "book": Workflow(3, ("Open", "Close"), echoes=True, concurrency=2),
    "mail": Workflow(2, per_second=15),
    "refuse": Workflow(1, starts="alert", status="error"),
    "alert": Workflow(calls=("Alert",)),
    "tick": Workflow(calls=("Tick",)),
    "sweep": Workflow(calls=("Begin", "End")),
    "timer": Workflow(calls=("Ring",)),
    "url": Workflow(calls=("Call",)),
    "fulfil": Workflow(3, starts="wrap", steps=("Reserve", "Weigh", "Price", "Deliver")),
    "wrap": Workflow(steps=("Wrap",)),
    "assist": Workflow(3, ("Ask 1", "Ask 2", "Notify", "Ask 3"), "stock", echoes=True, tools=("stock", "notify")),
    "stock": Workflow(calls=("Stock",)),
}


class Load(NamedTuple):
    executions: int
    body: dict


LOADS = {
    "hang": Load(300, {}),
    "fan-out": Load(18, {"rows": [{}] * 50}),
    "spin": Load(4, {}),
    "backtrack": Load(2, {"letters": 25}),
    "large": Load(16, {"text": loads.noise(10**6)}),
    "csv": Load(1, {"text": loads.csv_file(10**6)[0].decode()}),
}
WORKFLOWS |= dict.fromkeys(LOADS, Workflow())


class Schedule(NamedTuple):
    workflow: str
    seconds: int
    cron: bool = False
    misfire: str = "coalesce"
    grace: int = 3600
    overlap: str = "allow"


SCHEDULES = {
    "interval": Schedule("tick", 1),
    "cron": Schedule("tick", 2, cron=True),
    "catch-up": Schedule("tick", 2, misfire="catch_up", grace=1),
    "skip-late": Schedule("tick", 1, misfire="skip", grace=1),
    "coalesce": Schedule("tick", 1, grace=1),
    "skip-overlap": Schedule("sweep", 1, overlap="skip"),
    "queue-overlap": Schedule("sweep", 5, overlap="queue"),
    "trigger": Schedule("timer", 1, grace=60),
    "to-url": Schedule("url", 1),
    **{f"crowd-{number}": Schedule("tick", 3) for number in range(20)},  # enough for a timed commit
}


class Order(NamedTuple):
    """One cause that a caller brings."""

    cause: str
    workflow: str
    customer: int
    copies: int  # sent at once with one key; with 0 it is sent once, without a key

    @property
    def executions(self):
        return 2 if WORKFLOWS[self.workflow].starts else 1


def orders(seed, *, with_agents=True):
    chance = random.Random(f"orders {seed}")
    shares = [each.share if with_agents or not each.tools else 0 for each in WORKFLOWS.values()]
    for number in itertools.count():
        (name,) = chance.choices(list(WORKFLOWS), shares)
        (copies,) = chance.choices((0, 1, 2), (0 if name in ("approve", "fulfil") else 15, 80, 5))
        yield Order(f"order-{number}", name, chance.randrange(CUSTOMERS), copies)


def load_orders(number, scale):
    """All the loads at once, for the `number`th time."""
    for name, load in LOADS.items():
        for place in range(math.ceil(load.executions * scale)):
            yield Order(f"{name}-{number}-{place}", name, 0, 1)


def publish_workflows(server, upstream_url):
    """Gives their ids by name."""
    ids = {}

    def publish(name, *nodes, **settings):
        ids[name] = server.publish(chain(*nodes, name=name, **settings))

    def post(name, **fields):
        body = json.dumps({"execution": "{{ $execution.id }}", **fields})
        return http_post(name, f"{upstream_url}/{name}", f"={body}")

    cause, passed_on = "{{ $json.body.cause }}", "{{ $json.cause }}"
    publish("greet", webhook("greet"), edit_fields("Greet", {"cause": f"={cause}"}))
    publish("charge", webhook("charge"), post("Charge", cause=cause))
    # A repeat that evaluated its body again would differ.
    publish("remind", webhook("remind", "onReceived"), post("Warn", at="{{ $now }}"), wait("Wait", 1), post("Remind"))
    ask = edit_fields("Ask", {"cause": f"={cause}", "resume": "={{ $execution.resumeUrl }}"})
    publish("approve", webhook("approve"), ask, wait_for_call(), post("Ship"), onceward={"concurrency": 10_000})
    publish("pack", called(), post("Pack", cause=cause))
    publish("order", webhook("order"), call_workflow(ids["pack"]))
    by_customer = {"concurrency": {"limit": WORKFLOWS["book"].concurrency, "key": "={{ $json.body.customer }}"}}
    publish("book", webhook("book"), post("Open", cause=cause), post("Close", cause=passed_on), onceward=by_customer)
    rate = {"rateLimit": {"limit": WORKFLOWS["mail"].per_second}}
    publish("mail", webhook("mail", "onReceived"), node("Mail", "noOp"), onceward=rate)
    publish("alert", node("On Error", "errorTrigger"), post("Alert"))
    publish("refuse", webhook("refuse", "onReceived"), fail(), errorWorkflow=ids["alert"])
    publish("tick", called(), post("Tick"))
    publish("sweep", called(), post("Begin"), wait("Wait", 0.7), post("End"))

    hang = http_post("Hang", f"{upstream_url}/hang")
    to_file = node("File", "convertToFile", {"operation": "toText", "sourceProperty": "body.text"}, version=1.1)
    for name, nodes in {
        "hang": [hang],
        "fan-out": [split_out("Rows", "body.rows"), hang],
        "spin": [loads.spinning(700)],
        "backtrack": [loads.BACKTRACKING],
        "large": [*loads.no_ops(12), wait("Wait", 2), hang],
        "csv": [to_file, *loads.CSV_ROUND_TRIP],
    }.items():
        publish(name, webhook(name, "onReceived"), labelling("Label", cause=f"={cause}"), *nodes)
    return ids | {"url": HTTP_WORKFLOW, "fulfil": "fulfil", "wrap": "wrap"}


def publish_agent(server, upstream_url):
    """Gives the ids of its workflow, and of the one that is its tool."""
    body = '={"execution": "{{ $execution.id }}", "cause": "{{ $json.query }}"}'
    stock = server.publish(chain(called(), http_post("Stock", f"{upstream_url}/Stock", body), name="stock"))
    notify = http_post("notify", f"{upstream_url}/Notify", '={"execution": "{{ $execution.id }}"}')
    tools = [workflow_tool("stock", stock), notify | {"type": "n8n-nodes-base.httpRequestTool"}]
    credential = server.api("POST", "/credentials", model_credential(f"{upstream_url}/model")).json["id"]
    prompt, echo = "={{ $execution.id }} {{ $json.body.cause }}", edit_fields("Echo", {"cause": "={{ $json.output }}"})
    assist = server.publish(with_agent(webhook("assist"), prompt, credential, tools, echo, name="assist"))
    return {"assist": assist, "stock": stock}


def publish_timer(server, upstream_url):
    """Gives the id of the workflow with the Schedule Trigger, and that of its schedule."""
    rule = {"field": "seconds", "secondsInterval": SCHEDULES["trigger"].seconds}
    ring = http_post("Ring", f"{upstream_url}/Ring", '={"execution": "{{ $execution.id }}"}')
    workflow_id = server.publish(chain(node("Timer", "scheduleTrigger", {"rule": {"interval": [rule]}}), ring))
    (schedule,) = server.api("GET", f"/schedules?workflowId={workflow_id}").json["data"]
    return workflow_id, schedule["id"]


def create_schedules(server, workflow_ids, upstream_url):
    """Gives their ids by name. Each falls due when its `seconds` divide the Unix time."""
    ids = {}
    for name, schedule in SCHEDULES.items():
        if schedule.workflow == "timer":
            continue
        call = {"http": {"url": f"{upstream_url}/Call", "method": "POST", "body": {}}}
        start = {"workflowId": workflow_ids[schedule.workflow], "input": {}, "instantField": "cause"}
        cron = {"kind": "cron", "expression": f"*/{schedule.seconds} * * * * *", "timezone": "UTC"}
        document = {
            "name": name,
            "schedule": cron if schedule.cron else {"kind": "interval", "seconds": schedule.seconds},
            "target": call if schedule.workflow == "url" else start,
            "misfire": schedule.misfire,
            "graceSeconds": schedule.grace,
            "overlap": schedule.overlap,
            "startAt": timestamp(time.time() // schedule.seconds * schedule.seconds),
        }
        created = server.api("POST", "/schedules", document)
        assert created.status == 201, created.body
        ids[name] = created.json["id"]
    return ids


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()
