import dataclasses
import json

import pytest

from engine.history.trial import reusable_runs
from engine.model.parsing import parse_workflow
from tests.support.engine import MemoryJournal, created, finish, outputs_of
from tests.support.workflows import chain, edit_fields, graph, http_post, node

START = node("Start", "manualTrigger")


async def tried(runtime, document, items=({},), *, until=None, pinned=None, earlier=None):
    """The execution, and the nodes that really ran."""
    spares = reusable_runs(earlier, parse_workflow(document)) if earlier else {}
    trial = {"until": until, "pinned": pinned or {}, "spares": spares}
    journal = MemoryJournal([dataclasses.replace(created(document, items), mode="manual", trial=trial)])
    execution = await finish(runtime, document, journal)
    return execution, [each.node for each in journal.history if each.TYPE == "node.finished" and not each.given]


def looping(body):
    loop = node("Loop", "splitInBatches", version=3)
    edges = [("Start", "Loop"), ("Loop", body["name"], 1), (body["name"], "Loop"), ("Loop", "End")]
    return graph([START, loop, body, node("End", "noOp")], edges)


async def test_each_node_is_committed_before_the_next_runs(runtime):
    document = chain(START, node("A", "noOp"), node("B", "noOp"))
    trial = {"until": None, "pinned": {}, "spares": {}}
    journal = MemoryJournal([dataclasses.replace(created(document), trial=trial)])
    await finish(runtime, document, journal)
    assert journal.commits == [["node.finished"], ["node.finished"], ["execution.finished"]]


async def test_a_pinned_node_does_not_run_and_its_items_lead_back(runtime):
    document = chain(
        START, node("Sheet", "googleSheets"), edit_fields("Set", {"both": "={{ $json.b + $('Start').item.json.a }}"})
    )
    pinned = {"Sheet": [{"json": {"b": "x"}}, {"json": {"b": "y"}}]}
    execution, ran = await tried(runtime, document, [{"a": 1}, {"a": 2}], pinned=pinned)
    assert (ran, outputs_of(execution)) == (["Set"], [[{"both": "x1"}, {"both": "y2"}]])


async def test_only_what_leads_to_the_last_node_runs(runtime):
    nodes = [START, *(node(name, "noOp") for name in ("A", "B", "Aside", "After")), node("Merge", "merge", version=3)]
    edges = [("Start", "A"), ("Start", "B"), ("A", "Aside"), ("A", "Merge"), ("B", "Merge", 0, 1), ("Merge", "After")]
    _, ran = await tried(runtime, graph(nodes, edges), until="Merge")
    assert sorted(ran) == ["A", "B", "Merge"]


@pytest.mark.parametrize(
    ("until", "expected"), [("Body", ["Loop", "Body"]), ("End", ["Loop", "Body", "Loop", "Body", "Loop", "End"])]
)
async def test_a_node_in_a_loop_gets_one_turn_and_one_after_it_gets_all(runtime, until, expected):
    assert (await tried(runtime, looping(node("Body", "noOp")), [{}, {}], until=until))[1] == expected


async def test_a_branch_that_did_not_change_is_reused_whichever_runs_first(runtime, recording_upstream):
    def version(value):
        call = http_post("Call", recording_upstream.url, at=(value, 100))
        nodes = [START, edit_fields("Set", {"v": value}), node("Next", "noOp"), call]
        return graph(nodes, [("Start", "Set"), ("Set", "Next"), ("Start", "Call")])

    earlier, _ = await tried(runtime, version(1))
    execution, ran = await tried(runtime, version(2), earlier=earlier)
    assert (ran, len(recording_upstream.calls)) == (["Set", "Next"], 1)
    assert outputs_of(execution, "Call") == outputs_of(earlier, "Call")
    assert (await tried(runtime, version(2), earlier=execution))[1] == []


@pytest.mark.parametrize(
    ("expression", "runs_again"),
    [
        ("$('Set').item.json.v", True),
        ('$("Set").first().json.v', True),
        ("$node.Set.json.v", True),
        ("$node['Set'].json.v", True),
        ("$items('Set')[0].json.v", True),
        ("$('S' + 'et').first().json.v", True),
        ("$('Same').item.json.same", False),
        ('$("Same").first().json.same', False),
        ("$json.same", False),
    ],
)
async def test_a_node_runs_again_if_a_node_that_it_reads_gives_something_else(runtime, expression, runs_again):
    def version(value):
        read = edit_fields("Read", {"got": f"={{{{ {expression} }}}}"})
        return chain(START, edit_fields("Set", {"v": value}), edit_fields("Same", {"same": 1}), read)

    earlier, _ = await tried(runtime, version(1))
    execution, ran = await tried(runtime, version(2), earlier=earlier)
    assert ("Read" in ran) == runs_again
    assert outputs_of(execution) == outputs_of((await tried(runtime, version(2)))[0])


async def test_in_a_loop_only_the_turn_whose_item_changed_calls_again(runtime, recording_upstream):
    document = looping(http_post("Call", recording_upstream.url, "={{ $('Loop').item.json }}"))
    earlier, _ = await tried(runtime, document, [{"n": 1}, {"n": 2}, {"n": 3}])
    execution, _ = await tried(runtime, document, [{"n": 1}, {"n": 9}, {"n": 3}], earlier=earlier)
    assert [json.loads(call.body)["n"] for call in recording_upstream.calls] == [1, 2, 3, 9]
    assert [each["got"]["n"] for each in outputs_of(execution)[0]] == [1, 9, 3]


async def test_what_was_pinned_is_not_taken_for_a_result(runtime):
    document = chain(START, edit_fields("Set", {"v": 1}))
    earlier, _ = await tried(runtime, document, pinned={"Set": [{"json": {"v": 0}}]})
    assert outputs_of((await tried(runtime, document, earlier=earlier))[0]) == [[{"v": 1}]]
