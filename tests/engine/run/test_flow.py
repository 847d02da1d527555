"""Loops, merges, back-off, timeouts and resume calls, on a clock that jumps."""

import pytest

from engine.history import events
from engine.model.errors import InvalidWorkflow
from engine.model.parsing import parse_workflow
from engine.model.values import dump_json
from engine.run.runner import Runner
from tests.support.engine import NOON, MemoryJournal, created, finish, outputs_of, replay, run
from tests.support.nodes import problems
from tests.support.workflows import chain, edit_fields, fail, graph, loop, node, wait, wait_for_call, webhook


def of_type(journal, kind):
    return [event for event in journal.history if isinstance(event, kind)]


def resume_call(body, caller=None):
    return events.ResumeCalled("one", "POST", "", {"json": {"body": body}}, caller)


@pytest.mark.parametrize("order", ["v0", "v1"])
async def test_a_crash_after_any_event_of_a_loop_around_a_merge_changes_nothing(runtime, order):
    nodes = [
        webhook(),
        node("Loop", "splitInBatches", version=3),
        node("Merge", "merge", version=3),
        node("Done", "noOp"),
    ]
    nodes += [edit_fields("A", {"turn": "={{ $('Loop').context.currentRunIndex }}"}), wait("B", 86400)]
    edges = [("Webhook", "Loop"), ("Loop", "A", 1), ("Loop", "B", 1), ("A", "Merge"), ("B", "Merge", 0, 1)]
    document = graph(nodes, [*edges, ("Merge", "Loop"), ("Loop", "Done")], executionOrder=order)
    await finish(runtime, document, journal := MemoryJournal([created(document, [{"n": 7}, {"n": 8}])]))
    for count in range(1, len(journal.history) + 1):
        execution = await finish(runtime, document, MemoryJournal(journal.history[:count]))
        assert outputs_of(execution) == [[{"turn": "0"}, {"n": 7}, {"turn": "1"}, {"n": 8}]]


async def test_the_log_of_a_loop_grows_in_line_with_its_turns(runtime):
    async def log_size(turns):
        document = loop(webhook(), body=[node("Work", "noOp")])
        execution = await finish(runtime, document, journal := MemoryJournal([created(document, [{"n": 1}] * turns)]))
        assert len(outputs_of(execution)[0]) == turns
        return sum(len(dump_json(event.encode())) for event in journal.history)

    assert await log_size(1000) < 10.5 * await log_size(100)


async def test_tries_back_off_for_hours_outside_memory_and_the_caller_hears_only_the_end(runtime):
    backing_off = {"maxTries": 7, "backoffFactor": 10, "maxWaitBetweenTries": 7_200_000}
    document = chain(webhook(), fail(waitBetweenTries=1000, onceward=backing_off))
    journal = MemoryJournal([created(document, caller={"mode": "lastNode"})])
    assert (await finish(runtime, document, journal)).ending == "error"
    assert [event.until - NOON for event in of_type(journal, events.NodeRetrying)] == [1, 11, 111, 1111, 8311, 15511]
    assert [event.reason for event in of_type(journal, events.ExecutionWaiting)] == ["retry"] * 4
    assert [event.response["status"] for event in of_type(journal, events.ResponseSent)] == [500]


def test_a_misspelt_option_of_ours_is_refused():
    with pytest.raises(InvalidWorkflow, match=r'node "Fail": onceward\.maxtries'):
        parse_workflow(chain(fail(onceward={"maxtries": 7})))


@pytest.mark.parametrize("slow", [wait("Slow", 60), wait("Slow", 86400), wait_for_call("Slow")])
async def test_a_timeout_ends_a_wait_of_any_kind_on_time(runtime, slow):
    execution = await run(runtime, chain(webhook(), slow, node("After", "noOp"), executionTimeout=30))
    assert (execution.ending, runtime.clock.now() - NOON) == ("canceled", 30)
    assert "timed out" in execution.error["message"]
    assert "After" not in execution.runs_by_node


async def test_a_timeout_counts_from_the_start_and_not_from_the_trigger(runtime):
    runtime.clock.moment += 3600
    assert (await run(runtime, chain(webhook(), wait("Wait", 20), executionTimeout=30))).ending == "success"


async def test_a_resume_call_that_lands_as_the_execution_leaves_memory_is_taken(runtime):
    document = chain(webhook(), wait_for_call())
    journal = MemoryJournal([created(document, [{"n": 1}], {"mode": "lastNode"})])
    execution = replay(document, journal.history)
    journal.signal(resume_call("yes", {"mode": "lastNode", "call": "one"}))
    await Runner(execution, journal, runtime).run()
    assert execution == replay(document, journal.history)
    answers = {sent.call: sent.response["body"] for sent in of_type(journal, events.ResponseSent)}
    assert answers == {None: '{"n":1}', "one": '{"body":"yes"}'}


async def test_a_resume_call_that_was_accepted_wins_over_the_limit(runtime):
    document = chain(webhook(), wait_for_call(limitWaitTime=True))
    journal = MemoryJournal([created(document)])
    await Runner(replay(document, journal.history), journal, runtime).run()
    await runtime.clock.sleep_until(NOON + 3600)
    execution = replay(document, journal.history)
    journal.signal(resume_call("just in time"))
    await Runner(execution, journal, runtime).run()
    assert outputs_of(execution) == [[{"body": "just in time"}]]


async def test_an_early_caller_is_told_if_the_wait_is_never_reached(runtime):
    document = chain(webhook(), fail(), wait_for_call())
    journal = MemoryJournal([created(document), resume_call("yes", {"mode": "lastNode", "call": "one"})])
    await finish(runtime, document, journal)
    assert [(sent.call, sent.response["status"]) for sent in of_type(journal, events.ResponseSent)] == [("one", 409)]


@pytest.mark.parametrize(
    ("subject", "named"),
    [
        (node("N", "merge", {"mode": "combineBySql"}, version=3.2), "combineBySql"),
        (node("N", "executeWorkflow", {"source": "parameter"}), "parameter"),
        (node("N", "executeWorkflow"), "no sub-workflow"),
        (node("N", "wait", {"resume": "never"}), "never"),
        (node("N", "splitInBatches", {"batchSize": 0}), "batchSize"),
    ],
)
def test_what_cannot_run_is_named_before_it_is_published(subject, named):
    (problem,) = problems(subject)
    assert named in problem
