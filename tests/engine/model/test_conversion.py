import math

import pytest

from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.javascript import to_number
from tests.support.nodes import items, json_of
from tests.support.workflows import edit_fields


async def test_numbers_are_read_as_javascript_reads_them(runtime):
    texts = ["", " 1e3\n", "\ufeff5", "0x1F", "-0x1", "0b11", "1_000", "\u0661", ".5", "5.", "+1", "1e", "inf", "nan"]
    values = [*texts, "Infinity", "1e999", None, True, [], [" 7 "], [1, 2], {}, 10**30]
    seen = await json_of(runtime, edit_fields("Read", {"n": "={{ String(Number($json.v)) }}"}), items(*values))
    assert [repr(to_number(value)) for value in values] == [repr(float(each["n"])) for each in seen]


@pytest.mark.parametrize(
    ("value", "kind", "converted"),
    [
        ("2.0", "number", 2),
        (math.inf, "number", None),
        (1e21, "string", "1e+21"),
        ("TRUE", "boolean", True),
        ("['a',]", "array", ["a"]),
        ('{"a": "\\u0000\\ud800"}', "object", {"a": "\x00\ud800"}),
        ("{a: '\x00\ud800'}", "object", {"a": "\x00\ud800"}),
    ],
)
def test_conversions(value, kind, converted):
    assert repr(convert(value, kind, "it")) == repr(converted)


@pytest.mark.parametrize(
    ("value", "kind"),
    [(math.nan, "number"), ("1,5", "number"), (" ", "boolean"), ("[" * 100_000, "array"), ("{a: NaN}", "object")],
    ids=lambda value: str(value)[:10],
)
def test_refusals_name_the_value_and_stay_short(value, kind):
    with pytest.raises(NodeError, match=f"^it must be an? {kind}, not .{{1,101}}$"):
        convert(value, kind, "it")
