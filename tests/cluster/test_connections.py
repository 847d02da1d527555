"""Postgres as it is run in production: TLS, plain roles, a pooler in front, and a standby beside it."""

import asyncio
import socket
import uuid
from contextlib import closing

import asyncpg
import pytest

from scheduler.database import Database, indexes
from scheduler.database.migrate import migrate
from scheduler.errors import Unavailable, Unsuitable
from scheduler.wakeups import Wakeups
from tests.app.services.executions.test_relay import check_relaying
from tests.support.cluster import Cluster, last_output
from tests.support.indexes import bloat, bytes_of
from tests.support.oauth2 import SIGNED_IN, provider_beside, publish_user
from tests.support.own_postgres import own_site
from tests.support.programs import free_port
from tests.support.servers import self_signed
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually, soon
from tests.support.workflows import chain, edit_fields, http_post, node, wait, webhook

LOGIN = "plain:p@ss"


@pytest.fixture(scope="module")
def site():
    with own_site() as site:
        yield site


@pytest.fixture(scope="module")
def postgres(site):
    postgres = site.postgres()
    postgres.query("create role plain login password 'p@ss'")
    return postgres


@pytest.fixture
def name(postgres):
    """A database in which the role has been given the schema, and may create no other."""
    name = f"app_{uuid.uuid4().hex}"
    postgres.query(f"create database {name}")
    postgres.query("create schema onceward authorization plain", name)
    return name


@pytest.fixture(scope="module")
def pooler(site, postgres):
    return site.pgbouncer(postgres, *LOGIN.split(":"))


async def connect(url):
    async with Database(url) as database:
        await migrate(database)


def test_a_plain_role_needs_only_the_address_of_pgbouncer(postgres, pooler, name, tmp_path, recording_upstream):
    pooled = f"postgres://{LOGIN}@127.0.0.1:{pooler.port}/{name}?pgbouncer=true&connection_limit=1"
    postgres.query(f"alter database {name} set jit = on")
    with closing(Cluster(f"postgres://plain:p%40ss@127.0.0.1:{postgres.port}/{name}", tmp_path)) as cluster:
        front, worker = (cluster.start("--role", role, database_url=pooled) for role in ("webhook", "worker"))
        steps = webhook(), http_post("Call", recording_upstream.url, "={{ $json.body }}"), wait("Pause", 0.01)
        front.publish(chain(*steps, onceward={"concurrency": 4}))
        replies = [cluster.background(front.call, "in", {"n": n}) for n in range(20)]
        assert [reply.result().json["got"] for reply in replies] == [{"n": n} for n in range(20)]
        assert len(recording_upstream.calls) == 20
        with provider_beside(cluster) as provider:
            publish_user(front, provider, "mail", oauthTokenData=SIGNED_IN)
            provider.expire()
            replies = [cluster.background(front.call, "mail") for _ in range(5)]
            assert [reply.result().json for reply in replies] == [{"with": 1}] * 5
        for path in ("/executions?status=success", "/events?type=call.started", "/schedules", "/workflows"):
            assert front.api("GET", path).status == 200
        for command in ("rebuild", "verify", "status"):
            assert cluster.command(command, database_url=pooled).returncode == 0
        assert [line for each in (front, worker) for line in each.logged() if line["level"] != "info"] == []

        front.kill(), worker.kill()
        assert cluster.wait(state_left_in_sessions(pooler, name)) == {(0, "on", 0)}


async def test_looking_up_a_type_leaves_no_setting_behind_in_a_poolers_sessions(postgres, pooler, name):
    await asyncio.to_thread(postgres.query, f"alter database {name} set jit = on")
    url = f"postgres://{LOGIN}@127.0.0.1:{pooler.port}/{name}"
    async with Database(url) as database:
        await migrate(database)
        async with database.transaction(), database.transaction(), database.transaction():
            pass  # the pooler now has three sessions, so three statements in a row each reach another
        assert await database.fetch("log.append", "test", [], [], None, 0) == []
    assert await state_left_in_sessions(pooler, name) == {(0, "on", 0)}


async def test_a_plain_role_rebuilds_a_bloated_index_through_pgbouncer(postgres, pooler, name, monkeypatch):
    monkeypatch.setattr(indexes, "_LEAST_WASTE", 100_000)
    async with Database(f"postgres://{LOGIN}@127.0.0.1:{pooler.port}/{name}") as pooled:
        await migrate(pooled)
        connection = await asyncpg.connect(f"postgres://plain:p%40ss@127.0.0.1:{postgres.port}/{name}")
        await bloat(connection)
        bloated = await bytes_of(connection)
        await indexes.tend_indexes(pooled)
        assert await bytes_of(connection) < bloated / 10
        await connection.close()


async def state_left_in_sessions(pooler, name):
    connection = await asyncpg.connect(
        host="127.0.0.1", port=pooler.port, user="plain", database=name, statement_cache_size=0
    )
    state = """select (select count(*) from pg_prepared_statements), current_setting('jit'),
                      (select count(*) from pg_listening_channels())"""
    try:
        return {tuple(await connection.fetchrow(state)) for _ in range(8)}
    finally:
        await connection.close()


async def test_a_live_stream_passes_through_a_pooler(pooler, name):
    async with Database(f"postgres://{LOGIN}@127.0.0.1:{pooler.port}/{name}") as pooled:
        await check_relaying(pooled)
        assert pooled.through_pooler


