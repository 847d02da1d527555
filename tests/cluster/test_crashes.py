"""A server is killed, and whoever comes next gives the result that it would have given."""

import json

from tests.support.cluster import last_output
from tests.support.crashes import copy_of_first_events, crash_before_commit, trace
from tests.support.workflows import chain, edit_fields, http_post, wait, webhook


def order(upstream, body="={{ { before: $json.path ?? null } }}"):
    calls = [http_post(name.title(), f"{upstream.url}/{name}", body) for name in ("reserve", "charge", "ship")]
    return chain(webhook(), *calls[:2], wait("Wait", 0), calls[2], edit_fields("Sum up", {"last": "={{ $json.path }}"}))


def test_a_log_that_stops_after_any_single_event_goes_on_to_the_same_result(cluster, recording_upstream):
    server = cluster.start()
    server.publish(order(recording_upstream))
    original = server.call().execution_id
    expected, calls, types = (
        trace(server.execution(original)),
        recording_upstream.calls[:],
        cluster.event_types(original),
    )
    assert (len(calls), len(types)) == (3, 15)

    for count in range(1, len(types)):
        recording_upstream.calls.clear()
        assert trace(server.execution(copy_of_first_events(cluster, original, count))) == expected
        assert recording_upstream.calls == calls[types[:count].count("call.finished") :]


def test_kill_9_before_every_commit_gives_the_uninterrupted_result(cluster, recording_upstream):
    def call(number):  # with a key it gets no head start, whose length would decide what the first commit holds
        return server.call(headers={"idempotency-key": f"order-{number}"})

    server = cluster.start()
    server.publish(order(recording_upstream))
    expected = trace(server.execution(call(0).execution_id))
    commits = cluster.column("select max(seq) from onceward.events where epoch > 0 group by txn::text order by 1")
    assert len(commits) >= 5

    for seq in commits[:-1]:
        recording_upstream.calls.clear()
        with crash_before_commit(cluster, server, after_seq=seq):
            cluster.background(call, seq)
        (execution_id,) = cluster.column("select id from onceward.executions where status = 'running'")
        finished = cluster.event_types(execution_id).count("call.finished")
        made_before = len(recording_upstream.calls)
        server = cluster.start()
        assert trace(server.execution(execution_id)) == expected
        assert recording_upstream.paths[made_before:] == ["/reserve", "/charge", "/ship"][finished:]
        assert len(set(recording_upstream.calls)) == 3


def test_kill_9_before_the_first_commit_leaves_no_execution_and_has_called_nobody(cluster, recording_upstream):
    server = cluster.start()
    server.publish(order(recording_upstream, "={{ $json.body }}"))
    with crash_before_commit(cluster, server, after_seq=0):
        cluster.background(server.call)
    assert (cluster.column("select id from onceward.executions"), recording_upstream.calls) == ([], [])


def test_a_call_in_flight_is_repeated_with_the_same_key_and_body_and_no_other_is(cluster, recording_upstream):
    server = cluster.start()
    server.publish(order(recording_upstream, "={{ { at: $now.toMillis(), dice: Math.random() } }}"))
    recording_upstream.hold("/charge")
    cluster.background(server.call)
    recording_upstream.wait_for("/charge")
    server.kill()
    cluster.expire_leases(server)

    (execution_id,) = cluster.column("select id from onceward.executions")
    assert last_output(cluster.start().execution(execution_id)) == [{"last": "/ship"}]
    reserve, charge, repeat, ship = recording_upstream.calls
    assert repeat == charge
    assert json.loads(charge.body).keys() == {"at", "dice"}
    assert len({reserve.key, charge.key, ship.key} - {None}) == 3
    assert cluster.event_types(execution_id).count("call.repeated") == 1


def test_short_and_long_waits_outlive_a_restart_and_end_once(cluster, recording_upstream):
    server = cluster.start()
    for path, seconds in [("short", 60), ("long", 3 * 86400)]:
        after = http_post("After", f"{recording_upstream.url}/{path}")
        server.publish(chain(webhook(path, "onReceived"), wait("Wait", seconds), after))
    short, long = server.call("short").execution_id, server.call("long").execution_id
    assert server.execution(long, until=["waiting"])["waitTill"]
    cluster.wait_for_event(short, "wait.started")
    server.kill()
    cluster.expire_leases(server)

    server = cluster.start()
    cluster.advance_clock(61)
    assert server.execution(short)["status"] == "success"
    assert recording_upstream.paths == ["/short"]
    cluster.advance_clock(3 * 86400)
    assert server.execution(long)["status"] == "success"
    assert recording_upstream.paths == ["/short", "/long"]
