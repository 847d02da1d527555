import dataclasses

from engine.http import AddressGuard, HttpClient
from tests.support.engine import run


async def test_connecting_and_each_transaction_wait_for_clearance(db):
    done_before = []

    async def clearance():
        done_before.append((db.relay.connections, len(await db.stored())))

    runtime = dataclasses.replace(db.runtime(), http=HttpClient(AddressGuard(clearance=clearance)))
    insert = {"query": "insert into t (s) values ('x')", "options": {"queryBatching": "independently"}}
    await run(runtime, db.workflow({"operation": "executeQuery", **insert}), [{}, {}])
    assert done_before == [(0, 0), (1, 0), (1, 1)]
