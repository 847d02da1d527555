"""Split Out, Aggregate, Limit, Sort and Summarize: lineage and files, which recorded cases do not show."""

import pytest

from tests.support.nodes import V, error_of, file_item, items, json_of, origins, problems, run_node
from tests.support.workflows import node


def sort_by(**field):
    return node("Sort", "sort", {"sortFieldsUi": {"sortField": [{"fieldName": "v", **field}]}})


@pytest.mark.parametrize(
    ("subject", "values", "expected"),
    [
        (node("Split", "splitOut", {"fieldToSplitOut": "v"}), [[1, 2], [], [{"a": 1}]], [0, 0, 2]),
        (node("Limit", "limit", {"maxItems": 2, "keep": "lastItems"}), [1, 2, 3], [1, 2]),
        (node("Limit", "limit", {"maxItems": 0, "keep": "lastItems"}), [1, 2, 3], []),
        (sort_by(), ["b", 2, None, "A", "10"], [2, 1, 4, 3, 0]),
        (sort_by(order="descending"), [1, 2, 1], [1, 0, 2]),
        (node("Sort", "sort", {"type": "code", "code": "return b.json.v - a.json.v // down"}), [1, 3, 2], [1, 2, 0]),
    ],
)
async def test_lineage(runtime, subject, values, expected):
    assert origins(await run_node(runtime, subject, items(*values))) == [expected]


async def test_a_random_order_keeps_every_item(runtime):
    [order] = origins(await run_node(runtime, node("Sort", "sort", {"type": "random"}), items(*range(100))))
    assert order != sorted(order) == list(range(100))


async def test_an_error_in_sorting_code_fails_the_node(runtime):
    subject = node("Sort", "sort", {"type": "code", "code": "return a.json.no.such"})
    assert "undefined" in await error_of(runtime, subject, items(1, 2))


async def test_a_limit_below_zero_is_refused(runtime):
    assert "0 or more" in await error_of(runtime, node("Limit", "limit", {"maxItems": V}), items(-1))


async def test_a_summary_is_paired_with_its_group(runtime):
    parameters = {"fieldsToSummarize": {"values": [{"field": "v"}]}, "fieldsToSplitBy": "v"}
    run = await run_node(runtime, node("Sum", "summarize", parameters, version=1.1), items(1, True, 1))
    assert [(item["json"]["count_v"], item["pairedItem"]) for item in run.outputs[0]] == [
        (2, [{"item": 0}, {"item": 2}]),
        (1, [{"item": 1}]),
    ]


async def test_files_are_gathered_and_split_again(runtime):
    options = {"includeBinaries": True, "keepOnlyUnique": True}
    gather = node("All", "aggregate", {"aggregate": "aggregateAllItemData", "options": options})
    given = [file_item("a"), file_item("a"), file_item("b", "data_1"), file_item("c")]
    [[gathered]] = (await run_node(runtime, gather, given)).outputs
    assert gathered["pairedItem"] == [{"item": index} for index in range(4)]
    split = await run_node(runtime, node("Split", "splitOut", {"fieldToSplitOut": "$binary"}), [gathered])
    expected = [file_item("a"), file_item("b", "data_1"), file_item("c", "data_2")]
    assert [item["binary"] for item in split.outputs[0]] == [item["binary"] for item in expected]


async def test_splitting_without_a_field_name_drops_nothing_in_silence(runtime):
    for name in ("", " , "):
        (problem,) = problems(node("Split", "splitOut", {"fieldToSplitOut": name}))
        assert "no field to split out" in str(problem)
    subject = node("Split", "splitOut", {"fieldToSplitOut": "={{ $json.missing }}"})
    assert "no field to split out" in await error_of(runtime, subject, items([1, 2]))


async def test_splitting_a_nested_field_leaves_its_siblings(runtime):
    subject = node("Split", "splitOut", {"fieldToSplitOut": "v.list", "include": "allOtherFields"})
    assert await json_of(runtime, subject, items({"list": [1], "k": 2})) == [{"v": {"k": 2}, "v.list": 1}]
