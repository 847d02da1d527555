import asyncio
import json
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

import sql
from app.services import integrity
from scheduler.errors import Duplicate
from scheduler.log.tail import read_after
from scheduler.retention import REVISIT_AFTER, sweep
from scheduler.writes import Entry, Guard, Move, Write
from tests.support.reads import most_rows
from tests.support.storage import DAY
from tests.support.waiting import soon


async def fill(storage, name, count, facts="{}", length=2):
    """Many finished streams at once."""
    await storage.connection.execute(
        """insert into onceward.events
               (at, seq, epoch, version, progress, stream, type, instance, task_state, facts, data)
           select onceward.now(), seq, 0, 1, false, 'job:' || $1 || n, 'job.step', 'test',
                  case seq when $4 then 'done' end, $3::jsonb, '{}'
           from generate_series(1, $2) n, generate_series(1, $4) seq""",
        *(name, count, facts, length),
    )


async def note(storage, stream, event_type="thing.changed"):
    await storage.log.append(Write(stream, [Entry(event_type)]))


async def test_success_and_failure_have_ages_of_their_own_counted_from_the_end(storage):
    for stream in ("job:good", "job:bad", "job:stopped", "job:long", "run:plain"):
        await storage.begin(stream)
    await storage.end("job:good", status="success")
    await storage.end("job:bad", status="error")
    await storage.end("job:stopped", status="canceled")
    await storage.end("run:plain")
    await storage.later(2 * DAY)
    await storage.end("job:long", status="success")

    await storage.sweep("succeeded", DAY)
    await storage.sweep("failed", 3 * DAY)
    assert await storage.streams() == {"job:bad", "job:stopped", "job:long"}

    await storage.later(2 * DAY)
    await storage.sweep("failed", 3 * DAY)
    assert await storage.streams() == {"job:long"}


async def test_an_unfinished_stream_stays_however_old_and_so_does_a_dead_letter(storage):
    states = ("waiting", "running", "suspect", "dead")
    for state in states:
        await storage.begin(f"job:{state}", move=Move(state))
    await storage.finished("job:reopened")
    await storage.begin("job:reopened")
    await storage.later(1000 * DAY)
    for age_class in ("succeeded", "failed", "history"):
        await storage.sweep(age_class)
    assert await storage.streams() == {f"job:{state}" for state in (*states, "reopened")}


async def test_a_child_stays_until_its_parent_has_finished(storage):
    await storage.begin("job:parent")
    await storage.finished("job:child", {"parent": "job:parent"})
    await storage.finished("job:orphan", {"parent": "job:gone"})
    await storage.later(2 * DAY)
    await storage.sweep()
    assert await storage.streams() == {"job:parent", "job:child"}

    await storage.end("job:parent")
    await storage.later(REVISIT_AFTER)
    await storage.sweep()  # finds nothing new, and starts over
    await storage.sweep()
    assert await storage.streams() == {"job:parent"}


async def test_a_dedup_key_lives_a_day_at_least_and_no_longer_than_its_event(storage):
    await storage.finished("job:keyed", dedup_key="key")
    await storage.begin("job:signalled")
    await storage.log.append(Write.signal("job:signalled", Entry("job.signalled"), dedup_key="other"))
    await storage.end("job:signalled")
    await storage.finished("job:plain")
    await storage.later(DAY - timedelta(minutes=5))
    await storage.sweep(age=timedelta(0))
    assert await storage.streams() == {"job:keyed", "job:signalled"}
    with pytest.raises(Duplicate):
        await storage.begin("job:again", dedup_key="key")

    await storage.later(timedelta(minutes=5))
    await storage.sweep(age=timedelta(0))
    await storage.begin("job:again", dedup_key="key")
    assert await storage.streams() == {"job:again"}


async def test_a_definition_keeps_its_last_event_until_it_is_deleted(storage):
    for _ in range(3):
        await note(storage, "thing:live")
        await note(storage, "thing:gone")
    await note(storage, "thing:gone", "thing.deleted")
    await note(storage, "thing:back", "thing.deleted")
    await note(storage, "thing:back")
    await storage.later(2 * DAY)
    await storage.sweep("history")
    assert await storage.streams() == {"thing:live", "thing:back"}
    assert [event.seq for event in await storage.log.read("thing:live")] == [3]
    await storage.begin("job:1", guard=Guard("thing:live", 3))

    await note(storage, "thing:live")
    await storage.later(2 * DAY)
    await storage.sweep("history")
    assert [event.seq for event in await storage.log.read("thing:live")] == [4]


