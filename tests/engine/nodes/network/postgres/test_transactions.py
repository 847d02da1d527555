import dataclasses

import sql
from engine.http import AddressGuard, HttpClient
from engine.nodes.network.postgres.connecting import connect
from tests.support.engine import run


async def test_connecting_and_each_transaction_wait_until_ownership_is_confirmed(db):
    done_before = []

    async def confirm_ownership():
        done_before.append((db.relay.connections, len(await db.stored())))

    runtime = dataclasses.replace(db.runtime(), http=HttpClient(AddressGuard(confirm_ownership=confirm_ownership)))
    insert = {"query": "insert into t (s) values ('x')", "options": {"queryBatching": "independently"}}
    await run(runtime, db.workflow({"operation": "executeQuery", **insert}), [{}, {}])
    assert done_before == [(0, 0), (1, 0), (1, 1)]


async def test_a_workflows_open_transaction_in_the_logs_own_database_is_not_taken_for_a_silent_instance(db):
    connection = await connect(db.credential, AddressGuard())
    await connection.execute("begin; insert into t values (1, 'kept')")
    assert await db.connection.fetch(sql.query("database.evict_silent"), -60) == []
    await connection.execute("commit")
    await connection.close()
    assert await db.stored() == [(1, "kept")]
