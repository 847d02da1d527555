import pytest

from tests.support.nodes import V, file_item, items, json_of, origins, run_node
from tests.support.workflows import node

TO_NUMBER = {"assignments": {"assignments": [{"name": "n", "value": V, "type": "number"}]}}


async def test_nested_input_is_copied_and_not_changed(runtime):
    parameters = {
        "assignments": {"assignments": [{"name": "v.list[1]", "value": "\x00\ud800", "type": "string"}]},
        "includeOtherFields": True,
        "include": "except",
        "excludeFields": "v.secret",
    }
    made = await json_of(runtime, node("Set", "set", parameters), items({"list": [1], "secret": 2}))
    assert made == [{"v": {"list": [1, "\x00\ud800"]}}]


async def test_a_failed_item_leaves_the_others_alone(runtime):
    run = await run_node(runtime, node("Set", "set", TO_NUMBER, onError="continueErrorOutput"), items("1", "x", "3"))
    assert origins(run) == [[0, 2], [1]]
    assert run.outputs[1][0]["json"] == {"v": "x", "error": 'the field "n" must be a number, not "x"'}


@pytest.mark.parametrize(
    ("version", "parameters", "keeps_file"),
    [
        (1, {}, True),
        (2, {"keepOnlySet": True}, False),
        (3.3, {"includeOtherFields": True}, False),
        (3.3, {"options": {"includeBinary": True}}, True),
        (3.4, {}, False),
        (3.4, {"includeOtherFields": True}, True),
        (3.4, {"includeOtherFields": True, "options": {"stripBinary": True}}, False),
    ],
)
async def test_each_version_has_its_own_rule_for_files(runtime, version, parameters, keeps_file):
    run = await run_node(runtime, node("Set", "set", parameters, version=version), [file_item("x")])
    assert ("binary" in run.outputs[0][0]) == keeps_file


async def test_a_value_written_as_null_stays_null(runtime):
    old = {"keepOnlySet": True, "values": {"number": [{"name": "n", "value": None}, {"name": "left out"}]}}
    typed = {"include": "none", "fields": {"values": [{"name": "n", "type": "numberValue", "numberValue": None}]}}
    assert await json_of(runtime, node("Set", "set", old, version=2), items(1)) == [{"n": None, "left out": 0}]
    assert await json_of(runtime, node("Set", "set", typed, version=3.2), items(1)) == [{"n": None}]


async def test_what_is_kept_may_depend_on_the_item(runtime):
    subject = node("Set", "set", {"includeOtherFields": V}, version=3.4)
    assert await json_of(runtime, subject, items(True, False)) == [{"v": True}, {}]
