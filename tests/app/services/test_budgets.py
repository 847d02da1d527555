"""What operators are told of an exhausted budget."""

import json
import threading

import pytest

from app.services.budgets import describe_holders, reports
from app.services.telemetry.readings import budget_gauges
from scheduler.budget import Budget
from tests.support.console import logged_in
from tests.support.scrape import whole_scrape
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, http_post, webhook


def held_series(samples):
    return {(each.labels["budget"], each.labels["workflow"]) for each in samples if each.name == "onceward_budget_held"}


@pytest.mark.parametrize(
    ("budget", "settings", "body"),
    [
        ("execution slots", {"worker_slots": 4}, {}),
        ("execution memory", {"worker_data_bytes": 2**20}, {"text": "x" * 300_000}),
    ],
)
def test_another_instance_names_the_budget_and_its_holder(cluster, recording_upstream, budget, settings, body):
    front, answered = cluster.start("--role", "webhook"), threading.Event()
    recording_upstream.before_answer = lambda _: answered.wait(DEADLINE_SECONDS)
    slow = http_post("Call", f"{recording_upstream.url}/slow")
    hog = front.publish(chain(webhook("slow", "onReceived"), slow, name="<b>Hog</b>"))
    started = [front.call("slow", body).execution_id for _ in range(6)]
    worker = cluster.start("--role", "worker", **settings)

    def exhausted():
        return [each for each in json.loads(cluster.command("status", "--json").stdout)["budgets"] if each["exhausted"]]

    eventually(lambda: held_series(whole_scrape(worker)) == {(budget, hog)})
    (found,) = eventually(lambda: [each for each in exhausted() if each["name"] == budget])
    (holder,) = found["holders"]
    assert (found["instance"], holder["workflowId"], holder["held"]) == (worker.name, hog, found["used"])
    text = cluster.command("status")
    assert "a budget is exhausted" in text.stdout
    assert any(budget in line and "<b>Hog</b>" in line for line in text.stdout.splitlines())
    console = logged_in(front)
    for page in ("/", "/instances"):
        html = console.page(page)
        assert (budget in html, "exhausted" in html, "&lt;b&gt;Hog&lt;/b&gt;" in html) == (True, True, True)

    answered.set()
    assert {front.execution(each)["status"] for each in started} == {"success"}
    eventually(lambda: not held_series(whole_scrape(worker)))


def test_an_execution_that_waits_for_its_workflows_share_can_be_cancelled(cluster, recording_upstream):
    server, answered = cluster.start(worker_slots=20), threading.Event()
    recording_upstream.before_answer = lambda _: answered.wait(DEADLINE_SECONDS)
    server.publish(chain(webhook("slow", "onReceived"), http_post("Call", f"{recording_upstream.url}/slow")))
    first, *_, last = (server.call("slow").execution_id for _ in range(21))
    server.api("POST", f"/executions/{last}/stop")
    assert server.execution(last)["status"] == "canceled"
    assert server.api("GET", f"/executions/{first}").json["status"] == "running"
    answered.set()


def test_a_report_stays_small_and_adds_up_a_workflows_parts():
    budget = Budget("connections", 2000)
    for number in range(900):
        budget.charge(f"workflow-{number}")
        budget.charge(f"calls/host-{number}")
    budget.charge("calls/slow.example.com", 200)
    (report,) = reports([budget])
    named = [{**each, "workflowName": None} for each in report["holders"]]
    assert describe_holders({**report, "holders": named}) == (
        "calls (most for slow.example.com) 55%, workflow-0 <1%, workflow-1 <1%"
    )
    assert held_series(budget_gauges([budget])[-1].samples) == {("connections", "calls")}


def test_the_metrics_do_not_name_who_edits():
    budget = Budget("connections for edits", 1, by_workflow=False)
    budget.charge("key:alice")
    assert held_series(budget_gauges([budget])[-1].samples) == {("connections for edits", "")}


def test_a_budget_that_is_merely_in_use_is_not_exhausted():
    budget = Budget("connections", 100)
    budget.charge("billing", 50)
    assert not budget.usage().is_exhausted
    budget.charge("billing", budget.room_for("billing"))
    assert budget.usage().is_exhausted
