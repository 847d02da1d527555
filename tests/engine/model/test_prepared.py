import pytest

from engine.expressions.template import parse_template
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Choice, Group, Integer, Names, Parameters, Rows
from engine.model.parameters.prepared import VARYING, prepare

X = "={{ x }}"


class Row(Parameters):
    count = Integer("", 1)
    value = Anything("")


class Inner(Parameters):
    mode = Choice("", "a", "b")
    rows = Rows("", Row, "values")


class Outer(Parameters):
    names = Names("")
    inner = Group("", Inner)
    rows = Rows("", Row).with_default([{"count": 7}])


def everything_in(value):
    if isinstance(value, list):
        return list(map(everything_in, value))
    if not isinstance(value, Parameters):
        return value
    found = {"json": value.json}
    for attribute in value.ATTRIBUTES:
        try:
            found[attribute] = everything_in(getattr(value, attribute))
        except NodeError as error:
            found[attribute] = str(error)
    return found


def prepared(written):
    strings, fill = parse_template(written)
    make = prepare(Outer(fill([VARYING] * len(strings))))
    return make, lambda value: fill([value] * len(strings))


@pytest.mark.parametrize(
    "written",
    [
        {},
        {"names": "=a, b", "inner": {"mode": "wrong"}},
        {"names": X, "inner": {"mode": X, "rows": {"values": [{"count": "wrong"}, {"count": X, "value": [X]}]}}},
        {"inner": X, "rows": X},
        {"inner": {"rows": {"values": X}}, "rows": [X, {"value": X}]},
        {"inner": {"rows": [{"value": X}]}, "rows": {"count": X}},
    ],
)
def test_prepared_parameters_read_and_fail_as_any_others(written):
    make, fill = prepared(written)
    for value in ("b", 3, None, {"count": 2, "mode": "b"}, [{"count": -1}]):
        assert everything_in(make(fill(value))) == everything_in(Outer(fill(value)))


def test_what_holds_no_expression_is_read_only_once():
    make, fill = prepared({"names": "a", "rows": [{"count": 2}, {"count": X}]})
    first, second = make(fill(3)), make(fill(4))
    assert first.names is second.names
    assert first.rows[0] is second.rows[0]
    assert (first.rows[1].count, second.rows[1].count) == (3, 4)
