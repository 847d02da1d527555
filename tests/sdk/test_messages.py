"""`ctx.receive` and `ctx.send`, and their races."""

import pytest

from tests.support.waiting import eventually


@pytest.fixture(scope="module", autouse=True)
def mail(server, shared_workers):
    shared_workers.start("mail", server)


def is_kept(cluster, message_id):
    return cluster.column("select id from onceward.messages where id = $1", int(message_id)) != []


def test_a_message_may_come_before_or_after_the_wait_and_they_are_taken_in_order(server, shared_cluster):
    for data in (1, None, [3]):
        server.send("parcel", 7, data)
    execution_id = server.begin("collect", {"key": "7", "count": 4})
    server.execution(execution_id, until=["waiting"])
    server.send("parcel", "other", "not this")
    server.send("parcel", "7", {"n": 4})
    assert server.result(execution_id)["result"] == [1, None, [3], {"n": 4}]


def test_each_message_is_taken_once_by_many_receivers(server, shared_cluster):
    early = [server.begin("collect", {"key": "crowd", "count": 2}) for _ in range(6)]
    for each in early:
        shared_cluster.wait_for_waiters(each)
    for sent in [shared_cluster.background(server.send, "parcel", "crowd", n) for n in range(20)]:
        sent.result()
    late = [server.begin("collect", {"key": "crowd", "count": 2}) for _ in range(4)]
    assert sorted(n for each in early + late for n in server.result(each)["result"]) == list(range(20))


def test_receives_side_by_side_each_take_their_own(server, shared_cluster):
    execution_id = server.begin("collect_at_once", ["a", 1.0, "a"])
    shared_cluster.wait_for_waiters(execution_id, 3)
    for key, data in (("a", "first"), ("a", "second"), (1, "one")):
        server.send("parcel", key, data)
    first, one, second = server.result(execution_id)["result"]
    assert (one, {first, second}) == ("one", {"first", "second"})


@pytest.mark.parametrize("is_early", [True, False])
def test_the_loser_of_a_race_takes_nothing(server, shared_cluster, is_early):
    key = f"race {is_early}"
    if not is_early:
        shared_cluster.wait_for_waiters(execution_id := server.begin("either", key), 2)
    _, loser = server.send("no", key, "sent first"), server.send("yes", key, "sent second")
    if is_early:
        execution_id = server.begin("either", key)
    eventually(lambda: "step.withdrawn" in shared_cluster.event_types(execution_id))
    server.send("end", key)
    assert (server.result(execution_id)["result"], is_kept(shared_cluster, loser)) == (["no", "sent first"], True)


def test_a_message_that_races_a_timeout_is_either_received_or_kept(server, shared_cluster):
    def race(number):
        execution_id = server.begin("hurry", {"key": f"hurry {number}", "seconds": number / 100})
        message_id = server.send("parcel", f"hurry {number}", "in time")
        return server.result(execution_id)["result"], message_id

    outcomes = [each.result() for each in [shared_cluster.background(race, number) for number in range(12)]]
    assert {(result, is_kept(shared_cluster, each)) for result, each in outcomes} <= {
        ("in time", False),
        ("too late", True),
    }


def test_no_time_to_wait_still_takes_what_is_there(server):
    terms = {"key": "peek", "seconds": 0}
    assert server.result(server.begin("hurry", terms))["result"] == "too late"
    server.send("parcel", "peek", "there")
    assert server.result(server.begin("hurry", terms))["result"] == "there"


def test_an_execution_that_ends_leaves_no_waiter(server, shared_cluster):
    returning, canceled = (server.begin("abandon", key) for key in ("returns", "is cancelled"))
    for each in (returning, canceled):
        shared_cluster.wait_for_waiters(each, 2)
    server.send("end", "returns")
    server.api("POST", f"/executions/{canceled}/stop")
    assert [server.result(each)["status"] for each in (returning, canceled)] == ["success", "canceled"]
    for each in (returning, canceled):
        shared_cluster.wait_for_waiters(each, 0)


def test_a_function_sends_once_though_it_is_replayed(server):
    assert server.result(server.begin("post", {"key": 9.0}))["result"] == "sent"
    taken = [server.result(server.begin("hurry", {"key": 9, "seconds": 0}))["result"] for _ in range(2)]
    assert taken == ["x", "too late"]
    assert "the limit is" in server.result(server.begin("post", {"key": 9, "size": 2**20}))["result"]
