"""However many wait and however many messages are kept, each step reads a few rows."""

from datetime import timedelta

import pytest

from app.services.messages.streams import sending, taking
from engine.model.messages import Message
from scheduler.log import Transaction
from scheduler.writes import READY, Entry, Write
from tests.support.reads import rows_read

FAKES_ROWS = True
MANY = 50_000

ALL_ROWS_READ = """
select sum(pg_stat_get_xact_tuples_returned(oid))::bigint from pg_class where relnamespace = 'onceward'::regnamespace
"""
MESSAGE = Message.of("paid", "busy", None)
BUSY = MESSAGE.mailbox.digest
# Half have a mailbox each. The newer half share one, which tempts the planner to read in the order of ids.
FILL = f"""
insert into onceward.waiters select 'job:w' || n, '0', box, n from generate_series(1, {MANY}) n,
lateral (select case when n > {MANY // 2} then '{BUSY}' else md5(n::text) end) boxes (box);
insert into onceward.messages select position, mailbox from onceward.waiters;
insert into onceward.requests (id, workflow_id, key, bytes, data)
select n, case when n > {MANY // 2} then '' else 'w' end, '', 4, 'null' from generate_series(1, {MANY}) n;
"""


def deliver(number):
    """All that the sender, the message's task and the receiver ask."""
    message_id, stream, wait = MANY + number, f"job:{number}", {"mailbox": BUSY, "key": "0"}

    async def work(database):
        async with database.session() as session:
            transaction = Transaction(session, "test")
            await transaction.append(Write(stream, [Entry("step.started", wait)], READY), sending(message_id, MESSAGE))
            assert await session.fetch("messages.next_waiter", BUSY, message_id, 0)
            await transaction.append(Write.signal(stream, Entry("message.arrived", wait)))
            assert len(await session.fetch("messages.filled_mailboxes", ["empty", BUSY])) == 1
            assert await session.fetch("messages.oldest", BUSY)
            assert await session.fetch("messages.kept", message_id)
            await transaction.append(taking(message_id, BUSY, stream))
            await session.fetch("requests.open")
            await session.fetch("requests.next_messages", 5, 1000)
            await session.fetch("requests.take_starts", "w", 5, 1000, timedelta(seconds=5))

    return work


@pytest.mark.parametrize("statistics", ["select", "analyze"])
def test_a_message_reads_few_rows(cluster, statistics):
    cluster.execute(FILL + statistics)
    try:
        assert 0 < rows_read(cluster, deliver(1), ALL_ROWS_READ) < 100
    finally:
        cluster.execute("truncate onceward.messages, onceward.waiters")
