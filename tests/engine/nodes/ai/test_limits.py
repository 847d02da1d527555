from types import SimpleNamespace

import pytest

from engine.context.memories import Part
from engine.model.errors import NodeError
from engine.model.parsing import parse_workflow
from engine.nodes.ai.memory import sessions, vectors
from engine.nodes.ai.memory.changes import PART_BYTES, Change
from engine.nodes.ai.memory.postgres import table_of
from engine.run.check.saving import memory_warnings
from tests.support.chats import ai_node, chat_trigger
from tests.support.workflows import chain


def holding(*parts):
    async def newest_first(store, most=None):
        return list(parts[:most])

    return SimpleNamespace(parts=newest_first)


async def test_an_insert_past_a_stores_limit_adds_nothing_unless_it_clears_the_store():
    context = SimpleNamespace(memories=holding(Part(1, 1, vectors.MOST_BYTES - 100)), running="Store")
    stores, documents = vectors.VectorStores(context), [{"document": {"pageContent": "a"}, "vector": [0.1]}]
    await stores.add("full", documents, clears=False)
    with pytest.raises(NodeError, match="limit of 64 MiB"):
        await stores.add("full", documents, clears=False)
    assert list(stores.changes()) == []
    for _ in range(2):
        await stores.add("full", documents, clears=True)
    assert [(each.count, each.voids_from) for each in stores.changes()] == [(2, 0)]


async def test_a_read_takes_the_newest_parts_that_it_needs_and_that_fit():
    memories = holding(Part(9, 2, 1), Part(7, 3, 1), Part(5, 2, 1), Part(3, 2, sessions.MOST_BYTES))
    assert await sessions.newest_parts(memories, "store", 4) == [7, 9]
    assert await sessions.newest_parts(memories, "store", None) == [5, 7, 9]


def test_a_large_change_is_split_and_only_its_first_event_voids():
    change = Change()
    change.add(["x" * (PART_BYTES // 2)] * 5)
    assert [(each.count, each.voids_from) for each in change.events("N", "store", 0)] == [(2, 0), (2, None), (1, None)]


@pytest.mark.parametrize("name", ['a"; drop table b', "a.b.c", "1a"])
def test_only_a_name_names_a_table(name):
    with pytest.raises(NodeError, match="not a table's name"):
        table_of(name)


@pytest.mark.parametrize(
    ("settings", "count"), [({}, 0), ({"saveDataSuccessExecution": "none"}, 1), ({"redactionPolicy": "all"}, 1)]
)
def test_a_memory_that_the_settings_would_erase_is_warned_of(settings, count):
    document = chain(chat_trigger("a"), ai_node("Memory", "memoryBufferWindow", 1.3), **settings)
    assert len(list(memory_warnings(parse_workflow(document, workflow_id="w")))) == count
