"""Instances finish each other's work."""

from tests.support.cluster import last_output
from tests.support.crashes import held_commit
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, fail, http_post, node, wait, webhook


def two_calls(upstream, mode="onReceived"):
    calls = [http_post(name, f"{upstream.url}/{name}") for name in ("first", "second")]
    return chain(webhook(mode=mode), *calls, edit_fields("Done", {"done": True}))


def test_a_killed_instances_work_moves_when_its_lease_runs_out(cluster, recording_upstream):
    doomed, survivor = cluster.start(lease_seconds=3), cluster.start()
    survivor.publish(two_calls(recording_upstream))
    recording_upstream.hold("/second")
    execution_id = doomed.call().execution_id
    recording_upstream.wait_for("/second")
    doomed.kill()

    assert last_output(survivor.execution(execution_id)) == [{"done": True}]
    assert recording_upstream.paths == ["/first", "/second", "/second"]
    assert cluster.column("select instance from onceward.events where type = 'execution.finished'") == [survivor.name]


def test_a_frozen_instance_writes_and_sends_nothing_when_it_wakes_and_its_caller_is_answered(
    cluster, recording_upstream
):
    frozen, other = cluster.start(), cluster.start()
    other.publish(two_calls(recording_upstream, "lastNode"))
    gate = recording_upstream.hold("/first")
    caller = cluster.background(frozen.call)
    recording_upstream.wait_for("/first")
    frozen.freeze()
    gate.set()
    cluster.expire_leases(frozen)
    (execution_id,) = cluster.column("select id from onceward.executions")
    other.execution(execution_id)
    history = cluster.event_types(execution_id)

    frozen.thaw()
    assert caller.result().json == {"done": True}
    eventually(lambda: frozen.logged("a task was taken away"))
    assert cluster.event_types(execution_id) == history
    assert recording_upstream.paths == ["/first", "/first", "/second"]


def test_an_instance_that_froze_between_storing_a_request_and_sending_it_never_sends_it(cluster, recording_upstream):
    frozen = cluster.start(lease_seconds=2)
    frozen.publish(two_calls(recording_upstream))
    with held_commit(cluster, after_seq=0, only="call.started") as until_held:
        execution_id = frozen.call().execution_id
        until_held()
        frozen.freeze()
    assert cluster.start().execution(execution_id)["status"] == "success"
    assert "call.repeated" in cluster.event_types(execution_id)

    frozen.thaw()
    eventually(lambda: frozen.logged("a task was taken away"))
    assert frozen.stop() == 0
    assert recording_upstream.paths == ["/first", "/second"]


def test_a_restart_leaves_finished_executions_alone_and_a_waiting_child_answers_its_parent(cluster):
    server = cluster.start()
    child = server.publish(chain(called(), wait("Wait", 3600), edit_fields("Last", {"rested": True})))
    server.publish(chain(webhook("parent", "onReceived"), call_workflow(child)))
    server.publish(chain(webhook("good"), edit_fields("Reply", {"ok": True})))
    server.publish(chain(webhook("bad"), fail()))
    parent = server.call("parent").execution_id
    server.execution(parent, until=["waiting"])
    finished = [server.call(path).execution_id for path in ("good", "bad")]
    server.kill()
    histories = [cluster.event_types(each) for each in finished]

    cluster.advance_clock(3601)
    server = cluster.start()
    assert last_output(server.execution(parent)) == [{"rested": True}]
    assert [server.execution(each)["status"] for each in finished] == ["success", "error"]
    assert [cluster.event_types(each) for each in finished] == histories


def test_a_webhook_instance_answers_for_a_worker_even_one_that_dies(cluster, recording_upstream):
    front, worker = cluster.start("--role", "webhook"), cluster.start("--role", "worker")
    front.publish(two_calls(recording_upstream, "lastNode"))
    assert (worker.call().status, worker.api("GET", "/workflows").status) == (404, 404)
    assert worker.request("GET", "/healthz/readiness").status == 200
    recording_upstream.hold("/second")
    caller = cluster.background(front.call)
    recording_upstream.wait_for("/second")
    worker.kill()
    cluster.expire_leases(worker)

    cluster.start("--role", "worker")
    assert caller.result().json == {"done": True}
    assert front.name not in cluster.column("select instance from onceward.events where type = 'task.claimed'")


def test_publishing_and_unpublishing_reach_every_instance_at_once(cluster):
    a, b = cluster.start(), cluster.start()
    assert b.call().status == 404
    workflow_id = a.publish(chain(webhook(), edit_fields("Reply", {"version": 1})))
    assert b.call().json == {"version": 1}
    a.api("PUT", f"/workflows/{workflow_id}", chain(webhook(), edit_fields("Reply", {"version": 2})))
    assert b.call().json == {"version": 2}
    a.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert b.call().status == 404
    assert cluster.column("select count(*) from onceward.executions") == [2]


