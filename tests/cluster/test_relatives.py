"""Sub-workflows and error workflows start once, and their parents hear of their end, whatever crashes."""

from scheduler.worker.reaper import DEAD_AFTER
from tests.support.cluster import last_output
from tests.support.crashes import add_fruitless_claims, crash_before_commit
from tests.support.waiting import eventually
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    http_post,
    node,
    split_out,
    wait,
    webhook,
)

ROWS = {"rows": [{"n": 1}, {"n": 2}]}


def ids_of(cluster, workflow_id):
    return cluster.column("select id from onceward.executions where workflow_id = $1 order by id", workflow_id)


def handler(server):
    report = {"message": "={{ $json.execution.error.message }}", "id": "={{ $json.execution.id }}"}
    return server.publish(chain(node("On Error", "errorTrigger"), edit_fields("Report", report)))


def test_kill_9_at_a_childs_creation_or_its_end_runs_each_child_once(cluster, recording_upstream):
    server = cluster.start()
    child = server.publish(chain(called(), http_post("Charge", recording_upstream.url, "={{ $json }}")))
    parent = server.publish(chain(webhook(), split_out("Rows", "body.rows"), call_workflow(child, "each")))

    # The parent's third event starts the first child, and its fourth is that child's result.
    for after_seq, doomed in [(2, "child.started"), (3, "child.finished"), (4, "child.started")]:
        recording_upstream.calls.clear()
        before = len(ids_of(cluster, child))
        with crash_before_commit(cluster, server, after_seq, only=doomed):
            cluster.background(server.call, "in", ROWS)
        server = cluster.start()
        execution = server.execution(ids_of(cluster, parent)[-1])
        assert [each["got"] for each in last_output(execution)] == ROWS["rows"]
        assert len(ids_of(cluster, child)) - before == 2
        assert len(set(recording_upstream.calls)) == 2


def test_kill_9_at_a_failure_starts_the_error_workflow_once(cluster):
    server = cluster.start()
    on_error = handler(server)
    failing = server.publish(chain(webhook(), fail(), errorWorkflow=on_error))
    with crash_before_commit(cluster, server, 1, only="execution.finished"):
        cluster.background(server.call)
    assert ids_of(cluster, on_error) == []

    server = cluster.start()
    failed = server.execution(*ids_of(cluster, failing))
    assert last_output(server.execution(*ids_of(cluster, on_error))) == [
        {"message": "out of stock", "id": failed["id"]}
    ]


def test_a_dead_letter_fails_its_parent_and_starts_its_error_workflow(cluster, recording_upstream):
    server = cluster.start()
    on_error = handler(server)
    child = server.publish(chain(called(), http_post("Hang", f"{recording_upstream.url}/hang"), errorWorkflow=on_error))
    parent = server.publish(chain(webhook(mode="onReceived"), call_workflow(child)))
    recording_upstream.hold("/hang")
    server.call()
    recording_upstream.wait_for("/hang")
    server.kill()
    (child_id,) = ids_of(cluster, child)
    add_fruitless_claims(cluster, child_id, DEAD_AFTER - 1)
    cluster.expire_leases(server)

    server = cluster.start()
    failed = server.execution(*ids_of(cluster, parent))
    assert (failed["status"], server.execution(child_id)["status"]) == ("error", "crashed")
    assert "dead letter" in failed["data"]["resultData"]["error"]["message"]
    assert last_output(server.execution(*ids_of(cluster, on_error)))[0]["id"] == str(child_id)


def test_one_slot_is_enough_for_a_recursion_which_ends_at_the_depth_limit(cluster):
    server = cluster.start(worker_slots=1, max_depth=5)
    again = call_workflow("={{ $workflow.id }}", retryOnFail=True, onError="continueRegularOutput")
    child = server.publish(chain(called(), again))
    server.publish(chain(webhook(), call_workflow(child)))
    failed = server.execution(server.call().execution_id)
    assert "max_depth" in failed["data"]["resultData"]["error"]["message"]
    assert len(ids_of(cluster, child)) == 5


def test_a_child_runs_in_its_parents_process_and_names_it(shared_cluster, server):
    child = server.publish(chain(called()))
    server.publish(chain(webhook("near"), call_workflow(child)))
    parent = server.call("near").execution_id
    (first,) = shared_cluster.rows("select * from onceward.events where subject = $1 and epoch > 0 and seq = 1", child)
    assert first["task_state"] == "running"
    assert f'"parent": "execution:{parent}"' in first["facts"]


def test_a_stop_reaches_a_grandchild_with_a_call_in_flight_but_no_detached_child(
    shared_cluster, server, recording_upstream
):
    grandchild = server.publish(chain(called(), http_post("Hang", f"{recording_upstream.url}/hang")))
    child = server.publish(chain(called(), call_workflow(grandchild)))
    detached = server.publish(chain(called(), wait("Wait", 86400)))
    server.publish(
        chain(
            webhook("stop", "onReceived"), call_workflow(detached, waits=False) | {"name": "Fire"}, call_workflow(child)
        )
    )
    recording_upstream.hold("/hang")
    parent = server.call("stop").execution_id
    recording_upstream.wait_for("/hang")

    assert server.api("POST", f"/executions/{parent}/stop").json["status"] == "canceled"
    assert [server.execution(*ids_of(shared_cluster, each))["status"] for each in (child, grandchild)] == [
        "canceled"
    ] * 2
    (detached_id,) = ids_of(shared_cluster, detached)
    server.execution(detached_id, until=["waiting"])
    assert "execution.cancel_requested" not in shared_cluster.event_types(detached_id)


def test_stopping_a_waiting_child_fails_its_parent(shared_cluster, server):
    child = server.publish(chain(called(), wait("Wait", 86400)))
    server.publish(chain(webhook("parked", "onReceived"), call_workflow(child)))
    parent = server.call("parked").execution_id
    server.execution(parent, until=["waiting"])
    server.api("POST", f"/executions/{ids_of(shared_cluster, child)[0]}/stop")
    assert "was stopped" in server.execution(parent)["data"]["resultData"]["error"]["message"]


def test_error_workflows_that_name_each_other_run_once_each(shared_cluster, server):
    document = chain(node("On Error", "errorTrigger"), fail())
    first = server.publish(document)
    second = server.publish(document | {"settings": {"errorWorkflow": first}})
    assert server.api("PUT", f"/workflows/{first}", document | {"settings": {"errorWorkflow": second}}).status == 200
    server.publish(chain(webhook("circle"), fail(), errorWorkflow=first))
    server.call("circle")
    server.execution(*eventually(lambda: ids_of(shared_cluster, second)))
    assert [len(ids_of(shared_cluster, each)) for each in (first, second)] == [1, 1]
