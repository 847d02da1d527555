import asyncio
import time
from types import SimpleNamespace

from app.services.executions.callers import Callers, Waiter
from engine.history.live import Piece
from scheduler.budget import Budget
from scheduler.database import Database
from scheduler.database.migrate import migrate
from tests.support.scheduler import Peer
from tests.support.waiting import DEADLINE_SECONDS, soon

EXECUTION = SimpleNamespace(id="1", caller={"mode": "streaming"}, created=SimpleNamespace(secret="s"))


async def test_lines_reach_another_instance_in_order_in_few_messages_that_nobody_else_can_read(database_url):
    async with Database(database_url) as database:
        await check_relaying(database)


async def check_relaying(database):
    await migrate(database)
    front, back = Peer(database, "front"), Peer(database, "back")
    callers, sender = (Callers(each.log, each.wakeups, 300, Budget("callers", 10)) for each in (front, back))
    overheard = []
    front.wakeups.subscribe(overheard.append)
    tasks = [asyncio.create_task(loop.run()) for loop in front.wakeups.loops + back.wakeups.loops]

    async def is_listening():
        back.wakeups.send("hello")
        return "hello" in overheard

    await soon(is_listening)
    lines = [f"private {number} {'é' * (9000 if number == 50 else 1)}\n" for number in range(200)]
    with Waiter(callers, asyncio.Event().wait) as waiter:
        waiter.expect_stream("1", "s")
        began, offset, heard = time.monotonic(), 0, ""
        for line in lines:
            sender.deliver_live(EXECUTION, Piece(0, 7, offset, line.encode()))
            offset += len(line.encode())
            await asyncio.sleep(0)
        seconds = time.monotonic() - began
        while len(heard) < len("".join(lines)):
            heard += await asyncio.wait_for(waiter.next_part(), DEADLINE_SECONDS)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert heard == "".join(lines)
    assert len([topic for topic in overheard if topic.startswith("streamed:")]) <= 11 + seconds * 10
    assert "private" not in str(overheard)
