"""The sweep does not run here, so an answer arrives only if it is looked for."""

import asyncio
from types import SimpleNamespace

import pytest

from app.services.executions.callers import Callers, Waiter
from app.services.executions.journal import entry_of
from engine.history.events import ResponseSent
from engine.model.responses import respond
from scheduler.budget import Budget
from scheduler.database import Database
from scheduler.database.migrate import migrate
from scheduler.writes import Write
from tests.support.scheduler import Peer
from tests.support.waiting import DEADLINE_SECONDS


async def test_a_caller_who_turns_out_to_be_a_repeat_finds_the_answer_that_it_was_given_before(database_url):
    async with Database(database_url) as database:
        await migrate(database)
        peer, sent = Peer(database, "a"), ResponseSent(respond("done"), "click")
        await peer.log.append(Write("execution:1", [entry_of(sent)]))
        callers = Callers(peer.log, peer.wakeups, 300, Budget("callers", 10))
        reader = asyncio.create_task(callers.loops[0].run())
        with Waiter(callers, asyncio.Event().wait) as waiter:
            for _ in range(2):
                waiter.expect("1", "click", from_log=True)
                assert await asyncio.wait_for(waiter.next_part(), DEADLINE_SECONDS) == sent.response
        reader.cancel()


@pytest.mark.parametrize(("fingerprint", "call", "count"), [(None, None, 0), ("f", None, 1), (None, "click", 1)])
async def test_other_instances_hear_of_an_answer_only_if_a_repeat_may_wait_there(fingerprint, call, count):
    hints = []
    callers = Callers(None, SimpleNamespace(subscribe=lambda _: None, send=hints.append), 300, Budget("callers", 10))
    with Waiter(callers, asyncio.Event().wait) as waiter:
        waiter.expect("1", call)
        execution = SimpleNamespace(id="1", created=SimpleNamespace(fingerprint=fingerprint))
        callers.deliver(execution, ResponseSent(respond("done"), call))
        assert ((await waiter.next_part())["body"], len(hints)) == ("done", count)
