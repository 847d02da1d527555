"""The Postgres node's commit meets `kill -9` or a failover."""

import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from app.platform.embedded.cluster import SUPERUSER
from engine.http import AddressGuard
from engine.nodes.network.postgres.commits import identify, status_of
from engine.nodes.network.postgres.connecting import connect
from tests.support.cluster import last_output
from tests.support.own_postgres import own_site
from tests.support.programs import free_port
from tests.support.relay import relayed
from tests.support.triggers import credential
from tests.support.waiting import eventually, soon
from tests.support.workflows import chain, node, webhook

# A deferred trigger runs inside COMMIT, and waits there for this session's lock.
ORDERS = """
    create table public.orders (id serial);
    create function hang() returns trigger language plpgsql
    as 'begin perform pg_advisory_xact_lock(1); return null; end';
    create constraint trigger hang after insert on public.orders initially deferred
    for each row execute function hang();
    select pg_advisory_lock(1)
"""
SESSIONS = "select pid from pg_stat_activity where datname = current_database()"
COMMITTING = f"{SESSIONS} and query = 'commit' and wait_event = 'advisory'"
ASKING = f"{SESSIONS} and application_name = 'onceward-workflow' and query ~ 'txid_status|pg_terminate_backend'"


@pytest.mark.parametrize("goes_through", [True, False])
def test_a_kill_during_the_commit_inserts_one_row(cluster, goes_through):
    server = cluster.start()
    cluster.execute(ORDERS)
    with relayed(cluster, cluster.database_url) as data:
        parameters = {"operation": "executeQuery", "query": "insert into public.orders default values returning id"}
        insert = node("SQL", "postgres", parameters, version=2.7, credentials=credential(server, "postgres", **data))
        server.publish(chain(webhook(mode="onReceived"), insert))
        execution_id = server.call().execution_id
        (backend,) = eventually(lambda: cluster.column(COMMITTING))
        server.kill()
        cluster.expire_leases(server)
        server = cluster.start()
        eventually(lambda: cluster.column(ASKING))
        if not goes_through:
            cluster.execute("select pg_terminate_backend($1, 30000)", backend)
        cluster.execute("select pg_advisory_unlock(1)")
        output = last_output(server.execution(execution_id))

    kept = 1 if goes_through else 2
    assert (output, cluster.column("select id from public.orders")) == ([{"id": kept}], [kept])
    assert ("call.repeated" in cluster.event_types(execution_id)) != goes_through


async def test_after_a_failover_a_lost_transaction_is_not_taken_for_the_next_one_with_its_id():
    async def reach(server):
        return await connect({"host": "127.0.0.1", "port": server.port, "user": SUPERUSER}, AddressGuard())

    with ExitStack() as stack:
        site = stack.enter_context(own_site())
        primary = await asyncio.to_thread(site.postgres)
        current = await asyncio.to_thread(site.postgres, follows=primary)
        cut_off = await asyncio.to_thread(site.postgres, follows=SimpleNamespace(port=free_port()))
        writer, *standbys = connections = [await reach(each) for each in (primary, current, cut_off)]
        for connection in connections:
            stack.callback(connection.terminate)
        await writer.execute("begin; create table orders ()")
        transaction = await identify(writer, [], "")
        await writer.execute("commit")
        await soon(lambda: standbys[0].fetchval("select to_regclass('orders')"))

        for standby in standbys:
            await standby.execute("select pg_promote()")
            await standby.execute("create table others ()")
            assert await standby.fetchval("select txid_status($1)", transaction["id"]) == "committed"
        assert [await status_of(each, transaction, "") for each in standbys] == ["committed", "aborted"]
