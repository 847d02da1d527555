import asyncio
import base64
import dataclasses
import socket
from contextlib import closing
from ipaddress import ip_network
from urllib.parse import quote

import pytest

from engine.http import AddressGuard, HttpClient
from engine.model.credentials import Credential, FixedCredentials
from engine.model.parsing import parse_workflow
from engine.packages.hosts import Hosts
from engine.packages.process import HostLimits
from engine.run.check import check_workflow
from scheduler.budget import Budget
from tests.support.cluster import last_output
from tests.support.daemons import PASSWORD, ftp_serving
from tests.support.engine import MemoryJournal, created, finish, outputs_of
from tests.support.nodes import error_of, file_item, items, json_of, problems, run_node
from tests.support.programs import free_port
from tests.support.triggers import credential
from tests.support.workflows import chain, node, webhook

VERSIONS = {"mySql": 2.5, "mongoDb": 1.2, "ftp": 1.1}


@pytest.fixture
async def using(runtime, packages):
    """Gives a runtime that has this one credential."""
    async with Hosts() as hosts:

        def with_credential(type_name, data, **changes):
            credentials = FixedCredentials([Credential("1", "Server", type_name, data)])
            changes = {"hosts": hosts, "credentials": credentials, "public_url": "http://localhost", **changes}
            return dataclasses.replace(runtime, **changes)

        yield with_credential


@pytest.fixture
def stranger():
    """A listener that nothing may reach."""
    with socket.create_server(("127.0.0.2", free_port())) as listener:
        listener.setblocking(False)
        yield listener
        with pytest.raises(BlockingIOError):
            listener.accept()


def packaged(kind, type_name=None, **parameters):
    own = {"type": f"n8n-nodes-base.{kind}", "typeVersion": VERSIONS.get(kind, 1), "parameters": parameters}
    return {"name": "Node", **own, "credentials": {type_name or kind: {"id": "1"}}}


def ssh(**parameters):
    return packaged("ssh", "sshPrivateKey", authentication="privateKey", **parameters)


async def run_and_replay(runtime, subject, *values):
    """The node's items. It has then been run again from each event after its call, to the same end."""
    document = chain(webhook(), subject)
    whole = MemoryJournal([created(document, [{"v": value} for value in values])])
    (given,) = outputs_of(await finish(runtime, document, whole))
    types = [each.TYPE for each in whole.history]
    assert types.count("call.started") == 1
    for length in range(types.index("call.finished") + 1, len(types)):
        assert outputs_of(await finish(runtime, document, MemoryJournal(whole.history[:length]))) == [given]
    log = str([row.data for row in whole.log()])
    assert PASSWORD not in log
    assert quote(PASSWORD, safe="") not in log
    return given


async def test_mysql(using, mariadb):
    runtime, values = using("mySql", mariadb), {"queryReplacement": "={{ $json.v }}"}
    insert = packaged("mySql", operation="executeQuery", query="insert into orders values ($1)", options=values)
    await run_and_replay(runtime, insert, "O'Neil", "Jörg 🙂")
    select = packaged("mySql", operation="executeQuery", query="select v, {{ $json.v + 1 }} as n from orders")
    assert await json_of(runtime, select, items(1)) == [{"v": "O'Neil", "n": 2}, {"v": "Jörg 🙂", "n": 2}]


async def test_mongodb(using, mongodb):
    runtime = using("mongoDb", mongodb)
    await run_and_replay(runtime, packaged("mongoDb", operation="insert", collection="orders", fields="v"), 1, 2)
    found = await json_of(runtime, packaged("mongoDb", operation="find", collection="orders"), items(0))
    assert [each["v"] for each in found] == [1, 2]


async def test_redis_and_a_failure_that_is_an_item_is_not_run_twice(using, redis):
    runtime, count = using("redis", redis), packaged("redis", operation="incr", key="={{ $json.v }}")
    await json_of(runtime, packaged("redis", operation="set", key="text", value="x", keyType="string"), items(0))
    assert await run_and_replay(runtime, count, "a") == [{"a": 1}]
    counted, failed = await run_and_replay(runtime, count | {"onError": "continueRegularOutput"}, "a", "text")
    assert (counted, "not an integer" in str(failed["error"])) == ({"a": 2}, True)
    assert "WRONGPASS" in await error_of(using("redis", redis | {"password": "wrong"}), count, items("a"))


async def test_ssh_and_sftp(using, sshd, tmp_path):
    runtime = using("sshPrivateKey", sshd)
    (said,) = await run_and_replay(runtime, ssh(command="echo once >> log; echo hi; exit 3", cwd=str(tmp_path)), 0)
    assert (said["code"], said["stdout"], (tmp_path / "log").read_text()) == (3, "hi", "once\n")
    content = bytes(range(256)) * 400
    upload = ssh(resource="file", operation="upload", path=str(tmp_path), options={"fileName": "a"})
    await json_of(runtime, upload, [file_item(content)])
    download = packaged("ftp", "sftp", protocol="sftp", operation="download", path=f"{tmp_path}/a")
    ((item,),) = (await run_node(using("sftp", sshd), download, items(0))).outputs
    assert base64.b64decode(item["binary"]["data"]["data"]) == content


async def test_ftp(using, tmp_path):
    with ftp_serving(tmp_path) as ftp:  # it lets no file be written twice
        upload = packaged("ftp", operation="upload", path=f"{tmp_path}/a", binaryData=False, fileContent="Grüße")
        await run_and_replay(using("ftp", ftp), upload, 0)
    assert (tmp_path / "a").read_text("utf-8") == "Grüße"


