"""Starting a published workflow on request, and awaiting its result."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.waiting import eventually
from tests.support.workflows import called, chain, edit_fields, fail, graph, manual, node, wait, wait_for_call, webhook


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def post(server, workflow_id, body=None, headers=None):
    return server.api("POST", f"/workflows/{workflow_id}/executions", body, headers)


def entered_at(*triggers):
    nodes = [*triggers, edit_fields("Where", {"at": "={{ $prevNode.name }}"})]
    return graph(nodes, [(each["name"], "Where") for each in triggers])


@pytest.fixture(scope="module")
def echo(server):
    return server.publish(chain(called(), node("Echo", "noOp")))


@pytest.mark.parametrize(
    ("given", "items"),
    [({"a": 1}, [{"a": 1}]), ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 2}]), (None, [{}]), (0, [{"$value": 0}])],
)
def test_a_workflow_takes_its_input_as_items(server, echo, given, items):
    execution_id = server.begin(echo, given)
    assert server.result(execution_id) == {"executionId": execution_id, "status": "success", "result": items}


def test_a_function_takes_any_json_and_fails_with_its_traceback(server, workers):
    workers.start("shop", server)
    workers.open_gate("n")
    assert server.result(server.begin("three", "n"))["result"] == ["a", "b", "c"]
    failed = server.result(server.begin("flaky", {"name": "final", "failures": 1, "kind": "final"}))
    assert (failed["status"], "Traceback" in failed["error"]["stack"]) == ("error", True)


def test_it_enters_at_the_manual_trigger_then_the_called_one_then_the_only_one(server):
    choices = [(webhook("a"), called(), manual()), (webhook("b"), called()), (webhook("c"),)]
    results = [server.result(server.begin(server.publish(entered_at(*each))))["result"] for each in choices]
    assert results == [[{"at": "Manual"}], [{"at": "Start"}], [{"at": "Webhook"}]]
    unclear = post(server, server.publish(entered_at(webhook("d"), webhook("e") | {"name": "Other"})))
    assert (unclear.status, "Manual Trigger" in unclear.json["message"]) == (400, True)


def test_a_key_starts_one_execution_however_it_is_given(server, shared_cluster, echo):
    ways = [({"key": 42}, None), ({"key": "42", "input": {"a": 1}}, None), ({}, {"idempotency-key": '"42"'})] * 4
    replies = [each.result().json for each in [shared_cluster.background(post, server, echo, *way) for way in ways]]
    (execution_id,) = {each["executionId"] for each in replies}
    assert sum(each["isNew"] for each in replies) == 1
    assert [each["id"] for each in server.api("GET", "/executions?idempotencyKey=42").json["data"]] == [execution_id]
    assert post(server, echo, {"key": "a"}, {"idempotency-key": "b"}).status == 400


def test_only_a_published_workflow_starts_but_a_repeat_is_still_answered(server):
    workflow_id = server.publish(chain(called(), fail()))
    execution_id = server.begin(workflow_id, key="k")
    assert server.result(execution_id)["error"]["message"] == "out of stock"
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert server.begin(workflow_id, key="k") == execution_id
    assert (post(server, workflow_id).status, post(server, "unknown").status) == (409, 404)


def test_an_execution_for_later_holds_nothing_and_meets_the_limits_of_its_time(cluster):
    server = cluster.start()
    workflow_id = server.publish(chain(called(), wait("Wait", 0), onceward={"concurrency": 1}))
    tomorrow = in_days(1)
    later, canceled = (server.begin(workflow_id, at=tomorrow) for _ in range(2))
    assert server.result(server.begin(workflow_id, at=in_days(-1)))["status"] == "success"
    shown = server.api("GET", f"/executions/{later}").json
    assert (shown["status"], shown["waitTill"][:19]) == ("new", tomorrow[:19])
    status = json.loads(cluster.command("status", "--json").stdout)
    assert (status["executions"], status["stuck"]) == ({"deferred": 2}, [])
    assert cluster.column("select count(*) from onceward.tickets") == [0]

    assert server.api("POST", f"/executions/{canceled}/stop").json["status"] == "canceled"
    assert server.result(canceled)["error"] == {"message": "The execution was cancelled"}
    assert cluster.command("workflows", "pause", workflow_id).returncode == 0
    assert cluster.command("rebuild").returncode == 0
    cluster.advance_clock(86401)
    cluster.wait_for_event(later, "task.blocked")
    assert "task.claimed" not in cluster.event_types(later)
    cluster.command("workflows", "resume", workflow_id)
    assert server.result(later)["status"] == "success"


def test_a_result_is_awaited_on_any_instance_until_time_is_up_or_that_stops(cluster):
    worker, front = cluster.start(), cluster.start("--role", "webhook", max_callers=2)
    workflow_id = worker.publish(chain(called(), wait_for_call()))
    execution_id, endless = front.begin(workflow_id), front.begin(workflow_id)
    worker.execution(execution_id, until=["waiting"])
    early = front.api("GET", f"/executions/{execution_id}/result?wait=0.01")
    assert (early.status, early.json) == (202, {"executionId": execution_id, "status": "waiting"})

    def result(each):
        return eventually(lambda: "status" in (found := front.result(each)) and found)

    waiting = [cluster.background(result, each) for each in (execution_id, endless)]
    eventually(lambda: front.api("GET", f"/executions/{endless}/result?wait=0.01").status == 429)
    worker.api("POST", f"/executions/{execution_id}/stop")
    assert waiting[0].result()["status"] == "canceled"
    assert (front.stop(), waiting[1].result()["status"]) == (0, "waiting")


def test_a_result_needs_a_full_key_and_data(server, echo):
    server.result(execution_id := server.begin(echo))
    reader = {"x-n8n-api-key": server.api("POST", "/keys", {"name": "reader", "readOnly": True}).json["key"]}
    assert server.api("GET", f"/executions/{execution_id}/result", headers=reader).status == 403
    server.api("DELETE", f"/executions/{execution_id}")
    assert server.api("GET", f"/executions/{execution_id}/result").status == 409


def test_the_command_starts_it_now_or_later(server, shared_cluster, echo):
    def start(*options):
        return json.loads(shared_cluster.command("start", echo, "--json", *options).stdout)

    first = start("--input", '{"a": 1}', "--key", "by command")
    assert server.result(first["executionId"])["result"] == [{"a": 1}]
    assert start("--key", "by command") == {**first, "isNew": False}
    later = server.api("GET", f"/executions/{start('--at', '2100-01-31')['executionId']}").json
    assert later["waitTill"] == "2100-01-31T00:00:00.000Z"
