from hypothesis import example, given
from hypothesis import strategies as st

from engine.expressions.evaluator import DateText
from engine.model.values import dump_json, pack_json, unpack_json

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
