"""A transaction takes effect once, whatever becomes of its commit."""

import socket

import pytest

from engine.history import events
from engine.http import AddressGuard
from engine.nodes.network.postgres.connecting import connect
from tests.engine.nodes.network.postgres.test_queries import query
from tests.support.engine import MemoryJournal, created, finish, outputs_of

INSERT = "insert into t (s) values ('once') returning s"
ONCE = [(None, "once")]


async def cut_at_checkpoint(db, document):
    journal = MemoryJournal([created(document)])
    await finish(db.runtime(), document, journal)
    kinds = [type(event) for event in journal.history]
    return journal.history[: kinds.index(events.CallCheckpointed) + 1]


@pytest.mark.parametrize("text", [INSERT, f"begin; {INSERT}; commit and chain", f"delete from t; rollback; {INSERT}"])
async def test_a_committed_transaction_gives_its_rows_after_a_crash(db, text):
    document = db.workflow(query(text))
    history = await cut_at_checkpoint(db, document)
    assert outputs_of(await finish(db.runtime(), document, MemoryJournal(history))) == [[{"s": "once"}]]
    assert await db.stored() == ONCE


async def test_a_transaction_without_a_checkpoint_is_run_again_even_by_a_careful_node(db):
    document = db.workflow(query(INSERT, failOnUnknownOutcome=True))
    history = await cut_at_checkpoint(db, document)
    await db.connection.execute("truncate t")
    assert (await finish(db.runtime(), document, MemoryJournal(history[:-1]))).ending == "success"
    assert await db.stored() == ONCE


async def test_an_id_is_not_looked_up_on_another_server(db):
    document = db.workflow(query(INSERT), retryOnFail=True)
    *history, checkpoint = await cut_at_checkpoint(db, document)
    checkpoint.value["transaction"]["server"]["system"] = "1"
    execution = await finish(db.runtime(), document, MemoryJournal([*history, checkpoint]))
    assert "is not run again: the credential leads to another database server" in execution.error["message"]
    assert await db.stored() == ONCE


@pytest.mark.parametrize("lost", [b"commit\0", b"COMMIT\0Z"], ids=["request", "answer"])
async def test_a_commit_that_is_lost_on_the_way_takes_effect_once(db, lost):
    def mend(_):
        if db.relay.connections > 1:
            db.relay.breaks_at = None

    db.relay.breaks_at, db.relay.on_data = lost, mend
    assert await db.output(query(INSERT, failOnUnknownOutcome=True), retryOnFail=True) == [{"s": "once"}]
    assert (await db.stored(), db.relay.connections > 1) == (ONCE, True)


async def test_a_careful_node_does_not_call_again_a_procedure_that_commits_by_itself(db):
    db.relay.breaks_at = b"DO\0"
    block = query("do $$ begin insert into t (s) values ('once'); commit; end $$", failOnUnknownOutcome=True)
    assert "may or may not have taken effect" in (await db.execution(block, retryOnFail=True)).error["message"]
    assert await db.stored() == ONCE


async def test_a_later_try_runs_only_the_transactions_that_failed(db):
    await db.connection.execute("create sequence tries")
    text = "insert into t values ($1, 1 / (nextval('tries') - 2)) returning k"
    each = query(text, "={{ $json.k }}", queryBatching="independently")
    assert await db.output(each, [{"k": 1}, {"k": 2}], retryOnFail=True) == [{"k": 1}, {"k": 2}]
    assert await db.stored() == [(1, "-1"), (2, "1")]


async def test_a_read_needs_no_checkpoint(db):
    document = db.workflow(query("select 1"))
    journal = MemoryJournal([created(document)])
    assert (await finish(db.runtime(), document, journal)).ending == "success"
    assert events.CallCheckpointed not in map(type, journal.history)


async def test_a_connection_has_tcp_keepalive(db):
    connection = await connect(db.credential, AddressGuard())
    tcp = connection._transport.get_extra_info("socket")
    assert tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 10
    await connection.close()
