import asyncio

from scheduler.schedules.runs import Pending
from scheduler.schedules.turns import Turns


class CountingDatabase:
    def __init__(self, streams):
        self.streams = streams
        self.queries = 0

    async def fetch(self, *_):
        self.queries += 1
        return [{"stream": stream} for stream in self.streams]


async def test_a_backlog_shares_one_query_and_only_its_oldest_run_goes():
    database = CountingDatabase([f"run:job:1:2030-01-07T12:00:{second:02}.000Z" for second in range(60)])
    turns = Turns(database)
    goes = await asyncio.gather(*(turns.comes_soon(Pending.of(stream)) for stream in database.streams))
    assert (goes, database.queries) == ([True] + [False] * 59, 1)
