import re

import pytest

from app.platform.errors import BadInput
from app.services.event_types import TYPES
from app.services.queries.events import EventSearch
from engine.history.events.base import _TYPES
from tests.support.cluster import ROOT


def test_the_types_are_those_of_the_manual_and_include_the_engine_s():
    rows = [line for line in (ROOT / "docs/reference/events.md").read_text().splitlines() if line.startswith("| `")]
    assert {name for row in rows for name in re.findall(r"`(\w+\.\w+)`", row.split("|")[1])} == TYPES
    assert {name for name, each in _TYPES.items() if each.__module__.startswith("engine.")} <= TYPES


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("run.started,node.faild", 'type: there is no event type "node.faild"; did you mean node.failed?'),
        ("runs.*", 'type: there is no event type "runs.*"; did you mean run.*?'),
        ("schedule", 'type: there is no event type "schedule"; did you mean schedule.*?'),
        ("zzz", 'type: there is no event type "zzz"'),
    ],
)
async def test_a_misspelt_type_is_named(given, message):
    with pytest.raises(BadInput, match=f"^{re.escape(message)}$"):
        await EventSearch.read({"type": [given]}).filter(None)


async def test_types_and_families_are_taken_as_typed():
    assert (await EventSearch.read({"type": ["run.*, task.dead", "hook*"]}).filter(None)).types == [
        "run.*",
        "task.dead",
        "hook*",
    ]
