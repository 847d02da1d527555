import asyncio
import base64
import json
import random
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch

import pytest

from scheduler.log.tail import EVERYTHING, ExpiredCursor, Filter, InvalidCursor, Position, before_last, read_after
from tests.support.scheduler import note

START = datetime(2020, 1, 1, tzinfo=UTC)
TIME = START.isoformat()


class Reader:
    def __init__(self, database, limit=100, only=EVERYTHING):
        self.database, self.limit, self.only, self.cursor = database, limit, only, None

    async def next_page(self):
        page = await read_after(self.database, self.cursor, self.limit, self.only)
        self.cursor = page.end.cursor
        return page.events

    async def next_types(self):
        return [event.type for event in await self.next_page()]


async def test_a_reader_sees_writers_that_commit_against_the_order_of_their_ids(world):
    slow, fast = await world.peer("a"), await world.peer("b")
    reader = Reader(fast.database)
    assert await reader.next_types() == []
    async with slow.log.transaction() as transaction:
        await transaction.append(note("slow", "first id"))
        await fast.log.append(note("fast", "second id"))
        assert await reader.next_types() == ["second id"]
        assert await reader.next_types() == []
    assert await reader.next_types() == ["first id"]
    assert await reader.next_types() == []


async def test_a_rolled_back_id_does_not_stall_a_reader(world):
    peer = await world.peer()
    reader = Reader(peer.database)
    await reader.next_page()

    async def roll_back():
        async with peer.log.transaction() as transaction:
            await transaction.append(note("x", "rolled back"))
            raise InterruptedError

    with pytest.raises(InterruptedError):
        await roll_back()
    await peer.log.append(note("x", "kept"))
    assert await reader.next_types() == ["kept"]


async def test_small_pages_beside_busy_writers_give_every_event_once_and_each_stream_in_order(world):
    peers = [await world.peer(name) for name in "abc"]

    async def write(peer):
        for number in range(40):
            await peer.log.append(note(number % 4, "one", "two"))

    reader, seen = Reader(peers[0].database, limit=7), []
    writers = asyncio.gather(*map(write, peers))
    while not writers.done():
        seen += await reader.next_page()
    while page := await reader.next_page():
        seen += page
    for number in range(4):
        assert [event.seq for event in seen if event.stream == f"note:{number}"] == list(range(1, 61))


async def test_after_a_restore_old_cursors_expire_and_a_new_one_sees_the_old_events(world):
    peer = await world.peer()
    reader = Reader(peer.database)
    # As a dump from a server whose transaction ids were far ahead.
    await world.sql.execute("""
        insert into onceward.events (txn, at, seq, version, progress, stream, type, instance, facts, data)
        values ('999999999999', now(), 1, 1, false, 'note:x', 'restored', 'a', '{}', '{}');
        update onceward.era set name = 'elsewhere'
    """)
    reader.cursor = Position("elsewhere", None, "1:1:", START, 0, 0).cursor
    with pytest.raises(ExpiredCursor):
        await reader.next_page()
    reader.cursor = None
    assert await reader.next_types() == ["restored"]
    await peer.log.append(note("x", "new"))
    assert await reader.next_types() == ["new"]


@pytest.mark.parametrize(
    "fields", [None, [None, "no snapshot", TIME, 0, 0], [None, "9:1:", TIME, 0, 0], ["1:9:", "1:9:", TIME, -1, 2**70]]
)
async def test_a_made_up_cursor_is_refused(world, fields):
    database = (await world.peer()).database
    era = await database.fetchval("tail.era")
    cursor = base64.urlsafe_b64encode(json.dumps([era, *fields]).encode()).decode() if fields else "nonsense é"
    with pytest.raises(InvalidCursor):
        await read_after(database, cursor, 10)


