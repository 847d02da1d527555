"""Functions on one real server and one real worker."""

import pytest

from tests.support.cluster import last_output
from tests.support.console import logged_in
from tests.support.waiting import eventually
from tests.support.workflows import chain, node


@pytest.fixture(scope="module")
def shop(server, shared_workers):
    key = server.api("POST", "/keys", {"name": "shop", "role": "worker"}).json["key"]
    shared_workers.start("shop", server, ONCEWARD_API_KEY=key)
    return shared_workers


def error_of(server, reply):
    return server.execution(reply.execution_id)["data"]["resultData"]["error"]


def retried(server, execution_id, **options):
    reply = server.api("POST", f"/executions/{execution_id}/retry", options)
    assert reply.status == 200, reply.body
    return server.execution(reply.json["id"])


def test_input_and_results_go_through_their_annotations(server, shop):
    reply = server.call("bill", {"id": "o1", "amount": "19.90"})
    assert reply.json == {"order": "o1", "amount": "19.90", "at": "2030-01-02T00:00:00Z"}
    assert server.execution(reply.execution_id)["customData"] == {"order": "o1"}


def test_a_bad_input_is_refused_with_its_fields_name(server, shop):
    reply = server.call("bill", {"id": "o2", "amount": "lots"})
    assert (reply.status, "amount" in reply.json["message"], shop.marks("o2")) == (422, True, [])


def test_a_single_parameter_may_come_under_its_name(server, shop):
    assert [server.call("squares", body).json for body in ([2], {"numbers": [2]})] == [4, 4]
    assert "numbers: Input should be" in server.call("squares", {"numbers": 2}).json["message"]


def test_an_unchanged_function_makes_no_new_version(server, shop):
    before = server.api("GET", "/workflows/bill").json
    shop.start("shop", server).stop()
    assert server.api("GET", "/workflows/bill").json["versionId"] == before["versionId"]


def test_a_step_is_tried_again_under_one_key(server, shop):
    assert server.call("flaky", {"name": "twice", "failures": 2}).json == 3
    keys = shop.marks("twice")
    assert (len(keys), len(set(keys))) == (3, 1)


def test_a_final_error_gets_no_other_try_and_shows_its_traceback(server, shop):
    reply = server.call("flaky", {"name": "final", "failures": 1, "kind": "final"})
    error = error_of(server, reply)
    assert (reply.status, len(shop.marks("final")), error["message"]) == (500, 1, '"call" failed: FinalError: no')
    assert "shop.py" in error["stack"]
    assert "raise {" in error["stack"]


def test_an_error_sets_the_pause(server, shared_cluster, shop):
    reply = server.call("flaky", {"name": "later", "failures": 1, "kind": "later"})
    assert (reply.status, reply.json["executionId"]) == (202, reply.execution_id)
    shared_cluster.advance_clock(3601)
    assert last_output(server.execution(reply.execution_id)) == [{"$value": 2}]


@pytest.mark.parametrize(("options", "keys"), [({}, 1), ({"newKeys": True}, 2)])
def test_a_retry_goes_on_from_the_failed_step(server, shop, options, keys):
    name = f"retry{keys}"
    reply = server.call("flaky", {"name": name, "failures": 9, "retries": 1})
    shop.open_gate(name)
    assert retried(server, reply.execution_id, **options)["status"] == "success"
    assert (shop.marks(f"{name}-before"), len(shop.marks(name)), len(set(shop.marks(name)))) == (["done"], 3, keys)


def test_a_failure_that_the_function_went_on_from_stands_in_a_retry(server, shop):
    reply = server.call("fallback", "fb")
    shop.open_gate("fb")
    assert retried(server, reply.execution_id)["status"] == "success"
    assert shop.marks("fb") == ["primary", "secondary", "mail", "mail"]


def test_branches_get_their_own_records_in_a_replay(server, shared_cluster, shop):
    reply = server.call("side-by-side", "sbs")
    shared_cluster.advance_clock(86401)
    (result,) = last_output(server.execution(reply.execution_id))
    assert result["$value"] == sorted(shop.marks("sbs"))
    assert len(result["$value"]) == 5


def test_a_long_sleep_leaves_the_worker(server, shared_cluster, shop):
    reply = server.call("nap", 7200)
    shop.wait_for(f"nap-{reply.execution_id}", "left")
    server.execution(reply.execution_id, until=["waiting"])
    shared_cluster.advance_clock(7201)
    assert server.execution(reply.execution_id)["status"] == "success"
    assert shared_cluster.event_types(reply.execution_id).count("step.finished") == 2


