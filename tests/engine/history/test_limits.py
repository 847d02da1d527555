from dataclasses import replace

import pytest

from engine.history.limits import Limits
from tests.support.engine import run
from tests.support.workflows import chain, edit_fields, graph, http_post, node, split_out, webhook

STUBBORN = {"onError": "continueRegularOutput", "retryOnFail": True}


async def limit_reached(runtime, document, items=({},), **limits):
    execution = await run(replace(runtime, limits=Limits(**limits)), document, items)
    assert execution.ending == "error"
    assert execution.error["details"]["limit"] in execution.error["message"]
    return execution.error["details"]["limit"], execution.runs[-1].node


def endless(step):
    return graph([webhook(), step], [("Webhook", step["name"]), (step["name"], step["name"])])


async def test_a_node_may_give_as_many_items_as_the_limit_and_no_more(runtime):
    document = chain(webhook(), split_out("Rows", "rows") | STUBBORN)
    assert (
        await run(replace(runtime, limits=Limits(max_items=3)), document, [{"rows": [1, 2, 3]}])
    ).ending == "success"
    assert await limit_reached(runtime, document, [{"rows": [1, 2, 3, 4]}], max_items=3) == ("max_items", "Rows")


@pytest.mark.parametrize("how", [{"combineBy": "combineAll"}, {"fieldsToMatchString": "n"}])
async def test_a_join_of_a_hundred_million_pairs_is_refused_before_they_are_made(runtime, how):
    merge = node("Merge", "merge", {"mode": "combine", **how}, version=3.2, **STUBBORN)
    document = graph([webhook(), merge], [("Webhook", "Merge"), ("Webhook", "Merge", 0, 1)])
    assert await limit_reached(runtime, document, [{"n": 1}] * 10_000, max_items=10_000) == ("max_items", "Merge")


async def test_a_value_that_many_items_share_counts_for_each_of_them(runtime):
    document = chain(webhook(), edit_fields("Pad", {"text": "x" * 1_000_000}, **STUBBORN))
    assert await limit_reached(runtime, document, [{}] * 1000, max_output_bytes=5_000_000) == (
        "max_output_bytes",
        "Pad",
    )


@pytest.mark.parametrize("limit", ["max_node_runs", "max_events", "max_execution_bytes"])
async def test_an_endless_loop_ends(runtime, limit):
    assert await limit_reached(runtime, endless(node("Again", "noOp", **STUBBORN)), **{limit: 500}) == (limit, "Again")


async def test_an_item_that_is_wrapped_again_and_again_ends_at_the_limit_on_nesting(runtime):
    wrap = node("Wrap", "aggregate", {"aggregate": "aggregateAllItemData"}, **STUBBORN)
    assert await limit_reached(runtime, endless(wrap)) == ("nesting", "Wrap")


async def test_calls_count_before_their_node_has_finished(runtime, recording_upstream):
    document = chain(webhook(), http_post("Call", recording_upstream.url, **STUBBORN))
    assert await limit_reached(runtime, document, [{}] * 200, max_events=20) == ("max_events", "Call")
    assert len(recording_upstream.calls) < 20
