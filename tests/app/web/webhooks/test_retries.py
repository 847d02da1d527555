"""What a sender's repeat is told once an operator has retried its execution."""

import pytest

from tests.support.workflows import chain, edit_fields, fail, http_post, node, wait_for_call, webhook

KEY = {"idempotency-key": "k"}
BROKEN, MENDED = {**fail(), "name": "Step"}, edit_fields("Step", {"paid": True})
RESPOND = node("Respond", "respondToWebhook", {"options": {"responseCode": 201}})


def retry(server, execution_id):
    reply = server.api("POST", f"/executions/{execution_id}/retry", {"loadWorkflow": True})
    assert reply.status == 200, reply.body
    return str(server.execution(reply.json["id"])["id"])


@pytest.mark.parametrize(("mode", "after", "status"), [("lastNode", [], 200), ("responseNode", [RESPOND], 201)])
@pytest.mark.parametrize("again", ["original", "retry"])
def test_a_repeat_gets_the_answer_of_the_retry_that_succeeded(server, front, mode, after, status, again):
    path = f"{mode}-{again}"
    workflow_id = server.publish(chain(webhook(path, mode), BROKEN, *after))
    original = server.call(path, {}, KEY).execution_id
    failed = retry(server, original)
    assert front.call(path, {}, KEY).status == 500

    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook(path, mode), MENDED, *after))
    succeeded = retry(server, original if again == "original" else failed)
    repeat = front.call(path, {}, KEY)
    assert (repeat.status, repeat.json, repeat.execution_id) == (status, {"paid": True}, succeeded)
    assert front.call(path, {}, KEY | {"authorization": "bob"}).status == 422


def test_a_repeat_waits_for_the_retry_of_a_stopped_execution(shared_cluster, server, recording_upstream):
    gate = recording_upstream.hold("/charge")
    workflow_id = server.publish(chain(webhook("slow"), http_post("Pay", f"{recording_upstream.url}/charge"), MENDED))
    first = shared_cluster.background(server.call, "slow", {}, KEY)
    recording_upstream.wait_for("/charge")
    (original,) = shared_cluster.column("select id from onceward.executions where workflow_id = $1", workflow_id)
    server.api("POST", f"/executions/{original}/stop")
    assert first.result().status == 500
    server.execution(original)

    retried = shared_cluster.background(retry, server, original)
    recording_upstream.wait_for("/charge", 2)
    repeat = shared_cluster.background(server.call, "slow", {}, KEY)
    gate.set()
    assert (repeat.result().json, repeat.result().execution_id) == ({"paid": True}, retried.result())


def test_an_answer_that_came_before_the_failure_stands(server):
    workflow_id = server.publish(chain(webhook("early", "responseNode"), RESPOND, BROKEN))
    first = server.call("early", {}, KEY)
    server.execution(first.execution_id)
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("early", "responseNode"), RESPOND, MENDED))
    retry(server, first.execution_id)
    repeat = server.call("early", {}, KEY)
    assert (repeat.status, repeat.body, repeat.execution_id) == (201, first.body, first.execution_id)


def test_a_repeat_to_a_resume_url_gets_the_answer_of_the_retry(server):
    link = edit_fields("Link", {"url": "={{ $execution.resumeUrl }}"})
    before = webhook("resumed"), link, wait_for_call(responseMode="lastNode")
    workflow_id = server.publish(chain(*before, BROKEN))
    started = server.call("resumed")
    url = started.json["url"][started.json["url"].index("/webhook-waiting/") :]
    assert server.request("POST", url, {}, KEY).status == 500
    server.api("PUT", f"/workflows/{workflow_id}", chain(*before, MENDED))
    retry(server, started.execution_id)
    assert server.request("POST", url, {}, KEY).json == {"paid": True}


def test_a_call_that_lacked_a_respond_node_can_be_retried_once_there_is_one(server):
    workflow_id = server.publish(chain(webhook("lacking", "responseNode"), MENDED))
    first = server.call("lacking", {}, KEY)
    assert (first.status, server.execution(first.execution_id)["status"]) == (500, "error")
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("lacking", "responseNode"), MENDED, RESPOND))
    succeeded = retry(server, first.execution_id)
    repeat = server.call("lacking", {}, KEY)
    assert (repeat.status, repeat.json, repeat.execution_id) == (201, {"paid": True}, succeeded)
