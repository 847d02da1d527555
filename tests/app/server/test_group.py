"""`serve --processes`."""

import http.client
import json
import os
import re
import select
import signal
import socket
from collections import Counter
from contextlib import ExitStack, closing

import psutil
import pytest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.server.group.child import Child
from app.server.group.pool import pool_of_each
from app.services.telemetry.sums import add_up
from tests.support.cluster import Server
from tests.support.scrape import metric, whole_scrape
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, edit_fields, http_post, node, webhook

TWO = ("--processes", 2)


def members(server):
    """The pid of each that has ever been ready, by its name."""
    return {line["process"]: line["pid"] for line in server.logged("a process is ready")}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def greeting(path="in"):
    return chain(webhook(path), edit_fields("Reply", {"ok": True}))


def taken_by(cluster, execution_id):
    return cluster.column("select instance from onceward.events where stream = $1", f"execution:{execution_id}")[0]


def connect(server):
    return closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS))


def call_on(connection, path):
    connection.request("POST", f"/webhook/{path}")
    answer = connection.getresponse()
    assert json.load(answer) == {"ok": True}
    return answer.headers["x-execution-id"]


@pytest.fixture(scope="module")
def group(shared_cluster):
    return shared_cluster.start(*TWO, worker_slots=7)


def test_a_few_lasting_connections_are_spread_evenly_though_short_ones_come_between(shared_cluster, group):
    group.publish(greeting("spread"))
    with ExitStack() as stack:
        takers = Counter()
        for _ in range(8):
            takers[taken_by(shared_cluster, call_on(stack.enter_context(connect(group)), "spread"))] += 1
            assert group.request("GET", "/healthz").status == 200  # taking turns would now put all on one
    assert takers.keys() == members(group).keys()
    assert min(takers.values()) >= 3


def test_every_scrape_has_the_counts_of_all_and_the_gauges_of_the_cluster_once(shared_cluster, group):
    group.publish(greeting("counted"))
    paused = group.publish(chain(webhook("paused", "onReceived")))
    assert shared_cluster.command("workflows", "pause", paused).returncode == 0
    group.call("paused")
    before = metric(group, "onceward_executions_total")
    with connect(group) as first, connect(group) as second:
        for connection in (first, first, second):
            group.execution(call_on(connection, "counted"))
    eventually(lambda: metric(group, "onceward_executions_total") >= before + 3)

    for _ in range(4):
        samples = whole_scrape(group)
        values = {(each.name, *each.labels.values()): each.value for each in samples}
        assert len(values) == len(samples)
        for name in ("onceward_executions_total", "onceward_execution_duration_seconds_count"):
            assert sum(each.value for each in samples if each.name == name) == before + 3
        assert values["onceward_slots", "execution"] == 14
        assert values["onceward_database_up",] == 1
        assert values["onceward_backlog", "execution", "blocked"] == 1


def test_a_function_runs_on_its_worker_whichever_process_takes_the_call(shared_cluster, group, workers, tmp_path):
    source = tmp_path / "agreeing.py"
    source.write_text(
        "from onceward import App, Context\n"
        "app = App()\n"
        "@app.function(webhook='agree')\n"
        "async def agree(ctx: Context) -> dict:\n"
        "    return {'ok': True}\n"
    )
    workers.start(source, group)
    with ExitStack() as stack:
        started = [call_on(stack.enter_context(connect(group)), "agree") for _ in range(6)]
    assert {taken_by(shared_cluster, each) for each in started} == members(group).keys()


def test_one_that_dies_is_replaced_and_neither_its_work_nor_its_counts_are_lost(cluster, recording_upstream):
    server = cluster.start(*TWO, lease_seconds=3600)
    server.publish(greeting())
    server.publish(chain(webhook("slow", "onReceived"), http_post("Call", f"{recording_upstream.url}/slow")))
    for _ in range(6):
        server.execution(server.call().execution_id)
    assert metric(server, "onceward_executions_total") == 6
    recording_upstream.hold("/slow")
    execution_id = server.call("slow").execution_id
    recording_upstream.wait_for("/slow")
    (owner,) = cluster.column("select owner from onceward.tasks where kind = 'execution'")

    os.kill(members(server)[owner], signal.SIGKILL)
    assert [server.request("GET", "/healthz/readiness").status for _ in range(4)] == [200] * 4
    assert server.execution(execution_id)["status"] == "success"
    eventually(lambda: len(members(server)) == 3)
    assert [(line["process"], line["cause"]) for line in server.logged("a process died")] == [(owner, "signal 9")]
    assert (metric(server, "onceward_executions_total"), metric(server, "onceward_takeovers_total")) == (7, 1)
    assert metric(server, "onceward_slots", kind="execution") == 1000

    server.kill()
    eventually(lambda: all(map(is_gone, members(server).values())))