async def test_hints_pass_both_ways_through_a_pooler_and_only_a_direct_connection_prepares(postgres, pooler, name):
    async with (
        Database(f"postgres://{LOGIN}@127.0.0.1:{pooler.port}/{name}") as pooled,
        Database(f"postgres://{LOGIN}@127.0.0.1:{postgres.port}/{name}") as direct,
    ):
        await migrate(pooled)
        senders, heard, loops = {}, set(), []
        for label, database in {"pooled": pooled, "direct": direct}.items():
            senders[f"from {label}"] = sender = Wakeups(database, f"{label} sender")
            receiver = Wakeups(database, label)
            receiver.subscribe(lambda topic, label=label: heard.add((label, topic)))
            loops += sender.loops + receiver.loops

        async def both_have_heard():
            for topic, sender in senders.items():
                sender.send(topic)
            return heard >= {(label, topic) for label in ("pooled", "direct") for topic in senders}

        tasks = [asyncio.create_task(loop.run()) for loop in loops]
        await soon(both_have_heard)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        async with direct.session() as session:
            await session.fetchval("database.now")
            await session.run_script("select 1 / count(*) from pg_prepared_statements")  # fails if there is none


@pytest.mark.parametrize("pooled", [False, True])
def test_events_are_committed_synchronously_whatever_the_database_says(postgres, pooler, name, tmp_path, pooled):
    postgres.query(f"alter database {name} set synchronous_commit = off")
    url = f"postgres://plain:p%40ss@127.0.0.1:{postgres.port}/{name}"
    with closing(Cluster(url, tmp_path)) as cluster:
        server = cluster.start(database_url=url.replace(str(postgres.port), str(pooler.port)) if pooled else url)
        cluster.execute("""
            create table onceward.commits as select '' as setting where false;
            create function onceward.note() returns trigger language plpgsql as $$ begin
                insert into onceward.commits values (current_setting('synchronous_commit')); return null;
            end $$;
            create constraint trigger note after insert on onceward.events initially deferred
            for each row execute function onceward.note()
        """)
        server.publish(chain(webhook(), edit_fields("End", {"ok": True})))
        assert server.call().json == {"ok": True}
        assert cluster.column("select distinct setting from onceward.commits") == ["on"]
        assert cluster.column("show synchronous_commit") == ["off"]


def test_a_postgres_trigger_is_connected_only_if_it_can_hear(site, postgres, pooler, name, cluster):
    def listening_at(port):
        credentials = credential(server, "postgres", host="127.0.0.1", port=port, user="plain", database=name)
        parameters = {"triggerMode": "listenTrigger", "channelName": "orders"}
        return Watched(cluster, server, node("Rows", "postgresTrigger", parameters, credentials=credentials))

    server = cluster.start()
    deaf = listening_at(pooler.port)
    hearing = listening_at(site.pgbouncer(postgres, *LOGIN.split(":"), mode="session").port)
    hearing.wait_for("listener.connected")
    postgres.query("notify orders, 'one'", name)
    assert [item["payload"] for item in hearing.items(1)] == ["one"]
    assert "a pooler in transaction mode" in deaf.wait_for("listener.failed")[0]["error"]
    assert deaf.events("listener.connected") == []


async def test_the_certificate_and_its_name_are_checked_as_sslmode_says(site, postgres, name, tmp_path):
    def url(host, options):
        return f"postgresql://{LOGIN}@{host}:{postgres.port}/{name}?connect_timeout=30&keepalives=1&{options}"

    self_signed(tmp_path / "other.pem")
    ours, other = f"sslrootcert={site.certificate}", f"sslrootcert={tmp_path / 'other.pem'}"
    await connect(url("127.0.0.1", "sslmode=require"))
    await connect(url("127.0.0.1", f"sslmode=verify-ca&{ours}"))
    await connect(url("localhost", f"sslmode=verify-full&{ours}"))
    await connect(url("localhost", f"sslmode=require&channel_binding=require&{ours}"))
    for host, options, cause in [
        ("127.0.0.1", f"sslmode=verify-full&{ours}", "not valid for '127.0.0.1'"),
        ("localhost", f"sslmode=verify-full&{other}", "certificate verify failed"),
        ("localhost", f"channel_binding=require&{other}", "certificate verify failed"),
        ("localhost", "sslmode=disable", "no encryption"),
        ("localhost", "sslmod=require", 'unrecognized configuration parameter "sslmod"'),
    ]:
        with pytest.raises(Unavailable, match=cause):
            await connect(url(host, options))


async def test_a_role_without_a_schema_is_told_what_it_needs(postgres):
    url = f"postgresql://{LOGIN}@127.0.0.1:{postgres.port}/postgres"
    with pytest.raises(Unsuitable, match="CREATE SCHEMA onceward AUTHORIZATION"):
        await connect(url)
    await asyncio.to_thread(postgres.query, "grant create on database postgres to plain")
    await connect(url)


def test_the_primary_is_found_behind_other_hosts_and_again_after_a_failover(site, tmp_path):
    primary = site.postgres()
    standby = site.postgres(follows=primary)
    primary.query("alter system set synchronous_standby_names = '*'")
    primary.query("select pg_reload_conf()")
    eventually(lambda: primary.query("select sync_state = 'sync' from pg_stat_replication"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = free_port(), silent.getsockname()[1], standby.port, primary.port
        url = f"postgresql://onceward@{','.join(f'127.0.0.1:{port}' for port in ports)}/postgres"
        with closing(Cluster(primary.url(), tmp_path)) as cluster:
            server = cluster.start(database_url=url)
            server.publish(chain(webhook(mode="onReceived"), wait("Pause", 3600), edit_fields("End", {"ok": True})))
            waiting = server.call().execution_id
            server.execution(waiting, until=["waiting"])

            primary.crash()
            assert server.request("GET", "/healthz/readiness").status == 503
            standby.query("select pg_promote()")
            cluster.move_to(standby.url())
            eventually(lambda: server.request("GET", "/healthz/readiness").status == 200)
            cluster.advance_clock(3600)
            assert last_output(server.execution(waiting)) == [{"ok": True}]
