import asyncio

import pytest

from engine.context.node_type import NodeType
from engine.history import events
from engine.model.errors import NodeError
from engine.nodes.registry import node_types
from tests.support.engine import MemoryJournal, created, finish, outputs_of
from tests.support.workflows import chain, node, wait, webhook


class Count(NodeType):
    """Adds one to a counter, and gives the sum."""

    TYPE = "n8n-nodes-base.count"
    VERSIONS = (1,)

    async def execute(self, context):
        kind = context.node.parameters.get("kind", "global")
        count = (await context.static_data(kind)).get("count", 0) + 1
        context.save_static_data(kind, {"count": count})
        await context.wait("pause", context.now() + 1)
        if context.node.parameters.get("fail"):
            raise NodeError("after counting")
        return [[{"json": {"count": count}}]]


@pytest.fixture(autouse=True)
def _count_node(monkeypatch):
    monkeypatch.setitem(node_types(), Count.TYPE, [Count()])


async def test_an_execution_sees_its_own_changes_and_a_node_its_own_scope(runtime):
    document = chain(webhook(), node("A", "count"), node("Own", "count", {"kind": "node"}), node("B", "count"))
    execution = await finish(runtime, document, MemoryJournal([created(document)], {"global": ({"count": 10}, 1)}))
    assert [outputs_of(execution, name) for name in ("A", "Own", "B")] == [[[{"count": n}]] for n in (11, 1, 12)]


@pytest.mark.parametrize("fails", [False, True])
async def test_a_change_is_committed_with_the_end_of_its_node_and_no_earlier(runtime, fails):
    document = chain(webhook(), node("A", "count", {"fail": fails}))
    await finish(runtime, document, journal := MemoryJournal([created(document)]))
    assert journal.commits == [
        ["static_data.read", "wait.started"],
        ["static_data.saved", "node.failed" if fails else "node.finished", "execution.finished"],
    ]


async def test_a_node_that_is_restarted_sees_what_it_saw_before(runtime):
    document = chain(webhook(), node("A", "count"))
    await finish(runtime, document, journal := MemoryJournal([created(document)]))
    survivor = MemoryJournal(journal.history[:3], {"global": ({"count": 50}, 1)})
    assert outputs_of(await finish(runtime, document, survivor)) == [[{"count": 1}]]


async def test_after_a_long_wait_it_is_read_anew(runtime):
    document = chain(webhook(), node("A", "count"), wait("Wait", 86400), node("B", "count"))
    await finish(runtime, document, journal := MemoryJournal([created(document)]))
    assert sum(isinstance(event, events.StaticDataRead) for event in journal.history) == 2


def dedupe(**options):
    parameters = {
        "operation": "removeItemsSeenInPreviousExecutions",
        "dedupeValue": "={{ $json.v }}",
        "options": options,
    }
    return chain(webhook(), node("Dedupe", "removeDuplicates", parameters, version=2))


async def kept(runtime, document, journal):
    return [each["v"] for each in outputs_of(await finish(runtime, document, journal))[0]]


async def test_of_executions_that_read_the_same_history_one_keeps_a_value(runtime):
    document, store, all_have_read = dedupe(), {}, asyncio.Barrier(3)

    class Racing(MemoryJournal):
        async def read_static_data(self, scope):
            found = await super().read_static_data(scope)
            if found[1] == 0:
                await all_have_read.wait()
            return found

    journals = [Racing([created(document, [{"v": "shared"}, {"v": own}])], store) for own in "abc"]
    results = await asyncio.gather(*(kept(runtime, document, journal) for journal in journals))
    assert sorted(value for result in results for value in result) == ["a", "b", "c", "shared"]


async def test_a_crash_after_values_were_marked_as_seen_does_not_lose_them(runtime):
    document = dedupe()
    await finish(runtime, document, journal := MemoryJournal([created(document, [{"v": "a"}])]))
    assert journal.commits[0] == ["static_data.updated"]
    assert await kept(runtime, document, MemoryJournal(journal.history[:2], journal.static_data)) == ["a"]


async def test_a_full_history_forgets_its_oldest_values(runtime):
    document, store = dedupe(historySize=3), {}
    journals = (MemoryJournal([created(document, [{"v": v} for v in values])], store) for values in ["ab", "cd", "ab"])
    assert [await kept(runtime, document, journal) for journal in journals] == [["a", "b"], ["c", "d"], ["a"]]
