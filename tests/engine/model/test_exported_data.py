"""Data of shapes that only an export or an outside service brings."""

import json

import pytest

from engine.model.errors import InvalidWorkflow
from engine.model.parsing import parse_workflow
from tests.support.engine import MemoryJournal, created, finish, outputs_of, run
from tests.support.workflows import chain, node, webhook


@pytest.mark.parametrize("written", [dict, json.dumps])
async def test_exported_static_data_holds_until_a_change_is_stored(runtime, written):
    script = "return [{ ...$getWorkflowStaticData('global'), ...$getWorkflowStaticData('node') }]"
    document = chain(webhook(), node("Read", "code", {"jsCode": script}, version=2, id="7"))
    document["staticData"] = written({"global": {"cursor": 5}, "node:Read": {"own": 1}})
    for stored, seen in [({}, {"cursor": 5, "own": 1}), ({"global": ({}, 1)}, {"own": 1})]:
        execution = await finish(runtime, document, MemoryJournal([created(document)], stored))
        assert outputs_of(execution) == [[seen]]


@pytest.mark.parametrize("static_data", ["{", [1], 7])
def test_static_data_of_another_shape_is_refused(static_data):
    with pytest.raises(InvalidWorkflow, match="staticData"):
        parse_workflow(chain(webhook()) | {"staticData": static_data})


async def test_an_item_that_is_no_object_has_no_fields(runtime):
    cast = {"assignments": [{"name": "n", "value": "={{ $json }}", "type": "number"}]}
    fields = node("Cast", "set", {"assignments": cast, "includeOtherFields": True}, onError="continueErrorOutput")
    document = chain(webhook(), node("Pass", "noOp", onError="continueErrorOutput"), fields)
    passed, failed = outputs_of(await run(runtime, document, [1, "a"]))
    assert (passed, [list(each) for each in failed]) == ([{"n": 1}], [["error"]])


async def test_a_node_that_needs_fields_says_so(runtime):
    document = chain(webhook(), node("Unique", "removeDuplicates", version=2))
    assert "an input item is no object" in (await run(runtime, document, [1, 2])).error["message"]