async def test_a_pile_of_spared_streams_is_passed_once_and_holds_up_nothing(storage):
    await storage.begin("job:parent")
    await fill(storage, "child", 2500, '{"parent": "job:parent"}')
    await storage.finished("job:behind")
    assert await storage.sweep(age=timedelta(0)) == 3
    assert "job:behind" not in await storage.streams()
    assert await storage.sweep(age=timedelta(0)) == 1
    assert len(await storage.streams()) == 2501


async def test_a_batch_of_long_streams_is_cut_short_but_never_inside_a_stream(storage):
    await fill(storage, "long", 4, length=7000)
    assert await sweep(storage.database, "succeeded", timedelta(0)) == 0
    assert await storage.connection.fetchval("select count(*) from onceward.events") == 7000
    await storage.sweep(age=timedelta(0))
    assert await storage.streams() == set()


async def test_many_sweepers_beside_a_reader_a_verify_and_a_rebuild(storage):
    await fill(storage, "old", 3000)
    cursor = (await read_after(storage.database, None, 10)).end.cursor
    await storage.later(2 * DAY)
    fresh = [f"job:new{n}" for n in range(20)]
    report, *_ = await asyncio.gather(
        integrity.verify(storage.database),
        integrity.rebuild(storage.database, 15),
        *(storage.sweep() for _ in range(4)),
        *(storage.begin(stream) for stream in fresh),
    )
    assert report.problems == []
    assert await storage.streams() == set(fresh)
    assert sorted(event.stream for event in (await read_after(storage.database, cursor, 100)).events) == sorted(fresh)


async def test_a_sweep_waits_for_a_rebuild_before_it_removes_anything(storage):
    await storage.finished("job:old")
    async with storage.database.transaction("integrity.begin_rebuild"):
        sweeping = asyncio.create_task(storage.sweep(age=timedelta(0)))
        waiting = "select pid from pg_locks where not granted and relation = 'onceward.tasks'::regclass"
        await soon(lambda: storage.connection.fetch(waiting))
    await sweeping
    assert await storage.streams() == set()


async def test_the_database_refuses_every_other_change(storage):
    await storage.begin("job:open")
    await storage.finished("job:over")
    await storage.finished("job:other")
    for statement in (
        "delete from onceward.events where stream = 'job:over'",
        "update onceward.events set data = '1'",
        "truncate onceward.events",
        "select onceward.forget('{job:open}', '{1}')",
        "select onceward.forget('{job:over}', '{1}')",
        "select onceward.forget('{job:other}', '{2}'); delete from onceward.events where stream = 'job:over'",
        "set local onceward.forgetting = on; delete from onceward.events",
        "set local onceward.forgetting = on; update onceward.events set data = '1'",
        "set local onceward.forgetting = on; truncate onceward.events",
    ):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await storage.connection.execute(statement)
    assert await storage.connection.fetchval("select count(*) from onceward.events") == 5


@pytest.mark.parametrize("analyzed", [False, True])
async def test_finding_a_batch_reads_only_the_batch(storage, analyzed):
    await fill(storage, "failed", 5000, '{"status": "error"}')
    await fill(storage, "good", 5000)
    if analyzed:
        await storage.connection.execute("analyze")
    await storage.connection.execute(sql.query("retention.begin"))
    arguments = ("succeeded", datetime.min.replace(tzinfo=UTC), 0, timedelta(0), DAY, 10)
    text = await storage.connection.fetchval(
        "explain (analyze, format json) " + sql.query("retention.next_batch"), *arguments
    )
    await storage.connection.execute("rollback")

    assert "events_by_age" in text
    assert most_rows(json.loads(text)[0]["Plan"]) <= 20


async def test_a_stream_of_which_another_transaction_holds_a_row_is_left_for_the_next_round(storage):
    await fill(storage, "old", 50)
    await storage.later(2 * DAY)
    await storage.connection.execute("begin; select from onceward.events where stream = 'job:old7' for share")
    await storage.sweep()
    await storage.connection.execute("commit")
    assert await storage.streams() == {"job:old7"}
    await storage.later(REVISIT_AFTER)
    await storage.sweep()
    await storage.sweep()
    assert await storage.streams() == set()
