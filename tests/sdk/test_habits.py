"""Everyday Python in a function: no step may run twice or get another's result, and nothing may hang."""

import pytest

from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def habits(server, shared_workers):
    worker = shared_workers.start("habits", server)
    yield shared_workers
    assert (worker.process.poll(), worker.output.count("connected to")) == (None, 1), worker.output


def ended(server, function, given=None):
    return server.result(server.begin(function, given))


def retried(server, failed, **options):
    assert failed["status"] == "error", failed
    return server.result(server.api("POST", f"/executions/{failed['executionId']}/retry", options).json["id"])


@pytest.mark.parametrize("shape", ["closure", "default", "nested", "method", "object", "partial"])
def test_what_a_callable_carries_tells_its_steps_apart(server, habits, shape):
    failed = ended(server, "reordered", shape)
    habits.open_gate(shape)
    assert (retried(server, failed).get("result"), habits.marks(shape)) == ({"a": "a", "b": "b"}, ["a", "b"])


@pytest.mark.parametrize("options", [{}, {"changedWrites": "keep"}])
def test_a_retry_runs_again_a_failure_in_the_middle_of_a_loop(server, habits, options):
    failed = ended(server, "one_by_one", name := f"loop{len(options)}")
    failed = retried(server, failed, **options)
    habits.open_gate(name)
    assert retried(server, failed, **options).get("result") == ["a", "declined", "c"]
    assert habits.marks(name) == ["a", "declined", "c", "declined", "declined"]


def test_a_retry_runs_again_the_failures_that_a_gather_collected(server, habits):
    failed = ended(server, "all_at_once", {"name": "gather"})
    habits.open_gate("gather")
    assert retried(server, failed).get("result") == ["declined", "b", "c", "d"]
    assert sorted(habits.marks("gather")) == ["b", "c", "d", "declined", "declined"]


def test_keep_does_not_guess_among_steps_side_by_side(server, habits):
    failed = ended(server, "all_at_once", {"name": "guess", "more": True})
    habits.open_gate("guess")
    assert "cannot tell which" in retried(server, failed, changedWrites="keep")["error"]["message"]
    assert len(habits.marks("guess")) == 4


def test_the_loser_of_a_race_takes_no_message_however_deep_the_winner_is(server, shared_cluster, habits):
    execution_id = server.begin("deep_race", "k")
    shared_cluster.wait_for_waiters(execution_id, 2)
    server.send("yes", "k")
    shared_cluster.wait_for_event(execution_id, "step.finished")
    assert server.result(execution_id)["error"]["message"] == 'no message "no" came in time'


def test_a_retry_waits_again_for_a_message_whose_timeout_ended_the_function(server, habits):
    failed = ended(server, "impatient", "late")
    server.send("paid", "late", 5)
    assert retried(server, failed).get("result") == 5


@pytest.mark.parametrize("kind", ["sleep", "wait_for"])
def test_a_timer_outside_a_step_is_refused(server, habits, kind):
    assert "ctx.sleep" in ended(server, "timers", kind)["error"]["message"]


@pytest.mark.parametrize("given", [{"lines": ["tea"]}, {"draft": {"lines": ["tea"]}}])
def test_a_default_that_is_made_anew_each_time_stays_the_same_in_a_replay(server, habits, given):
    assert ended(server, "invoice", given).get("result") == [True, ["tea"]]


def test_results_come_back_as_postponed_annotations_say(server, habits):
    assert ended(server, "typed").get("result") == (
        r"[{1: Paid(on=datetime.date(2030, 1, 2)), 2: None}, b'%PDF\xff\x00', Decimal('0.10'), "
        rf"({10**30}, 'a\x00b')]"
    )


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("interrupt", '"odd" failed: KeyboardInterrupt'),
        ("base", '"odd" failed: BaseException'),
        ("unprintable", '"odd" failed: Unprintable'),
        ("exit", "SystemExit(3)"),
        ("exit-outside", "SystemExit(3)"),
        ("timeout", "longer than 0.01 s"),
        ("surrogate", "cannot be stored"),
        ("long-integer", "cannot be stored"),
        ("secret", "secret"),
        ("twin", "Refunded would come back as Paid"),
        ("unresolved", "Connection"),
        ("endless-sleep", "100 years"),
        ("last-day", "100 years"),
        ("endless-pause", "100 years"),
        ("surrogate-key", "surrogate"),
        ("surrogate-label", "surrogate"),
    ],
)
def test_an_oddity_fails_its_execution_and_spares_the_worker(server, habits, kind, said):
    assert said in ended(server, "oddity", kind)["error"]["message"]


def test_a_loop_that_swallows_its_stop_does_not_freeze_the_worker(server, habits):
    server.execution(execution_id := server.begin("stubborn"), until=["waiting"])
    server.send("stubborn", data=1)
    assert server.result(execution_id)["result"] == 1


def test_a_parents_retry_runs_only_the_child_that_failed(server, habits):
    failed = ended(server, "family", {"name": "children", "size": 20})
    habits.open_gate("children")
    assert retried(server, failed).get("result") == 380
    assert (len(habits.marks("children")), habits.marks("children").count("declined")) == (21, 2)


def test_a_parents_cancel_reaches_its_children(server, shared_cluster, habits):
    def children():
        return shared_cluster.column("select status from onceward.v_executions where parent_id = $1", int(parent))

    parent = server.begin("family", {"name": "cancelled", "size": 5})
    eventually(lambda: children() == ["waiting"] * 5)
    server.api("POST", f"/executions/{parent}/stop")
    eventually(lambda: children() == ["canceled"] * 5)
