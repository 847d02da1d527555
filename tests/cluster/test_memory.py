"""Executions whose data does not fit in a worker's budget of memory."""

import pytest

from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, fail, http_post, wait, webhook

BODY = {"text": "a-" * 100_000}
LENGTH = edit_fields("Length", {"length": "={{ $('Webhook').item.json.body.text.length }}"})


@pytest.fixture(scope="module")
def server(shared_cluster):
    return shared_cluster.start(worker_data_bytes=2**20, worker_slots=2)


def test_short_waits_leave_memory_when_it_is_short_and_their_callers_get_the_real_answer(server, shared_cluster):
    workflow_id = server.publish(chain(webhook("nap"), wait("Wait", 60), LENGTH))
    calls = [shared_cluster.background(server.call, "nap", BODY) for _ in range(8)]
    in_the_log = "select from onceward.tasks where state = 'waiting' and due_at > onceward.now()"
    waiting = "select from onceward.events where type = 'wait.started'"
    eventually(lambda: len(shared_cluster.rows(waiting)) == 8 and len(shared_cluster.rows(in_the_log)) >= 5)
    assert len(server.api("GET", f"/executions?status=running&workflowId={workflow_id}").json["data"]) == 8
    shared_cluster.advance_clock(60)
    assert [call.result().json for call in calls] == [{"length": "200000"}] * 8


def test_pauses_before_a_retry_leave_memory_too(server, shared_cluster):
    retrying = fail(retryOnFail=True, maxTries=2, waitBetweenTries=60_000)
    workflow_id = server.publish(chain(webhook("retry", "onReceived"), retrying))
    started = [server.call("retry", BODY).execution_id for _ in range(8)]
    in_the_log = "select from onceward.tasks where subject = $1 and state = 'waiting' and due_at > onceward.now()"
    eventually(lambda: len(shared_cluster.rows(in_the_log, workflow_id)) >= 5)
    for execution_id in started:
        server.api("POST", f"/executions/{execution_id}/stop")
        server.execution(execution_id)


def test_parents_that_fill_the_memory_and_the_slots_do_not_keep_their_children_out(
    server, shared_cluster, recording_upstream
):
    child_id = server.publish(chain(called(), http_post("Call", f"{recording_upstream.url}/child")))
    server.publish(chain(webhook("parent"), call_workflow(child_id), edit_fields("Done", {"done": True})))
    calls = [shared_cluster.background(server.call, "parent", BODY) for _ in range(12)]
    assert [call.result().json for call in calls] == [{"done": True}] * 12
