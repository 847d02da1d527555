from hypothesis import given
from hypothesis import strategies as st

from engine.history.patches import patch_between, patched
from engine.model.values import dump_json

VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "", "set"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "set"]), inner),
    max_leaves=6,
)


@given(VALUES, VALUES)
def test_a_patch_gives_the_new_value_to_the_letter_and_leaves_the_old_one_alone(old, new):
    before, patch = dump_json(old), patch_between(old, new)
    assert dump_json(patched(old, patch) if patch else old) == dump_json(new)
    assert dump_json(old) == before


def test_a_patch_holds_only_what_changed():
    old = {"count": 1000, "rows": list(range(1000)), "by_id": dict.fromkeys(map(str, range(1000)), 1)}
    new = {"count": 1001, "rows": [*old["rows"], 1000], "by_id": old["by_id"] | {"1000": 1}}
    assert len(dump_json(patch_between(old, new))) < 150
