import pytest

from tests.support.nodes import V, items, json_of, origins, run_node
from tests.support.workflows import node


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, "2026-01-01T13:00:00.000+01:00"),
        ({"includeTime": False, "options": {"timezone": "Asia/Tokyo"}}, "2026-01-01T00:00:00.000+09:00"),
    ],
)
async def test_the_current_date_is_the_clocks(runtime, parameters, expected):
    subject = node("Now", "dateTime", parameters, version=2)
    assert await json_of(runtime, subject, items(0), timezone="Europe/Berlin") == [{"currentDate": expected}]


@pytest.mark.parametrize(
    ("version", "parameters"), [(1, {"value": V}), (2, {"operation": "addToDate", "magnitude": V})]
)
async def test_what_is_no_date_fails_its_item(runtime, version, parameters):
    subject = node("Date", "dateTime", parameters, version=version, onError="continueErrorOutput")
    run = await run_node(runtime, subject, items("2024-02-29", "2023-02-29", "", None, "soon", 1e30, 0))
    assert origins(run) == [[0, 6], [1, 2, 3, 4, 5]]
