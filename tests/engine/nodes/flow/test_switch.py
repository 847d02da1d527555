import pytest

from tests.support.nodes import V, condition, conditions, error_of, items, origins, run_node
from tests.support.workflows import node

RULES = {"values": [conditions(condition("number", "gt", 5)), conditions(condition("number", "gt", 1))]}


async def test_the_error_output_comes_after_the_fallback(runtime):
    parameters = {"rules": RULES, "options": {"fallbackOutput": "extra", "allMatchingOutputs": True}}
    subject = node("Switch", "switch", parameters, version=3.2, onError="continueErrorOutput")
    assert origins(await run_node(runtime, subject, items(9, "x", 2, 0))) == [[0], [0, 2], [3], [1]]


@pytest.mark.parametrize("index", [-1, 4, 1.5, None, "x"])
async def test_an_expression_must_name_an_output(runtime, index):
    subject = node("Switch", "switch", {"mode": "expression", "output": V}, version=3.2)
    assert "from 0 to 3" in await error_of(runtime, subject, items(index))
