"""Long work leaves the event loop, and workflows share the threads."""

import asyncio
import base64
import itertools
import sys
import threading
import time

import pytest

from app.services.executions.journal import entry_of, fold_stored
from engine.history import events
from engine.model.parsing import parse_workflow
from engine.run.runner import Runner
from engine.threads import Threads, collect, compute
from scheduler.budget import Budget
from tests.support.engine import MemoryJournal, created, finish, outputs_of, replay, run
from tests.support.scripts import until
from tests.support.workflows import chain, node, webhook

COUNT = 12_000
ROWS = [{"id": n, "name": f"name {n * 7919 % 1000}"} for n in range(COUNT)]


def file_of(text):
    return {"data": {"data": base64.b64encode(text.encode()).decode(), "mimeType": "text/plain"}}


@pytest.fixture
def calls_on_the_loop(monkeypatch):
    """Counts the calls of Python functions in the event loop's thread, which stand for its time without a clock."""
    monkeypatch.setattr("engine.threads._INLINE_SECONDS", 0)
    count = [0]

    def note(frame, kind, _):
        count[0] += kind == "call"

    sys.setprofile(note)
    yield count
    sys.setprofile(None)


async def longest_stretch(calls, work):
    """The most calls between two turns of the loop, and the result of `work`."""
    task, longest = asyncio.ensure_future(work), 0
    while not task.done():
        before = calls[0]
        await asyncio.sleep(0)
        longest = max(longest, calls[0] - before)
    return longest, task.result()


@pytest.mark.parametrize(
    ("kind", "parameters", "given", "made"),
    [
        ("extractFromFile", {"operation": "csv"}, "file", COUNT),
        ("convertToFile", {"operation": "csv"}, "items", 1),
        ("splitOut", {"fieldToSplitOut": "rows"}, "list", COUNT),
        ("sort", {"sortFieldsUi": {"sortField": [{"fieldName": "name"}]}}, "items", COUNT),
        ("summarize", {"fieldsToSummarize": {"values": [{"aggregation": "sum", "field": "id"}]}}, "items", 1),
        ("aggregate", {"fieldsToAggregate": {"fieldToAggregate": [{"fieldToAggregate": "id"}]}}, "items", 1),
        ("removeDuplicates", {}, "items", COUNT),
        ("crypto", {"value": "text"}, "items", COUNT),
    ],
)
async def test_a_node_works_on_large_input_off_the_loop(runtime, calls_on_the_loop, kind, parameters, given, made):
    document = chain(webhook(), node("Work", kind, parameters))
    first = created(document, ROWS if given == "items" else [{"rows": ROWS}])
    if given == "file":
        first.outputs[0][0]["binary"] = file_of("id,name\n" + "".join(f"{n},name\n" for n in range(COUNT)))
    execution = replay(document, [first])
    longest, _ = await longest_stretch(calls_on_the_loop, Runner(execution, _Unstored(), runtime).run())
    assert len(outputs_of(execution)[0]) == made
    assert longest < COUNT / 4


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "work",
    [
        node("Work", "code", {"jsCode": "return [{json: {x: $json.text.length}}]"}, version=2),
        node("Work", "set", {"mode": "raw", "jsonOutput": "={{ {x: $json.text.trim().length} }}"}, version=3.4),
    ],
    ids=["script", "expression"],
)
async def test_a_triggers_output_goes_to_the_sandbox_from_a_thread_only_if_it_is_large(
    runtime, monkeypatch, work, is_large
):
    async def noting(*arguments):
        computed.append(arguments)
        return await compute(*arguments)

    computed, document, length = [], chain(webhook(), work), 300_000 if is_large else 3
    monkeypatch.setattr("engine.sandbox.pool.compute", noting)
    first = created(document, [{"text": "-" * length}])
    execution = fold_stored("1", parse_workflow(document), [first], entry_of(first))
    await Runner(execution, _Unstored(), runtime).run()
    assert (outputs_of(execution), execution.runs[0].is_small) == ([[{"x": length}]], not is_large)
    assert bool(computed) == is_large


async def test_many_long_executions_of_one_workflow_go_on_a_few_at_a_time(runtime):
    document = chain(webhook(), *(node(f"Pass {number}", "noOp") for number in range(100)))
    executions = [replay(document, [created(document)]) for _ in range(40)]
    running = asyncio.gather(*(Runner(each, _Unstored(), runtime).run() for each in executions))
    totals = [0]
    while not running.done():
        await asyncio.sleep(0)
        totals.append(sum(len(each.runs) for each in executions))
    first, *later = (after - before for before, after in itertools.pairwise(totals))
    assert (first, totals[-1]) == (40 * 16, 40 * 101)
    assert max(later) <= 2 * 8 * 16


class _Unstored(MemoryJournal):
    async def append(self, batch):
        return []


async def test_a_long_sort_is_stable_in_both_directions(runtime):
    for order in ("ascending", "descending"):
        fields = {"sortField": [{"fieldName": "name", "order": order}]}
        execution = await run(runtime, chain(webhook(), node("Sort", "sort", {"sortFieldsUi": fields})), ROWS)
        assert outputs_of(execution) == [sorted(ROWS, key=lambda row: row["name"], reverse=order == "descending")]


async def test_a_chunk_is_committed_with_its_nodes_outcome_while_a_large_output_is_measured(runtime):
    document = chain(webhook(mode="streaming"), node("Answer", "respondToWebhook", version=1.5))
    journal = MemoryJournal([created(document, ROWS, {"mode": "streaming"})])
    await finish(runtime, document, journal)
    (commit,) = (each for each in journal.commits if events.ResponseStreamed.TYPE in each)
    assert events.NodeFinished.TYPE in commit


async def test_a_workflow_computes_in_one_thread_which_keeps_its_place_when_cancelled():
    budget, done = Budget("threads", 4), threading.Event()
    threads = Threads(budget)
    stuck = [asyncio.create_task(threads.run("hog", done.wait)) for _ in range(10)]
    try:
        assert await asyncio.create_task(threads.run("other", lambda: 1)) == 1
        for each in stuck:
            each.cancel()
        await asyncio.wait(stuck)
        assert budget.usage().holders == {"hog": 1}
    finally:
        done.set()
    await until(lambda: budget.used == 0)
    assert await threads.run("hog", lambda: 2) == 2


async def test_endless_work_takes_turns_and_can_be_cancelled():
    budget = Budget("threads", 1)
    Threads(budget).use_for("wf")
    endless = asyncio.create_task(collect(iter(lambda: time.sleep(0.001), True)))
    await until(lambda: budget.used)
    assert await compute(int) == 0
    endless.cancel()
    await until(lambda: budget.used == 0)
