from tests.support.cluster import last_output
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    graph,
    http_post,
    loop,
    node,
    split_out,
    webhook,
)


def retry(server, execution_id, **body):
    return server.api("POST", f"/executions/{execution_id}/retry", body)


def test_a_retry_makes_none_of_the_calls_that_it_or_its_children_have_finished(server, recording_upstream):
    child = server.publish(chain(called(), http_post("Charge", f"{recording_upstream.url}/charge"), fail()))
    server.publish(
        chain(webhook("keys"), http_post("Reserve", f"{recording_upstream.url}/reserve"), call_workflow(child))
    )
    original = server.call("keys").execution_id
    again = retry(server, original).json
    assert (again["status"], again["retryOf"]) == ("error", original)
    retry(server, again["id"])
    server.call("keys")
    assert recording_upstream.paths == ["/reserve", "/charge", "/reserve", "/charge"]
    assert len({call.key for call in recording_upstream.calls}) == 4


def test_on_the_current_version_it_goes_on_inside_a_loop_and_runs_no_finished_node(server, recording_upstream):
    def version(*extra, kind):
        cast = node(
            "Cast",
            "set",
            {"assignments": {"assignments": [{"name": "n", "value": "={{ $json.got.n }}", "type": kind}]}},
        )
        charge = http_post("Charge", recording_upstream.url, "={{ $json }}")
        return loop(webhook("loop"), *extra, split_out("Rows", "body.rows"), body=[charge, cast])

    workflow_id = server.publish(version(kind="number"))
    original = server.call("loop", {"rows": [{"n": 1}, {"n": "x"}, {"n": 3}]}).execution_id
    server.api("PUT", f"/workflows/{workflow_id}", version(node("Added", "noOp"), kind="string"))
    assert retry(server, original).json["status"] == "error"
    assert last_output(retry(server, original, loadWorkflow=True).json) == [{"n": 1}, {"n": "x"}, {"n": "3"}]
    assert len(recording_upstream.calls) == 3


def test_branches_that_were_pending_or_held_for_a_merge_still_run(server):
    def version(middle):
        nodes = [
            webhook("merge"),
            edit_fields("A", {"at": "A"}),
            middle | {"position": [0, 1]},
            node("Merge", "merge", version=3),
        ]
        nodes.append(edit_fields("Later", {"count": "={{ $('Merge').all().length }}"}, at=(0, 2)))
        edges = [("Webhook", "A"), ("Webhook", "Fail"), ("Webhook", "Later"), ("A", "Merge"), ("Fail", "Merge", 0, 1)]
        return graph(nodes, edges)

    workflow_id = server.publish(version(fail()))
    original = server.call("merge").execution_id
    server.api("PUT", f"/workflows/{workflow_id}", version(node("Fail", "noOp")))
    assert last_output(retry(server, original, loadWorkflow=True).json) == [{"count": "2"}]


def test_a_retry_is_refused_with_its_reason(server):
    workflow_id = server.publish(chain(webhook("gone"), fail()))
    original = server.call("gone").execution_id
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("gone")))
    refused = retry(server, original, loadWorkflow=True)
    assert (refused.status, '"Fail"' in refused.json["message"]) == (409, True)
    assert retry(server, original, loadWorkflow="yes").status == 400
    assert retry(server, 10**12).status == 404


def test_it_needs_no_published_version(server):
    workflow_id = server.publish(chain(webhook("off"), fail()))
    original = server.call("off").execution_id
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert retry(server, original).json["mode"] == "retry"


def test_a_last_node_that_was_set_to_go_on_is_retried(server):
    workflow_id = server.publish(chain(webhook("last"), fail(onError="continueRegularOutput")))
    original = server.call("last").execution_id
    assert retry(server, original).json["status"] == "error"
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("last"), edit_fields("Fail", {"mended": True})))
    mended = retry(server, original, loadWorkflow=True).json
    assert last_output(mended) == [{"mended": True}]


def test_an_original_names_the_first_of_its_retries_that_succeeded(server):
    def named():
        paths = f"/executions/{original}", f"/executions/{original}?includeData=true"
        listed = server.api("GET", f"/executions?workflowId={workflow_id}&mode=webhook").json["data"]
        return [each["retrySuccessId"] for each in (*listed, *(server.api("GET", path).json for path in paths))]

    workflow_id = server.publish(chain(webhook("mended"), fail()))
    original = server.call("mended").execution_id
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("mended"), node("Fail", "noOp")))
    assert retry(server, original).json["status"] == "error"
    assert named() == [None] * 3
    first, _ = (retry(server, original, loadWorkflow=True).json["id"] for _ in range(2))
    assert named() == [first] * 3
