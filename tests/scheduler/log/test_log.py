import asyncio
import json

import asyncpg
import pytest

from scheduler.database import Database
from scheduler.database.migrate import migrate
from scheduler.errors import Behind, Duplicate, Outdated, Stale, Unavailable
from scheduler.log import batch
from scheduler.writes import DONE, Entry, Guard, Write
from tests.support.scheduler import job, note, until_waiting_for_locks


async def outcomes(*appends):
    return [type(outcome) if outcome else None for outcome in await asyncio.gather(*appends, return_exceptions=True)]


async def test_concurrent_appends_share_two_commits(world):
    log = (await world.peer()).log
    await asyncio.gather(*(log.append(job(number)) for number in range(100)))
    commits = await world.sql.fetch("select count(*) from onceward.events group by txn::text")
    assert [row["count"] for row in commits] == [50, 50]


async def test_appends_to_one_stream_keep_their_order(world):
    log = (await world.peer()).log
    await asyncio.gather(*(log.append(note("x", f"{n}a", f"{n}b")) for n in range(5)))
    assert await world.types("note:x") == [f"{n}{part}" for n in range(5) for part in "ab"]


async def test_racing_appends_with_one_dedup_key_give_one_event(world):
    logs = [(await world.peer(name)).log for name in "abc"]
    results = await outcomes(*(logs[n % 3].append(job(n, dedup_key="cause")) for n in range(30)))
    assert (results.count(None), results.count(Duplicate)) == (1, 29)
    assert await world.sql.fetchval("select count(*) from onceward.events") == 1


async def test_the_loser_of_a_race_for_a_key_learns_who_won_and_its_neighbours_are_written(world):
    first, second = (await world.peer("a")).log, (await world.peer("b")).log
    async with first.transaction() as transaction:
        await transaction.append(job("winner", dedup_key="cause"))
        loser = asyncio.ensure_future(second.append(job("loser", dedup_key="cause")))
        neighbour = asyncio.ensure_future(second.append(job("neighbour")))
        await neighbour
    with pytest.raises(Duplicate) as refusal:
        await loser
    assert refusal.value.original_stream == "job:winner"
    assert [bool(await world.task(f"job:{name}")) for name in ("winner", "loser", "neighbour")] == [True, False, True]


@pytest.mark.parametrize(
    ("bad", "refusal"),
    [
        (job("new", dedup_key="taken"), Duplicate),
        (job("old"), Behind),
        (job("new", guard=Guard("job:old", 7)), Outdated),
        (Write("job:old", [Entry("x")], needs_task=True, epoch=1), Stale),
        (Write.signal("job:unknown", Entry("x")), Stale),
        (Write("job:new", [Entry("x", data="not json")]), asyncpg.InvalidTextRepresentationError),
        (Write("job:new", [Entry("x", {"fact": "\0"})]), asyncpg.UntranslatableCharacterError),
        (Write("job:new", [Entry("x", {"fact": object()})]), TypeError),
    ],
)
async def test_a_bad_write_fails_its_whole_append_and_never_the_batch(world, bad, refusal):
    log = (await world.peer()).log
    await log.append(job("old", dedup_key="taken"))
    results = await outcomes(log.append(job("before")), log.append(job("partner"), bad), log.append(job("after")))
    assert results == [None, refusal, None]
    streams = await world.sql.fetch("select stream from onceward.events order by stream")
    assert [row["stream"] for row in streams] == ["job:after", "job:before", "job:old"]


async def test_an_append_whose_answer_was_lost_is_written_once(world, monkeypatch):
    log = (await world.peer()).log
    await log.append(job("ending"))
    send, sent = batch.send, []

    async def lose_the_first_answer(*args):
        sent.append(await send(*args))
        if len(sent) == 1:
            raise Unavailable
        return sent[-1]

    monkeypatch.setattr(batch, "send", lose_the_first_answer)
    ending = Write("job:ending", [Entry("job.ended")], DONE, needs_task=True)
    results = await outcomes(log.append(job("new", dedup_key="k")), log.append(note("x")), log.append(ending))
    assert (results, len(sent)) == ([None] * 3, 2)
    assert await world.sql.fetchval("select count(*) from onceward.events") == 4


async def test_an_append_that_relies_on_a_definition_waits_for_its_change_and_is_refused(world):
    publisher, caller = (await world.peer("a")).log, (await world.peer("b")).log
    await publisher.append(note("definition"))
    async with publisher.transaction() as transaction:
        await transaction.append(note("definition", "withdrawn"))
        late = asyncio.ensure_future(caller.append(job("late", guard=Guard("note:definition", 1))))
        await until_waiting_for_locks()
    with pytest.raises(Outdated):
        await late


async def test_data_comes_back_unchanged(world):
    log = (await world.peer()).log
    data = json.dumps({"z": "nul \0 half \ud83d", "a": 9007199254740993})
    await log.append(Write("note:x", [Entry("noted", data=data)]))
    assert [event.data for event in await log.read("note:x")] == [data]


@pytest.mark.parametrize(
    "change",
    [
        "update onceward.events set type = 'other'",
        "delete from onceward.events",
        "truncate onceward.events",
        "set session_replication_role = replica; delete from onceward.events",
    ],
)
async def test_the_database_refuses_to_alter_the_log(world, change):
    await (await world.peer()).log.append(note("x"))
    with pytest.raises(asyncpg.InsufficientPrivilegeError, match="append-only"):
        await world.sql.execute(change)
    assert await world.types("note:x") == ["noted"]


@pytest.mark.parametrize(("stream", "constraint"), [("note:x", "events_stream_seq"), ("note:y", "events_dedup_key")])
async def test_the_database_itself_keeps_positions_and_keys_unique(world, stream, constraint):
    await (await world.peer()).log.append(note("x", dedup_key="k"))
    columns = "at, seq, version, progress, type, dedup_key, instance, facts, data"
    with pytest.raises(asyncpg.UniqueViolationError, match=constraint):
        await world.sql.execute(
            f"insert into onceward.events (stream, {columns}) select $1, {columns} from onceward.events", stream
        )


async def test_instances_that_start_together_migrate_once(database_url):
    async def start():
        async with Database(database_url) as database:
            await migrate(database)
            return await database.fetch("database.applied_migrations")

    first, *others = await asyncio.gather(*(start() for _ in range(4)))
    assert first
    assert others == [first] * 3