@pytest.mark.parametrize("seconds", [0, 0.05, 0.5])
def test_the_caller_waits_through_a_short_sleep(server, shop, seconds):
    assert server.call("nap", seconds).status == 200


def test_the_loser_of_a_race_does_not_start_again_in_a_replay(server, shop):
    assert server.call("race", "race").json == ["timer", None]
    assert shop.marks("race") == ["slow"]


def test_children_run_at_once_and_are_joined(server, shop):
    assert server.call("squares", list(range(150))).json == sum(each**2 for each in range(150))


def test_a_childs_failure_can_be_caught(server, shop):
    answer = server.call("squares", [1, -1]).json
    assert (answer["failed"], server.execution(answer["child"])["status"]) == ("negative", "error")


def test_a_workflow_can_be_a_child(server, shop):
    child = server.publish(chain(node("In", "executeWorkflowTrigger"), node("Last", "limit", {"keep": "lastItems"})))
    assert server.call("delegate", child).json == [{"n": 2}]
    assert "does not exist" in error_of(server, server.call("delegate", "nope"))["message"]


def test_a_cancel_reaches_running_steps(server, shared_cluster, shop):
    call = shared_cluster.background(server.call, "stubborn", "stub")
    eventually(lambda: len(shop.marks("stub")) == 2)
    (running,) = server.api("GET", "/executions?workflowId=stubborn&status=running").json["data"]
    server.api("POST", f"/executions/{running['id']}/stop")
    shop.wait_for("stub", "plain cancelled")
    shop.wait_for("stub", "async cancelled")
    assert server.execution(call.result().execution_id)["status"] == "canceled"


@pytest.mark.parametrize(
    ("kind", "cause"), [("object", "object"), ("nan", "float"), ("large", "limit"), ("mistyped", "annotation")]
)
def test_a_result_that_cannot_be_stored_fails_its_step_by_name(server, shop, kind, cause):
    message = error_of(server, server.call("unstorable", kind))["message"]
    assert message.startswith('"make" failed: its result cannot be stored')
    assert cause in message


def test_a_function_can_be_anothers_error_workflow(server, shop):
    assert server.call("doomed").status == 500
    shop.wait_for("alerts", "'lost'")


def test_the_console_shows_each_step_and_a_failures_traceback(server, shared_cluster, shop):
    execution_id = server.call("flaky", {"name": "shown", "failures": 9, "retries": 1}).execution_id
    page = logged_in(server).text(f"/executions/{execution_id}")
    assert (page.count('step "before" finished'), page.count('step "call" failed')) == (1, 2)
    assert "Traceback (most recent call last)" in page
    assert 'step "call" failed: down' in shared_cluster.command("show", execution_id).stdout


def test_a_fork_runs_again_from_a_step(server, shared_cluster, shop):
    shop.open_gate("fork")
    execution_id = server.call("three", "fork").execution_id
    fork = server.api("POST", f"/executions/{execution_id}/fork", {"node": "three", "step": "b"}).json["id"]
    assert (server.execution(fork)["status"], shop.marks("fork")) == ("success", list("abcbc"))
    (seq,) = shared_cluster.column(
        "select seq from onceward.events where stream = $1 and type = 'step.finished' and facts->>'name' = 'c'",
        f"execution:{fork}",
    )
    again = logged_in(server).act(f"/executions/{fork}/fork", event=seq).partition("?")[0].rpartition("/")[2]
    assert (server.execution(again)["status"], shop.marks("fork")) == ("success", list("abcbcc"))
    refused = server.api("POST", f"/executions/{execution_id}/fork", {"node": "three", "step": "d"})
    assert (refused.status, '"a", "b", "c"' in refused.json["message"]) == (409, True)


def test_a_fork_from_a_failed_step_has_new_keys(server, shop):
    execution_id = server.call("flaky", {"name": "refork", "failures": 9, "retries": 0}).execution_id
    shop.open_gate("refork")
    fork = server.api("POST", f"/executions/{execution_id}/fork", {"node": "flaky", "step": "call"}).json["id"]
    assert server.execution(fork)["status"] == "success"
    assert (shop.marks("refork-before"), len(set(shop.marks("refork")))) == (["done"], 2)
