import json

import pytest

from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, graph, http_post, node, wait, webhook


def holding(path, **onceward):
    """Its executions wait an hour, so each keeps its permit until it is stopped."""
    return chain(webhook(path, "onReceived"), wait("Hold", 3600), onceward=onceward)


def statuses(server, ids):
    return [server.api("GET", f"/executions/{each}").json["status"] for each in ids]


def settle(cluster, server, ids, expected):
    def settled():
        quiet = not cluster.column("select 1 from onceward.nudged_gates('', 1)")
        return quiet and statuses(server, ids) == expected.split()

    eventually(settled)


def stop(server, execution_id):
    server.api("POST", f"/executions/{execution_id}/stop")
    server.execution(execution_id, until=["canceled"])


def test_a_limit_holds_calls_back_until_a_permit_is_free_or_the_limit_is_raised(shared_cluster, server):
    workflow_id = server.publish(holding("limit", concurrency=1))
    ids = [server.call("limit").execution_id for _ in range(5)]
    settle(shared_cluster, server, ids, "waiting new new new new")
    stop(server, ids[1])
    assert not {"task.admitted", "wait.started", "node.finished"} & set(shared_cluster.event_types(ids[1]))
    stop(server, ids[0])
    settle(shared_cluster, server, ids, "canceled canceled waiting new new")
    server.api("PUT", f"/workflows/{workflow_id}", holding("limit", concurrency=2))
    settle(shared_cluster, server, ids, "canceled canceled waiting waiting new")


@pytest.mark.parametrize(
    ("path", "key"), [("plain", "={{ $json.body.customer }}"), ("typed", " {{ [$json.body.customer].pop() }} ")]
)
def test_keys_come_from_the_item(shared_cluster, server, path, key):
    server.publish(holding(path, concurrency={"limit": 1, "key": key}))
    customers = [42, "42", "a\0\ud800", "a\0\ud800", "x" * 100_000, "x" * 100_001, None, ""]
    ids = [server.call(path, {"customer": customer}).execution_id for customer in customers]
    settle(shared_cluster, server, ids, "waiting new waiting new waiting waiting waiting new")


def test_executions_whose_key_fails_share_one_limit_and_all_run(shared_cluster, server):
    server.publish(holding("broken", concurrency={"limit": 1, "key": "={{ $('Nowhere').item.json.id }}"}))
    ids = [server.call("broken").execution_id for _ in range(2)]
    settle(shared_cluster, server, ids, "waiting new")
    stop(server, ids[0])
    settle(shared_cluster, server, ids, "canceled waiting")
    note = "select data from onceward.events where stream = $1 and type = 'task.blocked'"
    assert "Nowhere" in json.loads(*shared_cluster.column(note, f"execution:{ids[0]}"))["key_error"]


def test_a_paused_workflow_accepts_calls_and_answers_them_once_resumed(shared_cluster, server):
    workflow_id = server.publish(chain(webhook("pause"), edit_fields("Answer", {"ok": True})))
    unlimited = shared_cluster.event_types(server.call("pause").execution_id)
    assert not any(each.startswith("task.") for each in unlimited)
    for _ in range(2):
        assert server.api("POST", f"/workflows/{workflow_id}/pause").json["paused"] is True
    reply = shared_cluster.background(server.call, "pause")
    blocked = "select 1 from onceward.tasks where subject = $1 and state = 'blocked'"
    eventually(lambda: shared_cluster.column(blocked, workflow_id))
    assert server.api("POST", f"/workflows/{workflow_id}/resume").json["paused"] is False
    assert reply.result().json == {"ok": True}
    assert shared_cluster.event_types(server.call("pause").execution_id) == unlimited
    notes = shared_cluster.column(
        "select type from onceward.events where stream = $1 order by seq", f"workflow:{workflow_id}"
    )
    assert notes[2:] == ["workflow.paused", "workflow.resumed"]
    assert server.api("POST", "/workflows/nowhere/pause").status == 404


def test_a_retry_of_an_old_version_obeys_the_limit_that_is_published_now(shared_cluster, server):
    workflow_id = server.publish(
        chain(webhook("retry", "onReceived"), node("Fail", "stopAndError", {"errorMessage": "no"}))
    )
    failed = server.execution(server.call("retry", {"id": 7}).execution_id)["id"]
    limited = holding("retry", concurrency={"limit": 1, "key": "={{ $json.body.id }}"})
    server.api("PUT", f"/workflows/{workflow_id}", limited)
    holder = server.execution(server.call("retry", {"id": 7}).execution_id, until=["waiting"])["id"]
    reply = shared_cluster.background(server.api, "POST", f"/executions/{failed}/retry")
    retries = "select id from onceward.executions where workflow_id = $1 and mode = 'retry'"
    (retry,) = eventually(lambda: shared_cluster.column(retries, workflow_id))
    settle(shared_cluster, server, [holder, retry], "waiting new")
    stop(server, holder)
    assert reply.result().json["status"] == "error"


