import json

import pytest

from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, node, webhook

TELL = edit_fields("Tell", {"v": "=draft {{ $json.executionMode }} {{ $mode }} {{ $json.body.n }}"})


def arm(server, workflow_id, **body):
    armed = server.api("POST", f"/workflows/{workflow_id}/test", body)
    assert armed.status == 200, armed.body
    return armed.json


def try_out(server, path, body=None, headers=None):
    return server.request("POST", f"/webhook-test/{path}", body or {"n": 1}, headers)


def test_one_of_many_racing_calls_runs_the_draft_and_production_goes_on(server, shared_cluster):
    other = shared_cluster.start("--role", "webhook")
    workflow_id = server.publish(chain(webhook("race"), edit_fields("Tell", {"v": "published"})))
    draft = chain(webhook("race"), TELL) | {"pinData": {"Webhook": [{"body": {"n": 0}}]}}
    server.api("PUT", f"/workflows/{workflow_id}?publishIfActive=false", draft)
    key = {"idempotency-key": "shared"}
    assert try_out(other, "race").status == 404
    armed = arm(server, workflow_id)
    assert armed["addresses"] == [{"method": "POST", "url": f"{server.url}/webhook-test/race"}]
    assert other.call("race", {"n": 1}, key).json == {"v": "published"}

    calls = [shared_cluster.background(try_out, each, "race", None, key) for each in [server, other] * 6]
    won, *lost = sorted((call.result() for call in calls), key=lambda reply: reply.status)
    assert (won.json, won.execution_id) == ({"v": "draft test manual 1"}, armed["executionId"])
    assert [reply.status for reply in lost] == [404] * 11
    modes = [each["mode"] for each in server.api("GET", f"/executions?workflowId={workflow_id}").json["data"]]
    assert modes == ["manual", "webhook"]


def test_a_refused_call_does_not_use_it_up(server):
    credential = {"name": "Door", "type": "httpHeaderAuth", "data": {"name": "x-key", "value": "open"}}
    server.api("POST", "/credentials", credential)
    guarded = webhook("guarded", "responseNode", authentication="headerAuth") | {
        "credentials": {"httpHeaderAuth": "Door"}
    }
    arm(server, server.create(chain(guarded, TELL, node("Respond", "respondToWebhook"))))
    key = {"x-key": "open"}
    assert try_out(server, "guarded").status == 403
    assert try_out(server, "guarded", b"{", key).status == 422
    assert server.request("GET", "/webhook-test/guarded", headers=key).status == 404
    assert server.call("guarded", headers=key).status == 404
    as_form = key | {"content-type": "application/x-www-form-urlencoded"}
    assert try_out(server, "guarded", b"n=2", as_form).json == {"v": "draft test manual 2"}


def test_a_path_is_tested_by_one_workflow_at_a_time_for_two_minutes(server, shared_cluster):
    first, second = (server.create(chain(webhook("held"), TELL)) for _ in range(2))
    arm(server, first)
    assert server.api("POST", f"/workflows/{second}/test").status == 409
    shared_cluster.advance_clock(120)
    assert try_out(server, "held").status == 404
    arm(server, second)
    server.api("DELETE", f"/workflows/{second}")
    assert try_out(server, "held").status == 404


@pytest.mark.parametrize("kind", ["manualTrigger", "githubTrigger"])
def test_a_draft_with_nothing_to_call_is_refused(server, kind):
    refused = server.api("POST", f"/workflows/{server.create(chain(node('Start', kind)))}/test")
    assert (refused.status, "no trigger that takes a test call" in refused.json["message"]) == (400, True)


def test_the_command_arms_it_and_prints_the_result(server, shared_cluster):
    workflow_id = server.create(chain(webhook("command", "onReceived"), TELL, node("Sheet", "googleSheets")))
    command = shared_cluster.background(shared_cluster.command, "test", workflow_id, "--until", "Tell")
    eventually(lambda: try_out(server, "command").status == 200)
    result = command.result()
    assert json.loads(result.stdout)["output"] == [{"v": "draft test manual 1"}]
    assert "POST /webhook-test/command" in result.stderr


def test_deleting_a_workflow_hides_its_executions_and_keeps_their_events(server, shared_cluster):
    workflow_id = server.create(chain(webhook("deleted"), TELL))
    arm(server, workflow_id)
    execution_id = try_out(server, "deleted").execution_id
    events = shared_cluster.event_types(execution_id)
    assert server.api("DELETE", f"/workflows/{workflow_id}").status == 200
    assert server.api("GET", f"/executions/{execution_id}").status == 404
    assert execution_id not in [each["id"] for each in server.api("GET", "/executions").json["data"]]
    assert shared_cluster.event_types(execution_id) == events != []
