import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.model.errors import NodeError
from engine.model.fields import get_field, path_in, remove_field, set_field
from engine.model.javascript import UNDEFINED

keys = st.sampled_from(["a", "b", "0", "2"])
values = st.recursive(st.integers(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner))


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("a", ("a",)),
        ("a.b[0].c", ("a", "b", "0", "c")),
        ('a["x.y"]', ("a", "x.y")),
        ("a..b", ("a", "", "b")),
        ("tags[]", ("tags", "")),
    ],
)
def test_paths(name, path):
    assert path_in({}, name) == path


def test_a_key_spelled_like_the_name_wins():
    assert get_field({"a.b": 1, "a": {"b": 2}}, "a.b") == 1


@given(st.dictionaries(keys, values), st.lists(keys, min_size=1, max_size=4).map(".".join))
def test_what_is_set_can_be_read_and_removed_without_touching_shared_values(shared, name):
    before, own = copy.deepcopy(shared), shared.copy()
    set_field(own, name, "new")
    assert get_field(own, name) == "new"
    own = shared.copy()
    remove_field(own, name)
    assert get_field(own, name) in (UNDEFINED, None)
    assert shared == before


@pytest.mark.parametrize(("name", "cause"), [("users.987654321", "past the end"), ("a." * 300, "levels deep")])
def test_a_name_cannot_build_a_huge_value(name, cause):
    with pytest.raises(NodeError, match=cause):
        set_field({}, name, 1)