def test_each_instant_of_a_schedule_starts_one_execution_across_instances(cluster):
    a, _ = cluster.start(), cluster.start()
    rule = {"rule": {"interval": [{"field": "cronExpression", "expression": "* * * * * *"}]}}
    a.publish(
        chain(node("Every second", "scheduleTrigger", rule), edit_fields("Note", {"due": "={{ $json.timestamp }}"}))
    )
    eventually(lambda: len(a.api("GET", "/executions?status=success").json["data"]) >= 3)
    found = a.api("GET", "/executions?status=success&includeData=true").json["data"]
    instants = [last_output(execution)[0]["due"] for execution in found]
    assert len(set(instants)) == len(instants)
    assert {execution["mode"] for execution in found} == {"trigger"}
    on_time = "select at >= (facts ->> 'instant')::timestamptz from onceward.events where type = 'run.started'"
    assert all(cluster.column(on_time))


def test_runs_that_share_an_instant_are_written_ahead_and_none_starts_early_or_twice(cluster):
    a, _ = cluster.start(), cluster.start()
    target = {"workflowId": a.publish(chain(called(), node("Nothing", "noOp")))}
    every_second = {"kind": "cron", "expression": "* * * * * *", "timezone": "UTC"}
    crowd = [{"name": f"crowd-{n}", "schedule": every_second, "target": target} for n in range(30)]
    assert a.api("POST", "/schedules/batch", {"schedules": crowd}).status < 300
    finished_runs = """
        select run.schedule_id, instant, run.at = instant as written_ahead, ended.at < instant as early
        from onceward.events run, cast(run.facts ->> 'instant' as timestamptz) instant, onceward.events ended
        where run.type = 'run.started' and ended.stream = run.facts ->> 'started' and ended.type = 'execution.finished'
    """
    eventually(lambda: sum(run["written_ahead"] for run in cluster.rows(finished_runs)) >= len(crowd))
    runs = cluster.rows(finished_runs)
    assert len({(run["schedule_id"], run["instant"]) for run in runs}) == len(runs)
    assert not any(run["early"] for run in runs)


def test_a_stop_reaches_a_call_in_flight_on_another_instance(cluster, recording_upstream):
    running, other = cluster.start(), cluster.start("--role", "webhook")
    other.publish(two_calls(recording_upstream))
    recording_upstream.hold("/first")
    execution_id = running.call().execution_id
    recording_upstream.wait_for("/first")
    other.api("POST", f"/executions/{execution_id}/stop")
    assert other.execution(execution_id)["status"] == "canceled"
    assert recording_upstream.paths == ["/first"]


def test_sigterm_lets_a_call_in_flight_finish_and_hands_the_rest_over(cluster, recording_upstream):
    leaving = cluster.start(shutdown_seconds=60)
    leaving.publish(two_calls(recording_upstream))
    leaving.publish(chain(webhook("nap", "onReceived"), wait("Wait", 60)))
    gate = recording_upstream.hold("/first")
    calling, napping = leaving.call().execution_id, leaving.call("nap").execution_id
    recording_upstream.wait_for("/first")
    leaving.process.terminate()
    cluster.wait_for_event(napping, "task.released")
    gate.set()
    assert leaving.process.wait() == 0
    assert recording_upstream.paths == ["/first"]

    assert cluster.start().execution(calling)["status"] == "success"
    assert recording_upstream.paths == ["/first", "/second"]


def test_sigterm_still_answers_a_waiting_caller(cluster, recording_upstream):
    leaving = cluster.start(shutdown_seconds=120)
    leaving.publish(two_calls(recording_upstream, "lastNode"))
    gate = recording_upstream.hold("/first")
    caller = cluster.background(leaving.call)
    recording_upstream.wait_for("/first")
    leaving.process.terminate()
    eventually(lambda: leaving.logged("stopping"))
    gate.set()
    assert caller.result().json == {"done": True}
    assert leaving.process.wait() == 0


def test_sigterm_fails_readiness_and_serves_on_until_the_drain_is_over(cluster, recording_upstream):
    leaving = cluster.start(drain_seconds=600)
    leaving.publish(two_calls(recording_upstream, "lastNode"))
    leaving.process.terminate()
    eventually(lambda: leaving.request("GET", "/healthz/readiness").status == 503)
    assert leaving.request("GET", "/healthz").status == 200
    assert leaving.call().json == {"done": True}
    assert leaving.stop() == 0  # a second signal ends the drain


def test_a_stopping_worker_fails_readiness_and_shows_its_metrics_until_its_last_call_ends(cluster, recording_upstream):
    front, leaving = cluster.start("--role", "webhook"), cluster.start("--role", "worker", shutdown_seconds=120)
    front.publish(two_calls(recording_upstream))
    gate = recording_upstream.hold("/first")
    front.call()
    recording_upstream.wait_for("/first")
    leaving.process.terminate()
    eventually(lambda: leaving.logged("stopping"))
    assert front.stop() == 0  # which takes as long as the worker's listener would to close
    assert [leaving.request("GET", path).status for path in ("/healthz/readiness", "/metrics")] == [503, 200]
    gate.set()
    assert leaving.process.wait() == 0