def test_connections_that_a_dead_process_had_not_taken_go_to_another(cluster):
    server = cluster.start(*TWO)
    doomed, _ = members(server).values()
    os.kill(doomed, signal.SIGSTOP)
    try:
        with ExitStack() as stack:
            connections = [stack.enter_context(connect(server)) for _ in range(6)]
            for connection in connections:
                connection.request("GET", "/healthz")
            # Those that were answered were handed out in turn with those that wait for the frozen process.
            eventually(lambda: len(select.select([each.sock for each in connections], [], [], 0)[0]) >= 2)
            os.kill(doomed, signal.SIGKILL)
            assert [connection.getresponse().status for connection in connections] == [200] * 6
    finally:
        if not is_gone(doomed):
            os.kill(doomed, signal.SIGKILL)

    # A replacement that is refused ends the command, since no later one would fare better.
    eventually(lambda: len(members(server)) == 3)
    cluster.execute("update onceward.migrations set checksum = reverse(checksum)")
    os.kill([*members(server).values()][-1], signal.SIGKILL)
    assert server.process.wait(DEADLINE_SECONDS) == 1
    cluster.execute("update onceward.migrations set checksum = reverse(checksum)")
    assert server.output.count("has changed since it was applied") == 1


def test_a_signal_drains_all_and_a_second_one_hurries_them(cluster, recording_upstream):
    server = cluster.start(*TWO, drain_seconds=3600)
    server.publish(greeting())
    server.publish(chain(webhook("slow"), http_post("Call", f"{recording_upstream.url}/slow")))
    gate = recording_upstream.hold("/slow")
    caller = cluster.background(server.call, "slow")
    recording_upstream.wait_for("/slow")

    server.process.send_signal(signal.SIGINT)
    eventually(lambda: len(server.logged("stopping")) == 2)
    for pid in members(server).values():  # as from a service manager that signals every process
        os.kill(pid, signal.SIGTERM)
    assert [server.request("GET", "/healthz/readiness").status for _ in range(4)] == [503] * 4
    assert server.call().json == {"ok": True}

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(server.url.rpartition(":")[2])))

    server.process.terminate()
    eventually(refuses)
    gate.set()
    assert caller.result().status == 200
    assert server.process.wait(DEADLINE_SECONDS) == 0
    assert all(map(is_gone, members(server).values()))
    assert cluster.column("select count(*) from onceward.instances") == [0]
    assert [line for line in server.logged() if line["level"] != "info"] == []


def test_with_no_set_up_it_publishes_and_welcomes_once_and_stops_its_postgres(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        metrics_port = free.getsockname()[1]
    arguments = (*TWO, "--examples", "--metrics-port", metrics_port)
    server = Server(tmp_path / "server.log", arguments, {"data_dir": tmp_path / "data"})
    try:
        server.wait_until_ready()
        url = server.url
        assert server.call("hello", {"name": "Ada"}).json == {"greeting": "Hello, Ada"}
        assert [server.request("GET", "/metrics").status for _ in range(2)] == [404] * 2
        server.url = f"http://127.0.0.1:{metrics_port}"
        assert metric(server, "onceward_slots", kind="execution") == 1000
    finally:
        assert server.stop() == 0
    assert re.findall("Onceward is serving (.*)", (tmp_path / "server.out").read_text()) == [url]
    assert not (tmp_path / "data/postgres/data/postmaster.pid").exists()


def test_what_keeps_a_process_from_starting_ends_the_command_and_is_said_once(cluster, tmp_path):
    file = tmp_path / "bad.json"
    file.write_text(json.dumps({"id": "bad", **chain(webhook(), node("Mystery", "teleport"))}))
    result = cluster.command("serve", "--port", 0, *TWO, "--load", file)
    assert result.returncode == 1
    assert re.fullmatch(r'onceward: .*bad\.json: node "Mystery": .*teleport.*\n', result.stderr)


def test_a_group_that_postgres_has_no_room_for_is_refused(shared_cluster):
    result = shared_cluster.command("serve", "--port", 0, *TWO, database_pool_size=100_000)
    assert result.returncode == 1
    assert "2 processes need up to 100004 connections" in result.stderr


async def test_a_process_that_stays_silent_is_killed():
    child = await Child.spawn()  # it is never told to start
    await child.watch(hang_seconds=1)
    assert await child.wait() == -signal.SIGKILL


@pytest.mark.parametrize("processes", range(2, 21))
def test_by_default_a_group_leaves_room_on_a_default_postgres(processes):
    assert 2 <= (each := pool_of_each(Settings(), processes)) <= 5
    assert processes * (each + 2) <= 80


def test_a_pool_size_that_is_set_is_never_exceeded():
    assert pool_of_each(Settings(database_pool_size=10), 4) == 2
    with pytest.raises(BadInput, match="at least 12"):
        pool_of_each(Settings(database_pool_size=10), 6)


def test_amounts_add_up_and_ages_do_not():
    def process(value):
        gauges = ("open_fds", "age_seconds", "process_start_time_seconds")
        return [CounterMetricFamily("cpu_seconds", "", value), *(GaugeMetricFamily(name, "", value) for name in gauges)]

    assert [family.samples[0].value for family in add_up([process(2), process(3)])] == [5, 5, 3, 2]
