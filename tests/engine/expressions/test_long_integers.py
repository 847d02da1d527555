import pytest

from engine.model.errors import NodeError
from tests.support.expressions import scope_of, value, values

ID = 7615917337495251231
ITEM = {"id": ID, "below": -ID, "huge": 10**24 + 1, "rows": [{"id": ID}, {"id": ID + 1}]}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("$json", ITEM),
        ("$json.id", ID),
        ("$json.missing ?? $json.below", -ID),
        ("$json.rows.filter((row) => row.id)", ITEM["rows"]),
        ("$json.rows.last().id", ID + 1),
        ("$('Start').all()[0].json.huge ?? 0", 10**24 + 1),
        ("({ids: [$json.id]})", {"ids": [ID]}),
        ("'/users/' + $json.id", f"/users/{ID}"),
        ("`${$json.id} ${$json.huge}`", f"{ID} {10**24 + 1}"),
        ("encodeURIComponent($json.below)", str(-ID)),
        ("JSON.stringify($json.rows[1])", f'{{"id":{ID + 1}}}'),
        ("Math.floor($json.id / 1e9)", 7615917337),
        ("typeof $json.id", "number"),
    ],
)
async def test_a_long_integer_keeps_its_digits(runtime, code, expected):
    assert await value(runtime.evaluator, code, ITEM) == expected


async def test_neighbours_are_told_apart_in_items_texts_and_spliced_json(runtime):
    scope = scope_of({"id": ID}, {"id": ID + 1})
    assert await values(runtime.evaluator, "=/{{ $json.id ?? 0 }}", scope) == [f"/{ID}", f"/{ID + 1}"]
    template = "={{ $json.rows.first().id }} {{ $json.rows.last().id }} {{ $json.rows }}"
    assert await values(runtime.evaluator, template, scope_of(ITEM), splice_json=True) == [
        f'{ID} {ID + 1} [{{"id":{ID}}},{{"id":{ID + 1}}}]'
    ]


async def test_integers_that_cannot_be_told_apart_fail_the_item(runtime):
    with pytest.raises(NodeError, match="rounds several integers to 7615917337495251000"):
        await value(runtime.evaluator, "$json.rows.map((row) => row.id).join()", ITEM)
