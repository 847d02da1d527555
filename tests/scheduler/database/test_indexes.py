"""Instances give back the space of bloated indexes, with no operator and no leader."""

import asyncio

import pytest

from scheduler.database import indexes
from scheduler.database.indexes import RETRY_AFTER, tend_indexes
from scheduler.errors import Unavailable
from tests.support.indexes import bloat, bytes_of
from tests.support.postgres import WAITING_FOR_A_LOCK
from tests.support.scheduler import job

INVALID = "select indexrelid::regclass::text from pg_index where not indisvalid"


@pytest.fixture(autouse=True)
def _small_gains_count(monkeypatch):
    monkeypatch.setattr(indexes, "_LEAST_WASTE", 100_000)
    monkeypatch.setattr(indexes, "_REST_PER_STEP", 0)


async def steps_taken(database):
    steps = 0
    while await tend_indexes(database) == 0:
        steps += 1
    return steps


async def test_a_bloated_index_is_rebuilt_once_and_a_full_one_never(world):
    database = (await world.peer()).database
    await bloat(world.sql, keep=20_000)
    assert await steps_taken(database) == 0
    full = await bytes_of(world.sql)
    await world.sql.execute("delete from onceward.nudges where id > 4000")
    await world.sql.execute("analyze onceward.nudges")
    assert await steps_taken(database) == 1
    assert await bytes_of(world.sql) < full / 4


async def test_an_index_of_long_values_is_not_rebuilt_again_and_again(world):
    long = "(select string_agg(md5(n || '-' || part), '') from generate_series(1, 20) part)"
    await world.sql.execute(f"insert into onceward.nudges (gate, key) select {long}, '' from generate_series(1, 500) n")
    await world.sql.execute("analyze onceward.nudges")
    assert await steps_taken((await world.peer()).database) == 1


async def test_nothing_begins_under_a_held_snapshot(world, monkeypatch):
    monkeypatch.setattr(indexes, "_OLD_SNAPSHOT", 0 * RETRY_AFTER)
    await bloat(world.sql)
    await (await world.connect()).execute("begin isolation level repeatable read; select")
    assert await steps_taken((await world.peer()).database) == 0


async def test_a_slow_rebuild_holds_up_no_writer_and_is_cleared_away_if_it_is_cut_off(world):
    a, b, writer = await world.peer("a"), await world.peer("b"), await world.connect()
    await bloat(world.sql)
    bloated = await bytes_of(world.sql)
    await writer.execute("begin; lock onceward.nudges in row exclusive mode")
    rebuilding = asyncio.create_task(tend_indexes(a.database))
    await world.someone_is_blocked()
    await world.advance(2 * RETRY_AFTER.total_seconds())
    assert await steps_taken(b.database) == 0
    await world.sql.execute("insert into onceward.nudges (gate, key) values ('g', '')")
    await b.log.append(job("beside"))

    await world.sql.execute(f"select pg_terminate_backend(pid, 30000) from ({WAITING_FOR_A_LOCK}) blocked")
    with pytest.raises(Unavailable):
        await rebuilding
    await writer.execute("commit")
    assert len(await world.sql.fetch(INVALID)) == 1
    assert await steps_taken(b.database) == 2
    assert (await world.sql.fetch(INVALID), await bytes_of(world.sql) < bloated / 10) == ([], True)


async def test_instances_that_ask_together_do_the_work_once(world):
    await bloat(world.sql)
    databases = [(await world.peer(name)).database for name in "abc"]
    assert sum(await asyncio.gather(*map(steps_taken, databases))) == 1


async def test_a_large_log_of_release_0_1_0_gets_its_new_index_afterwards_and_is_searched_meanwhile(world):
    async def found():
        search = """json_populate_record(null::onceward.search,
                    json_build_object('subject', 'rare', 'reading', pg_current_snapshot()::text))"""
        ids = f"select onceward.find_events({search}, 1, 6000, 5, $1)"
        return [await world.sql.fetchval(ids, last) for last in (False, True)]

    definitions = "select indexdef from pg_indexes where tablename = 'events' order by 1"
    expected = await world.sql.fetch(definitions)
    await world.sql.execute(
        """drop index onceward.events_by_range;
           create index events_by_subject on onceward.events (type, coalesce(subject, ''), id);
           insert into onceward.events (at, instance, stream, seq, type, subject, version, progress, facts, data)
           select now(), '', 'note:' || n, 1, 'noted', case when n between 2900 and 3100 then 'rare' end,
                  1, false, '{}', '{}'
           from generate_series(1, 6000) n"""
    )
    assert await found() == [[2900, 2901, 2902, 2903, 2904], [3100, 3099, 3098, 3097, 3096]]
    before = await found()
    assert await steps_taken((await world.peer()).database) == 2
    assert (await world.sql.fetch(definitions), await found()) == (expected, before)
