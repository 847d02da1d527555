import pytest

from tests.support.nodes import error_of, items, json_of
from tests.support.workflows import node


def by_pattern(pattern, **options):
    replacement = {"searchRegex": pattern, "replaceRegex": "x$1", "options": options}
    return node("Rename", "renameKeys", {"additionalOptions": {"regexReplacement": {"replacements": [replacement]}}})


@pytest.mark.parametrize(
    ("depth", "renamed"),
    [(0, {"xv": {"v": [{"v": 1}]}}), (1, {"xv": {"xv": [{"v": 1}]}}), (-1, {"xv": {"xv": [{"xv": 1}]}})],
)
async def test_depth(runtime, depth, renamed):
    subject = by_pattern("(V)", depth=depth, caseInsensitive=True)
    assert await json_of(runtime, subject, items({"v": [{"v": 1}]})) == [renamed]


async def test_a_bad_pattern_is_named(runtime):
    assert "Invalid regular expression" in await error_of(runtime, by_pattern("("), items(1))


async def test_a_field_can_move_into_itself(runtime):
    subject = node("Rename", "renameKeys", {"keys": {"key": [{"currentKey": "v", "newKey": "v.old"}]}})
    assert await json_of(runtime, subject, items(1)) == [{"v": {"old": 1}}]