async def test_a_server_cannot_send_the_process_to_another_address(using, tmp_path, stranger):
    address, port = stranger.getsockname()
    with ftp_serving(tmp_path, f"pasv_address={address}", f"pasv_min_port={port}", f"pasv_max_port={port}") as ftp:
        listed = await json_of(using("ftp", ftp), packaged("ftp", operation="list", path=str(tmp_path)), items(0))
    assert [each["name"] for each in listed] == ["settings"]  # the driver then tries the server's own address


async def test_a_drivers_option_cannot_send_it_to_another_address(using, mongodb, stranger):
    address, port = stranger.getsockname()
    text = f"mongodb://localhost:{mongodb['port']}/?proxyHost={address}&proxyPort={port}&serverSelectionTimeoutMS=500"
    data = {"configurationType": "connectionString", "connectionString": text, "database": "shop"}
    error = await error_of(using("mongoDb", data), packaged("mongoDb", operation="find", collection="a"), items(0))
    assert error == f"the node may reach only its credential's server, and not {address}:{port}"


class _Rebinding:
    """The name is known to nobody else, so a second lookup could not lead to the server."""

    async def addresses_of(self, host):
        return ["127.0.0.2", "127.0.0.1"] if host == "cache.invalid" else ["127.0.0.2"]


async def test_it_connects_only_to_an_address_that_the_guard_has_permitted(using, redis):
    count = packaged("redis", operation="incr", key="guarded")
    with socket.create_server(("127.0.0.2", redis["port"])) as denied:
        async with HttpClient(guard=AddressGuard(deny=[ip_network("127.0.0.2")], lookups=_Rebinding())) as http:
            refused = await error_of(using("redis", redis | {"host": "other.invalid"}, http=http), count, items(0))
            given = await json_of(using("redis", redis | {"host": "cache.invalid"}, http=http), count, items(0))
        denied.setblocking(False)
        with pytest.raises(BlockingIOError):
            denied.accept()
    assert ("calls to 127.0.0.2 are not allowed" in refused, given) == (True, [{"guarded": 1}])


async def test_a_cancelled_run_ends_its_process_and_makes_room_for_those_that_wait(using, redis):
    budget, count = Budget("processes", 1), packaged("redis", operation="incr", key="turns")
    reached = asyncio.Queue()
    silent = await asyncio.start_server(lambda *streams: reached.put_nowait(streams), "127.0.0.1", 0)
    async with Hosts(budget=budget) as hosts:
        mute = using("redis", {"host": "127.0.0.1", "port": silent.sockets[0].getsockname()[1]}, hosts=hosts)
        hanging = asyncio.create_task(error_of(mute, count, items(0)))
        reader, _ = await reached.get()
        waiting = [asyncio.create_task(json_of(using("redis", redis, hosts=hosts), count, items(0))) for _ in range(5)]
        hanging.cancel()
        await reader.read()  # until its process has ended
        assert sorted(item["turns"] for (item,) in await asyncio.gather(*waiting)) == [1, 2, 3, 4, 5]
        assert budget.used == 1
    silent.close()
    assert budget.used == 0


async def test_a_run_that_has_waited_for_a_busy_process_gets_another(using, monkeypatch):
    monkeypatch.setattr("engine.packages.connected._PATIENCE_SECONDS", 0)
    reached, info = asyncio.Queue(), packaged("redis", operation="info")
    with closing(await asyncio.start_server(lambda *streams: reached.put_nowait(streams), "127.0.0.1", 0)) as silent:
        runtime = using("redis", {"host": "127.0.0.1", "port": silent.sockets[0].getsockname()[1]})
        runs = asyncio.gather(*(error_of(runtime, info, items(0)) for _ in range(2)))
        for _, writer in [await reached.get(), await reached.get()]:
            writer.close()
        assert len(await runs) == 2


async def test_a_node_that_hangs_fails_at_the_time_limit(using):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with Hosts(HostLimits(seconds=0.3)) as hosts:
            runtime = using("redis", {"host": "127.0.0.1", "port": silent.getsockname()[1]}, hosts=hosts)
            assert "the time limit of 0.3 s" in await error_of(runtime, packaged("redis", operation="info"), items(0))


@pytest.mark.parametrize(("query", "kinds"), [("select $1", []), ("=select '{{ $json.v }}'", ["warning"])])
def test_check_warns_of_an_expression_inside_sql(packages, query, kinds):
    document = chain(webhook(), packaged("mySql", operation="executeQuery", query=query))
    assert [each.kind for each in check_workflow(parse_workflow(document))] == kinds


@pytest.mark.parametrize("kind", ["kafka", "oracleDatabase", "snowflake", "redisTrigger"])
def test_those_that_cannot_work_are_refused_by_name(packages, kind):
    assert f'"n8n-nodes-base.{kind}" is not supported' in problems(packaged(kind))[0]


async def test_an_ssh_tunnel_is_refused(using):
    query = packaged("mySql", operation="executeQuery", query="select 1")
    assert "uses an SSH tunnel" in await error_of(using("mySql", {"sshTunnel": True}), query, items(0))


def test_a_kill_after_the_call_does_not_repeat_it(cluster, packages_dir, redis):
    first = cluster.start(packages_dir=packages_dir)
    count = packaged("redis", operation="incr", key="kills") | {"credentials": credential(first, "redis", **redis)}
    pause = node("Pause", "wait", {"amount": 1, "unit": "hours"})
    first.publish(chain(webhook(mode="onReceived"), count, pause, count | {"name": "Again"}))
    execution_id = first.call().execution_id
    cluster.wait_for_event(execution_id, "call.finished")
    first.kill()
    cluster.advance_clock(7200)
    second = cluster.start(packages_dir=packages_dir)
    assert last_output(second.execution(execution_id)) == [{"kills": 2}]
    assert cluster.rows("select from onceward.events e where strpos(e::text, $1) > 0", PASSWORD) == []
