import asyncio

from scheduler.log.actors import acting_as, attributed
from scheduler.writes import Entry, Write


async def facts_written():
    return attributed([Write("a:1", [Entry("a.changed", {"n": 1})])])[0].entries[0].facts


async def test_only_the_task_that_acts_is_named_and_only_while_it_acts():
    with acting_as("key:alice"):
        assert await facts_written() == {"n": 1, "actor": "key:alice"}
        assert await asyncio.create_task(facts_written()) == {"n": 1}
    assert await facts_written() == {"n": 1}
