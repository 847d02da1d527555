"""Work and cursors after a log has been replaced by an earlier one."""

import subprocess
from contextlib import closing

import pytest

from app.platform.embedded import embedded_postgres
from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from scheduler.database import Database
from scheduler.database.migrate import migrate
from scheduler.log import Log
from scheduler.log.tail import ExpiredCursor, read_after
from scheduler.wakeups import Wakeups
from tests.support.cluster import Cluster, fresh_cluster, last_output
from tests.support.postgres import fresh_database
from tests.support.scheduler import note
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, http_post, wait, webhook


def run(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def test_a_dump_of_a_busy_cluster_carries_on_in_another_database(tmp_path, recording_upstream):
    tools, upstream = find_binaries(Account.for_new_cluster()).directory, recording_upstream
    end = edit_fields("End", {"ok": True})
    with embedded_postgres(tmp_path / "data") as url, fresh_database(url) as restored_url:
        with fresh_cluster(url, tmp_path) as cluster:
            server = cluster.start()
            calls = (http_post(name, f"{upstream.url}/{name}") for name in ("done", "in-flight"))
            server.publish(chain(webhook("calls", "onReceived"), *calls, end, onceward={"concurrency": 1}))
            server.publish(chain(webhook("waits", "onReceived"), wait("Pause", 3600), end))
            hourly = {"kind": "interval", "seconds": 3600}
            target = {"http": {"method": "POST", "url": f"{upstream.url}/hourly"}}
            schedule = {"name": "hourly", "schedule": hourly, "target": target, "graceSeconds": 3000}
            assert server.api("POST", "/schedules", schedule).status == 201
            upstream.hold("/in-flight")
            running = server.call("calls", headers={"idempotency-key": "k"}).execution_id
            upstream.wait_for("/in-flight")
            queued, waiting = server.call("calls").execution_id, server.call("waits").execution_id
            server.execution(waiting, until=["waiting"])
            run(tools / "pg_dump", "--format=custom", "--file", tmp_path / "dump", cluster.database_url)
        run(tools / "pg_restore", "--exit-on-error", "--no-owner", "--dbname", restored_url, tmp_path / "dump")

        with closing(Cluster(restored_url, tmp_path)) as cluster:
            cluster.advance_clock(3601)
            server = cluster.start()
            for execution_id in (running, queued, waiting):
                assert last_output(server.execution(execution_id)) == [{"ok": True}]
            upstream.wait_for("/hourly")
            assert server.call("calls", headers={"idempotency-key": "k"}).execution_id == running
            assert int(server.call("waits").execution_id) > int(waiting)
    first, repeat, of_queued = (call for call in upstream.calls if call.path == "/in-flight")
    assert first == repeat != of_queued
    assert (upstream.paths.count("/done"), upstream.paths.count("/hourly")) == (2, 1)


def test_after_a_dump_is_restored_beneath_a_running_server_old_cursors_get_410(tmp_path):
    tools = find_binaries(Account.for_new_cluster()).directory  # of the same version as the server
    with embedded_postgres(tmp_path / "data") as url, fresh_cluster(url, tmp_path) as cluster:
        server = cluster.start()
        server.publish(chain(webhook(), edit_fields("Reply", {"ok": True})))
        server.call()
        dumped = server.api("GET", "/events").json
        run(tools / "pg_dump", "--format=custom", "--file", tmp_path / "dump", cluster.database_url)
        server.freeze()
        others = "select pid from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        cluster.execute(f"select pg_terminate_backend(pid, 30000) from ({others}) others; drop schema onceward cascade")
        run(tools / "pg_restore", "--exit-on-error", "--dbname", cluster.database_url, tmp_path / "dump")
        server.thaw()

        eventually(lambda: server.api("GET", f"/events?cursor={dumped['nextCursor']}").status == 410)
        assert server.api("GET", f"/events/stream?cursor={dumped['nextCursor']}").status == 410
        restored = server.api("GET", "/events").json
        assert restored["data"] == dumped["data"]
        execution_id = eventually(lambda: server.call().execution_id)
        later = server.api("GET", f"/events?cursor={restored['nextCursor']}").json["data"]
        assert {event["executionId"] for event in later} == {execution_id}


async def test_after_a_restore_to_a_point_in_time_only_cursors_from_the_lost_future_expire(tmp_path):
    """A copy of the files keeps the server's identity, as recovery from an archive does."""

    async def write(database, *types):
        for each in types:
            await Log(database, Wakeups(database, "a"), "a").append(note("x", each))
        return (await read_after(database, None, 1000)).end.cursor

    with embedded_postgres(tmp_path / "live") as url:
        async with Database(url) as database:
            await migrate(database)
            kept = await write(database, "kept")
    run("cp", "-a", tmp_path / "live", tmp_path / "copy")
    with embedded_postgres(tmp_path / "live") as url:
        async with Database(url) as database:
            lost = await write(database, *["lost"] * 5)

    with embedded_postgres(tmp_path / "copy") as url:
        async with Database(url) as database:
            await migrate(database)
            with pytest.raises(ExpiredCursor):
                await read_after(database, lost, 100)
            await write(database, *["new"] * 20)  # overtakes the ids and the snapshot of the lost cursor
            with pytest.raises(ExpiredCursor):
                await read_after(database, lost, 100)
            assert [event.type for event in (await read_after(database, kept, 100)).events] == ["new"] * 20