async def test_a_reader_far_behind_still_gets_the_slow_writer_that_it_passed(world):
    """The first writer is the newest transaction of the reader's snapshot, which therefore does not list it."""
    slow, fast = await world.peer("a"), await world.peer("b")
    reader = Reader(fast.database, only=Filter(types=["slow"]))
    async with fast.log.transaction() as early:
        await early.append(note("early"))
        late = slow.log.transaction()
        await (await late.__aenter__()).append(note("slow", "slow"))
        await early.append(note("early"))
    assert await reader.next_types() == []
    await late.__aexit__(None, None, None)
    for _ in range(int(await world.sql.fetchval("show max_connections")) + 10):
        await fast.log.append(note("later"))
    assert await reader.next_types() == ["slow"]


async def test_each_event_has_a_cursor_that_goes_on_just_after_it(world):
    peer = await world.peer()
    await peer.log.append(note("x", "a", "b"))
    start = (await read_after(peer.database, None, 1)).end.cursor
    await peer.log.append(note("x", "c", "d"))
    page = await read_after(peer.database, start, 10)
    rests = [(await read_after(peer.database, position.cursor, 10)).events for position in page.positions]
    assert [[event.type for event in rest] for rest in rests] == [["c", "d"], ["d"], []]


async def test_starting_from_now_or_from_the_last_few_misses_no_writer_in_progress(world):
    slow, fast = await world.peer("a"), await world.peer("b")
    async with slow.log.transaction() as transaction:
        await transaction.append(note("slow", "slow"))
        await fast.log.append(note("fast", "a", "b", "c"))
        cursors = [await before_last(fast.database, count) for count in (0, 2, 50)]
    pages = [await read_after(fast.database, cursor, 10) for cursor in cursors]
    assert [[event.type for event in page.events] for page in pages] == [
        ["slow"],
        ["b", "c", "slow"],
        ["a", "b", "c", "slow"],
    ]


async def test_every_filter_gives_what_reading_the_whole_log_would(world):
    """Ids have gaps and span several blocks, and times are out of order, as they are after a wait for a lock."""
    database = (await world.peer()).database
    await world.sql.execute(
        """
        insert into onceward.events
            (id, at, stream, seq, type, subject, schedule_id, version, progress, instance, facts, data)
        overriding system value
        select 23 * n, $1::timestamptz + make_interval(secs => n + case when n % 97 = 0 then -900 else 0 end),
               'note:' || n % 40, n, case when n % 131 = 0 then 'a.rare' when n % 3 = 0 then 'a_b' else 'a.b' end,
               nullif('w' || n % 7, 'w0'), case when n % 5 = 0 then 's' || n % 3 end, 1, false, 'a', '{}', '{}'
        from generate_series(1, 3000) n
        """,
        START,
    )
    await world.sql.execute("select setval('onceward.events_id_seq', 23 * 3000)")
    events = (await read_after(database, None, 5000)).events
    assert len(events) == 3000
    choose = random.Random(1).choice
    times = [None, None, *(START + timedelta(seconds=seconds) for seconds in (-5, 700, 1500, 2990, 4000))]
    for _ in range(40):
        only = Filter(
            choose([None] * 5 + ["note:3"]),
            choose([None, None, "w1", "w9"]),
            choose([None, None, "s1"]),
            choose([(), ["a.rare"], ["a_b"], ["a.*"], ["a.rare", "a_b"]]),
            choose(times),
            choose(times),
        )
        expected = [event for event in events if passes(event, only)]
        reader, read = Reader(database, choose([3, 200]), only), []
        for _ in range(4):
            read += await reader.next_page()
        assert read == expected[: 4 * reader.limit], only
        assert (await read_after(database, await before_last(database, 30, only), 99, only)).events == expected[-30:]


def passes(event, only):
    return (
        all(getattr(only, name) in (None, getattr(event, name)) for name in ("stream", "subject", "schedule_id"))
        and any(fnmatch(event.type, pattern) for pattern in only.types or ["*"])
        and (only.since is None or event.at >= only.since)
        and (only.until is None or event.at < only.until)
    )
