import base64
from unittest import mock

from hypothesis import example, given
from hypothesis import strategies as st

from engine.expressions.evaluator import DateText
from engine.model.values import (
    dump_json,
    dump_large_json,
    from_base64,
    pack_json,
    pack_large_json,
    to_base64,
    unpack_json,
    unpack_large_json,
)

texts = st.text(st.sampled_from(["a", "\0", '"', "\\", "\u2028", "é", "😀", "\ud83d"]), max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(values)
@example([10**400, 1e21, 1e16, -0.0, DateText("2030-01-07T12:00:00Z")])
def test_packed_json_reads_back_as_the_same_value(value):
    assert dump_json(unpack_json(pack_json(value).decode())) == dump_json(value)


@given(values)
def test_json_in_pieces_is_the_same_text(value):
    with mock.patch.multiple("engine.model.values", LARGE_BYTES=2, _LARGE_VALUES=1, _PIECE_VALUES=3):
        value = {"a": value, "b": 'é\ud83d\n"x', "c": [value] * 7}
        assert dump_large_json(value) == dump_json(value)
        assert dump_json(unpack_large_json(pack_large_json(value))) == dump_json(value)


@given(st.binary())
def test_base64_in_pieces_is_the_same(content):
    with mock.patch("engine.model.values._BASE64_PIECE_BYTES", 6):
        assert to_base64(content) == base64.b64encode(content).decode()
        assert from_base64(to_base64(content)) == content
        assert from_base64(base64.encodebytes(content).decode()) == content