def test_rate_and_priority_come_from_the_settings(shared_cluster, server):
    document = chain(webhook("rate", "onReceived"), onceward={"rateLimit": {"limit": 2, "seconds": 0.2}, "priority": 3})
    workflow_id = server.publish(document)
    ids = [server.call("rate").execution_id for _ in range(6)]
    assert [server.execution(each)["status"] for each in ids] == ["success"] * 6
    events = "select at, facts from onceward.events where subject = $1 and type = $2 order by at"
    starts = [row["at"] for row in shared_cluster.rows(events, workflow_id, "task.claimed")]
    assert min((starts[place + 2] - starts[place]).total_seconds() for place in range(4)) >= 0.2
    priorities = [row["facts"] for row in shared_cluster.rows(events, workflow_id, "task.prioritized")]
    assert priorities == ['{"priority": 3}'] * 6


@pytest.mark.parametrize(
    ("onceward", "message"),
    [
        ({"concurrency": 0}, "concurrency.limit: Input should be greater than or equal to 1"),
        ({"concurrency": True}, "concurrency.limit: Input should be a number"),
        ({"concurrency": 1.5}, "concurrency.limit: Input should be a valid integer"),
        ({"concurrency": {"key": "={{ 1 }}"}}, "concurrency.limit: Field required"),
        ({"concurrency": {"limit": 1, "key": "customer"}}, "concurrency.key: Input should be an expression"),
        ({"concurrency": {"limit": 1, "by": "x"}}, "concurrency.by: Extra inputs"),
        ({"rateLimit": {"limit": 10**12}}, "rateLimit.limit: Input should be less than or equal to 10000"),
        ({"rateLimit": {"limit": 1, "seconds": 0}}, "rateLimit.seconds: Input should be greater than 0"),
        ({"rateLimit": 5}, "rateLimit: Input should be an object such as"),
        ({"priority": 11}, "priority: Input should be less than or equal to 10"),
        ({"overlap": "forbid"}, "overlap: Input should be 'allow', 'skip', 'queue' or 'replace'"),
    ],
)
def test_bad_settings_are_refused_with_the_field_and_the_cause(server, onceward, message):
    refused = server.api("POST", "/workflows", holding("bad", **onceward))
    assert refused.status == 400
    assert f"settings: onceward.{message}" in refused.json["message"]


@pytest.mark.parametrize("key", ["={{ $json.body. }}", "={{ $json.region }}/{{ ($json.id }}"])
def test_a_key_with_a_syntax_error_is_refused_at_publishing(server, key):
    workflow_id = server.create(holding("typo", concurrency={"limit": 1, "key": key}))
    refused = server.api("POST", f"/workflows/{workflow_id}/publish")
    assert refused.status == 400
    assert "settings: onceward.concurrency.key: invalid expression" in refused.json["message"]


def test_a_workflow_that_calls_itself_shares_its_permit_and_others_still_wait(shared_cluster, server):
    nodes = [webhook("recursive", "onReceived"), call_workflow("={{ $workflow.id }}"), called(), wait("Hold", 3600)]
    server.publish(graph(nodes, [("Webhook", "Child"), ("Start", "Hold")], onceward={"concurrency": 1}))
    parent, other = (server.call("recursive").execution_id for _ in range(2))
    inherited = "select stream from onceward.events where type = 'task.inherited' and facts ->> 'from' = $1"
    (child,) = eventually(lambda: shared_cluster.column(inherited, f"execution:{parent}"))
    settle(shared_cluster, server, [parent, child.removeprefix("execution:"), other], "waiting waiting new")
    stop(server, parent)
    settle(shared_cluster, server, [parent, other], "canceled waiting")


def test_overlap_of_schedule_triggers(shared_cluster, server):
    rule = {"interval": [{"field": "seconds", "secondsInterval": 1}]}
    nodes = node("Tick", "scheduleTrigger", {"rule": rule}), wait("Hold", 3600)
    skip, queue, replace = ids = [
        server.publish(chain(*nodes, onceward={"overlap": policy})) for policy in ("skip", "queue", "replace")
    ]

    def oldest(workflow_id):
        query = "select status from onceward.executions where workflow_id = $1 order by created_at limit 2"
        return shared_cluster.column(query, workflow_id)

    skipped = "select facts ->> 'earlier' from onceward.events where subject = $1 and facts ->> 'reason' = 'overlap'"
    assert eventually(lambda: shared_cluster.column(skipped, skip))[0].startswith("execution:")
    eventually(lambda: oldest(skip) == ["waiting"])
    eventually(lambda: oldest(queue) == ["waiting", "new"])
    eventually(lambda: oldest(replace) in (["canceled", "waiting"], ["canceled", "canceled"]))
    for workflow_id in ids:
        server.api("POST", f"/workflows/{workflow_id}/unpublish")


def test_a_permit_outlives_the_instance_that_held_it(cluster, recording_upstream):
    first = cluster.start()
    call = http_post("Call", f"={recording_upstream.url}/{{{{ $json.body.name }}}}")
    first.publish(chain(webhook(mode="onReceived"), call, onceward={"concurrency": 1}))
    recording_upstream.hold("/a")
    ids = [first.call(body={"name": name}).execution_id for name in "abc"]
    recording_upstream.wait_for("/a")
    first.kill()
    second = cluster.start()
    settle(cluster, second, ids, "running new new")
    cluster.expire_leases(first)
    settle(cluster, second, ids, "success success success")
    assert recording_upstream.paths == ["/a", "/a", "/b", "/c"]
