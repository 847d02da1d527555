"""Appends for one moment are written ahead of it, and nobody can tell."""

import asyncio
from datetime import UTC, datetime

import pytest

from scheduler.clock import Moment
from scheduler.errors import Duplicate, Outdated, Unavailable
from scheduler.log import timed_commit
from scheduler.writes import Guard
from tests.support.scheduler import job, note, until_waiting_for_locks
from tests.support.waiting import soon

INSTANT = datetime(2100, 1, 1, tzinfo=UTC)
CROWD = 20
HOLDERS = """
    select from pg_stat_activity
    where datname = current_database() and state = 'idle in transaction' and backend_xid is not null
"""


class HeldClock:
    """Stands a second before the instant until it is let go."""

    def __init__(self):
        self.reached = asyncio.Event()
        self.sleepers = 0

    def now(self):
        return INSTANT.timestamp() - (not self.reached.is_set())

    async def sleep_until(self, _):
        self.sleepers += 1
        await self.reached.wait()

    async def has_sleepers(self, count):
        async def enough():
            return self.sleepers >= count

        await soon(enough)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(timed_commit, "_LONGEST_HOLD", "10min")
    return HeldClock()


def append_all(log, clock, writes):
    moment = Moment(clock, INSTANT.timestamp())
    return asyncio.gather(*(log.append(write, on=moment) for write in writes), return_exceptions=True)


async def count_events(world):
    return await world.sql.fetchval("select count(*) from onceward.events")


async def test_a_crowd_is_written_early_and_seen_only_on_the_moment(world, clock):
    outcomes = append_all((await world.peer()).log, clock, map(job, range(CROWD)))
    await clock.has_sleepers(1)
    assert (len(await world.sql.fetch(HOLDERS)), await count_events(world), outcomes.done()) == (1, 0, False)
    clock.reached.set()
    assert await outcomes == [None] * CROWD
    commits = await world.sql.fetch("select at, count(*) from onceward.events group by txn::text, at")
    assert list(map(tuple, commits)) == [(INSTANT, CROWD)]


async def test_a_few_wait_for_the_moment_without_a_transaction(world, clock):
    outcomes = append_all((await world.peer()).log, clock, map(job, range(3)))
    await clock.has_sleepers(3)
    assert (await world.sql.fetch(HOLDERS), await count_events(world)) == ([], 0)
    clock.reached.set()
    assert (await outcomes, await count_events(world)) == ([None] * 3, 3)


async def test_a_verdict_is_that_of_the_moment(world, clock):
    log = (await world.peer()).log
    await log.append(note("definition"))
    early = job("early", guard=Guard("note:definition", 0))
    not_yet = job("not-yet", guard=Guard("note:later", 1))
    twins = [job(name, dedup_key="same") for name in ("first", "second")]
    outcomes = append_all(log, clock, [early, not_yet, *twins, *map(job, range(CROWD))])
    await clock.has_sleepers(1)
    await log.append(note("later", after_seq=0))
    clock.reached.set()
    verdicts = [outcome and type(outcome) for outcome in await outcomes]
    assert verdicts == [Outdated, None, None, Duplicate] + [None] * CROWD


async def test_a_change_of_definition_waits_for_those_that_rely_on_it(world, clock):
    log, publisher = (await world.peer("a")).log, (await world.peer("b")).log
    outcomes = append_all(log, clock, [job(n, guard=Guard("note:definition", 0)) for n in range(CROWD)])
    await clock.has_sleepers(1)
    change = asyncio.ensure_future(publisher.append(note("definition", "withdrawn")))
    await until_waiting_for_locks()
    clock.reached.set()
    await change
    assert await count_events(world) == CROWD + 1
    assert await outcomes == [None] * CROWD


async def test_a_crowd_whose_answer_was_lost_is_written_once(world, clock, monkeypatch):
    commit_on = timed_commit.TimedCommit._commit_on

    async def lose_the_answer(*args):
        await commit_on(*args)
        raise Unavailable

    monkeypatch.setattr(timed_commit.TimedCommit, "_commit_on", lose_the_answer)
    outcomes = append_all((await world.peer()).log, clock, map(job, range(CROWD)))
    await clock.has_sleepers(1)
    clock.reached.set()
    assert await outcomes == [None] * CROWD
    assert [row["at"] for row in await world.sql.fetch("select at from onceward.events")] == [INSTANT] * CROWD


async def test_postgres_takes_back_the_locks_of_a_writer_that_stands_still(world, clock, monkeypatch):
    monkeypatch.setattr(timed_commit, "_LONGEST_HOLD", "50ms")
    log, publisher = (await world.peer("a")).log, (await world.peer("b")).log
    relying = job("relying", guard=Guard("note:definition", 0))
    outcomes = append_all(log, clock, [relying, *map(job, range(CROWD))])
    await clock.has_sleepers(1)
    async with publisher.transaction() as transaction:
        await transaction.session.run_script("set local lock_timeout = '4s'")  # other transactions may idle for 5
        await transaction.append(note("definition", "withdrawn"))
    assert await count_events(world) == 1
    clock.reached.set()
    assert [outcome and type(outcome) for outcome in await outcomes] == [Outdated] + [None] * CROWD
    assert await count_events(world) == 1 + CROWD
