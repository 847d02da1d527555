import json
from datetime import timedelta

import pytest

from scheduler.retention import sweep
from tests.support.cluster import last_output
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, fail, http_post, loop, node, split_out, webhook


def retry_all(server, **body):
    answer = server.api("POST", "/executions/retry", body)
    assert answer.status == 200, answer.body
    return answer.json


def outcomes(answer):
    return [(each["id"], each["outcome"]) for each in answer["data"]]


def test_however_often_and_at_once_a_bulk_retry_is_asked_for_each_failure_runs_again_once(shared_cluster, server):
    workflow_id = server.publish(chain(webhook("bulk"), fail()))
    failed = [server.call("bulk").execution_id for _ in range(5)]
    assert outcomes(retry_all(server, workflowId=workflow_id, dryRun=True)) == [(each, "wouldRetry") for each in failed]

    first = retry_all(server, workflowId=workflow_id, limit=2)
    assert outcomes(first) == [(each, "retried") for each in failed[3:]]
    racing = [
        shared_cluster.background(retry_all, server, workflowId=workflow_id, cursor=first["nextCursor"])
        for _ in range(4)
    ]
    retried = [each for answer in racing for each, outcome in outcomes(answer.result()) if outcome == "retried"]
    assert sorted(retried) == sorted(failed[:3])

    listed = f"/executions?workflowId={workflow_id}&status=error"
    eventually(lambda: len(server.api("GET", listed).json["data"]) == 10)
    assert outcomes(retry_all(server, workflowId=workflow_id)) == [(each, "skipped") for each in failed]
    assert len(server.api("GET", f"/executions?workflowId={workflow_id}").json["data"]) == 10
    assert [outcome for _, outcome in outcomes(retry_all(server, workflowId=workflow_id, mode="retry"))] == [
        "retried"
    ] * 5


def test_again_takes_each_open_failure_at_its_newest_retry_and_show_lists_every_retry(shared_cluster, server):
    def retry(*flags):
        done = shared_cluster.command("retry", "--workflow", workflow_id, *flags)
        eventually(
            lambda: not server.api("GET", f"/executions?workflowId={workflow_id}&status=new,running").json["data"]
        )
        return done

    workflow_id = server.publish(chain(webhook("down"), http_post("Charge", f"{server.url}/webhook/bank")))
    original = server.call("down").execution_id
    (first,) = (each["retryId"] for each in json.loads(retry("--json").stdout))
    assert "--again" in retry().stderr
    assert outcomes(retry_all(server, workflowId=workflow_id, again=True, dryRun=True)) == [(first, "wouldRetry")]
    server.publish(chain(webhook("bank")))
    (second,) = (each["retryId"] for each in json.loads(retry("--again", "--json").stdout))
    assert outcomes(retry_all(server, workflowId=workflow_id, again=True)) == [(second, "skipped")]
    assert f"{first} (error), {second} (success)" in shared_cluster.command("show", original).stdout


def test_of_several_retries_of_one_failure_at_most_one_runs_again(server):
    def retry(**body):
        return server.api("POST", f"/executions/{original}/retry", body).json["id"]

    def planned():
        return outcomes(retry_all(server, workflowId=workflow_id, mode="retry", dryRun=True))

    workflow_id = server.publish(chain(webhook("several"), fail()))
    original = server.call("several").execution_id
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("several"), node("Fail", "noOp")))
    older, newer = retry(), retry()
    assert planned() == [(older, "skipped"), (newer, "wouldRetry")]
    retry(loadWorkflow=True)
    newest = retry()
    assert planned() == [(each, "skipped") for each in (older, newer, newest)]


def test_a_bulk_retry_leaves_a_sub_workflow_to_its_parent(server):
    child = server.publish(chain(called(), fail()))
    server.publish(chain(webhook("parent"), call_workflow(child)))
    server.call("parent")
    (verdict,) = retry_all(server, workflowId=child)["data"]
    assert (verdict["outcome"], "parent" in verdict["reason"]) == ("skipped", True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "say which"),
        ({"workflowId": " ", "since": "2030-01-01T00:00Z"}, "workflowId: is empty"),
        ({"workflowid": "a"}, "workflowid: is not a field"),
        ({"workflowId": "a", "status": "success"}, "status: only"),
        ({"label": [1]}, "label: must be text"),
    ],
)
def test_a_filter_that_would_match_more_than_was_meant_is_refused(server, body, cause):
    answer = server.api("POST", "/executions/retry", body)
    assert (answer.status, cause in answer.json["message"]) == (400, True)


def test_a_fork_runs_again_from_any_run_of_any_node_with_new_keys(server, recording_upstream):
    def fork(execution_id, **body):
        recording_upstream.calls.clear()
        forked = server.execution(server.api("POST", f"/executions/{execution_id}/fork", body).json["id"])
        assert (forked["status"], forked["retryOf"], len(last_output(forked))) == ("success", execution_id, 3)
        keys.extend(call.key for call in recording_upstream.calls)
        return forked["id"], recording_upstream.paths

    reserve = http_post("Reserve", f"{recording_upstream.url}/reserve", "={{ $json.body }}")
    charge = http_post("Charge", f"={recording_upstream.url}/{{{{ $json.n }}}}")
    server.publish(loop(webhook("fork"), reserve, split_out("Rows", "got.rows"), body=[charge]))
    original = server.call("fork", {"rows": [{"n": 1}, {"n": 2}, {"n": 3}]}).execution_id
    keys = [call.key for call in recording_upstream.calls]

    late, paths = fork(original, node="Charge", run=2)
    assert paths == ["/3"]
    assert fork(late, node="Charge", run=1)[1] == ["/2", "/3"]  # a run that it has only as a copy
    assert fork(original, node="Webhook")[1] == ["/reserve", "/1", "/2", "/3"]
    assert len(set(keys)) == len(keys)
    for body in ({"node": "Charge", "run": 3}, {"node": "Nothing"}):
        refused = server.api("POST", f"/executions/{original}/fork", body)
        assert (refused.status, '"Reserve"' in refused.json["message"]) == (409, True)


def test_retention_keeps_a_retry_that_succeeded_for_as_long_as_its_original(shared_cluster, server):
    workflow_id = server.publish(chain(webhook("kept"), fail()))
    original = server.call("kept").execution_id
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("kept"), node("Fail", "noOp")))
    (verdict,) = retry_all(server, workflowId=workflow_id, loadWorkflow=True)["data"]
    assert server.execution(verdict["retryId"])["status"] == "success"
    control = server.call("kept").execution_id

    def swept():
        shared_cluster.on_database(lambda database: sweep(database, "succeeded", timedelta()))
        return server.api("GET", f"/executions/{control}").status == 404

    shared_cluster.advance_clock(2 * 86400)  # past the day that every dedup key lives
    eventually(swept)
    assert outcomes(retry_all(server, workflowId=workflow_id)) == [(original, "skipped")]
