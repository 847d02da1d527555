"""Connections that fall silent, and transactions that stay open."""

import asyncio
import json
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from structlog.testing import capture_logs

from app.services.queries import status
from scheduler.database import Database, TimeLimits, retry_on_outage
from scheduler.database.watchdog import Watchdog
from scheduler.errors import Unavailable
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.writes import DONE, Entry, Write
from tests.support.postgres import WAITING_FOR_A_LOCK
from tests.support.relay import Relay
from tests.support.scheduler import claim_due, job, note
from tests.support.waiting import DEADLINE_SECONDS, soon

LEASE_SECONDS = 0.9
DUE = "select from onceward.tasks where (kind, state, priority) = ('job', 'waiting', 0) and due_at <= now() limit 1"


@pytest.fixture(autouse=True)
def _short_limits(monkeypatch):
    monkeypatch.setattr("scheduler.database._LEAST_SECONDS", 0)


class BlackHole(Relay):
    """Swallows what passes one way on the connections that are open, and lets new ones through."""

    swallowed = frozenset()

    def __init__(self, url):
        super().__init__(url)
        self.readers = []

    async def _copy(self, reader, writer):
        self.readers.append(reader)
        try:
            while data := await reader.read(65536):
                if reader not in self.swallowed:
                    writer.write(data)
        finally:
            writer.close()


async def claim(log):
    return await claim_due(log, "job", "waiting", limit=1, ahead=0, lease_seconds=600)


@pytest.mark.parametrize("lost", [slice(0, None, 2), slice(1, None, 2)], ids=["requests", "answers"])
async def test_an_append_on_a_silent_connection_is_sent_again_on_a_new_one(world, migrated_url, lost, monkeypatch):
    monkeypatch.setattr("scheduler.database._STATEMENT_SECONDS", 3600)  # only the lease can end the wait
    hole = BlackHole(migrated_url)
    async with await asyncio.start_server(hole.serve, "127.0.0.1", 0) as server:
        login = urlencode({**hole.login, "sslmode": "disable", "connect_timeout": 60})
        url = f"postgresql://127.0.0.1:{server.sockets[0].getsockname()[1]}?{login}"
        async with Database(url, lease_seconds=LEASE_SECONDS) as database:
            log = Log(database, Wakeups(database, "a"), "a")
            await log.append(note("x", "before"))
            hole.swallowed = set(hole.readers[lost])
            await asyncio.wait_for(log.append(note("x", "after")), DEADLINE_SECONDS)
    assert await world.types("note:x") == ["before", "after"]


async def test_a_statement_that_is_only_slow_gets_longer_each_time(world, migrated_url):
    async def sleep():
        async with database.session() as session:
            await session.run_script("select pg_sleep(0.4)")

    async with Database(migrated_url, lease_seconds=LEASE_SECONDS) as database:
        with pytest.raises(Unavailable):
            await sleep()
        await asyncio.wait_for(retry_on_outage(sleep), DEADLINE_SECONDS)


def test_quick_uses_of_a_statement_leave_a_slow_one_its_longer_try(monkeypatch):
    def quick_answer_at(moment):
        monkeypatch.setattr("scheduler.database.time", SimpleNamespace(monotonic=lambda: moment))
        limits.note_answer("append", began=moment)
        return limits.of("append")

    limits = TimeLimits(5)
    assert quick_answer_at(100) == 5
    limits.extend("append", too_short=5)
    assert [quick_answer_at(moment) for moment in (100, 102, 106)] == [10, 10, 5]


async def test_a_statement_that_was_given_up_on_keeps_no_session_while_a_rebuild_lasts(world, migrated_url):
    async def nobody_waits():
        return not await world.sql.fetch(WAITING_FOR_A_LOCK)

    await (await world.connect()).execute("begin; lock onceward.tasks in exclusive mode")
    async with Database(migrated_url, lease_seconds=LEASE_SECONDS) as database:
        with pytest.raises(Unavailable):
            await database.fetch("tasks.lock_due", "job", "waiting", 0, 1)
        await soon(nobody_waits)


async def test_a_peer_ends_the_transaction_of_a_frozen_instance_and_no_other(world, migrated_url):
    frozen, stranger = await world.peer("frozen"), await world.connect()
    await frozen.log.append(job("locked"))
    await stranger.execute("begin; select pg_current_xact_id()")
    async with Database(migrated_url, lease_seconds=LEASE_SECONDS) as database, frozen.database.session() as session:
        await session.run_script("begin; select from onceward.tasks for update")  # with no timeout of its own
        other = await world.peer("other")
        assert await claim(other.log) == []

        async def evict_and_claim():
            await retry_on_outage(Watchdog(database).evict_silent)
            return await claim(other.log)

        assert [each.stream for each in await soon(evict_and_claim)] == ["job:locked"]
        with pytest.raises(Unavailable):
            await session.execute("database.commit")
    assert await stranger.execute("commit") == "COMMIT"


async def test_a_held_snapshot_is_named_and_claims_go_on_and_are_cheap_again_after_it(world, monkeypatch):
    async def pages_per_claim():
        plan = await world.sql.fetchval(f"explain (analyze, buffers, format json) {DUE}")
        return sum(json.loads(plan)[0]["Plan"][f"Shared {how} Blocks"] for how in ("Hit", "Read"))

    monkeypatch.setattr("scheduler.database.watchdog._WARN_AFTER", timedelta(0))
    monkeypatch.setattr(status, "_SNAPSHOT_OLD_AFTER", timedelta(0))
    peer, backup = await world.peer(), await world.connect()
    await world.sql.execute("set enable_seqscan = off; set enable_bitmapscan = off")
    await backup.execute("set application_name = 'backup'; begin isolation level repeatable read; select 1")
    async with peer.log.transaction() as transaction:
        await transaction.append_each([job(number) for number in range(2000)])
        await transaction.append_each([Write(f"job:{n}", [Entry("job.ended")], DONE, True) for n in range(2000)])
    await peer.log.append(job("live"))
    await world.sql.execute("vacuum onceward.tasks")
    held_back = await pages_per_claim()
    assert [each.stream for each in await claim(peer.log)] == ["job:live"]

    async def is_named():  # other tests' transactions on this server may be older for a while
        with capture_logs() as lines:
            await Watchdog(peer.database).warn_of_snapshot()
        problems = " ".join((await status.status(peer.database))["problems"])
        return [line["application"] for line in lines] == ["backup"] and f"{backup.get_server_pid()} of" in problems

    async def is_cheap_again():
        await world.sql.execute("vacuum onceward.tasks")
        return await pages_per_claim() < held_back / 4

    await soon(is_named)
    await backup.execute("commit")
    await soon(is_cheap_again)
