import pytest

from engine.model.javascript import UNDEFINED, round_trip, to_string


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3.0, "3"),
        (-0.0, "0"),
        (0.1 + 0.2, "0.30000000000000004"),
        (9999999999999998.0, "9999999999999998"),
        (1e16, "10000000000000000"),
        (1e-4, "0.0001"),
        (9.5e-5, "0.000095"),
        (1e20, "100000000000000000000"),
        (1e21, "1e+21"),
        (1e-6, "0.000001"),
        (-1.5e-7, "-1.5e-7"),
        (2**53 + 1, "9007199254740993"),
        (-(10**400), "-Infinity"),
        (float("nan"), "NaN"),
        (True, "true"),
        (None, "null"),
        (UNDEFINED, "undefined"),
        ([1, None, [2, "x"], {}], "1,,2,x,[object Object]"),
    ],
)
def test_values_print_as_in_javascript(value, text):
    assert to_string(value) == text


def test_a_round_trip_puts_index_keys_first():
    assert list(round_trip(dict.fromkeys(["b", "10", "01", "9", "4294967295"]))) == ["9", "10", "b", "01", "4294967295"]
