import pytest

from app.services.telemetry import readings
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.worker.reaper import DEAD_AFTER, after_crash
from scheduler.writes import Write
from tests.support.outage import outage
from tests.support.scrape import metric, samples_of, whole_scrape
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, http_post, node, wait_for_call, webhook


def test_executions_commits_and_slots_are_counted_under_bounded_labels(cluster, recording_upstream):
    server = cluster.start(worker_slots=7)
    good = server.publish(chain(webhook("good"), http_post("Send", f"{recording_upstream.url}/send"), name="Payroll"))
    server.publish(chain(webhook("bad"), node("Stop", "stopAndError", {"errorMessage": "no"})))
    assert metric(server, "onceward_executions_total", status="error", mode="webhook") == 0
    server.call("bad")
    gate = recording_upstream.hold("/send")
    pending = cluster.background(server.call, "good")
    recording_upstream.wait_for("/send")
    eventually(lambda: metric(server, "onceward_slots_in_use", kind="execution") == 1)
    assert metric(server, "onceward_slots", kind="execution") == 7
    gate.set()

    assert "traceId" not in server.execution(pending.result().execution_id)
    assert "traceparent" not in recording_upstream.headers[0]
    for status in ("success", "error"):
        assert metric(server, "onceward_executions_total", status=status, mode="webhook") == 1
    assert metric(server, "onceward_execution_duration_seconds_count") == 2
    assert (metric(server, "onceward_calls_total"), metric(server, "onceward_calls_repeated_total")) == (1, 0)
    commits = metric(server, "onceward_commit_duration_seconds_count")
    assert metric(server, "onceward_commit_appends_sum") >= commits >= 4  # three of them for the call
    samples = [each for each in whole_scrape(server) if each.name.startswith("onceward_")]
    labels = {name for each in samples for name in each.labels}
    assert labels == {"kind", "state", "status", "mode", "reason", "le", "budget"}
    assert not {good, "Payroll"} & {value for each in samples for value in each.labels.values()}

    server.publish(chain(webhook("slow", "onReceived"), wait_for_call(), executionTimeout=3600))
    stopped, late = (server.execution(server.call("slow").execution_id, until=["waiting"])["id"] for _ in range(2))
    server.api("POST", f"/executions/{stopped}/stop")
    server.execution(stopped)
    cluster.advance_clock(3601)
    server.execution(late)
    eventually(lambda: metric(server, "onceward_executions_total", status="canceled", mode="webhook") == 2)
    assert metric(server, "onceward_executions_timed_out_total") == 1


def test_what_is_stuck_shows_with_its_age(cluster, monkeypatch):
    server = cluster.start("--role", "webhook")
    ids = {
        path: server.publish(chain(webhook(path, "onReceived"), edit_fields("Set", {"a": 1})))
        for path in ("free", "paused")
    }
    server.api("POST", f"/workflows/{ids['paused']}/pause")
    doomed, *_ = [server.call(path).execution_id for path in ("free", "free", "paused", "paused")]
    entry, move = after_crash("task.expired", DEAD_AFTER)
    burial = Write(f"execution:{doomed}", [entry], move, needs_task=True)
    cluster.on_database(lambda database: Log(database, Wakeups(database, "test"), "test").append(burial))
    cluster.advance_clock(1000)
    for path in ("free", "free", "paused"):
        server.call(path)

    eventually(lambda: metric(server, "onceward_clock_skew_seconds") > 990)
    for state in ("waiting", "blocked"):
        assert metric(server, "onceward_backlog", kind="execution", state=state) == 3
        assert 1000 <= metric(server, "onceward_backlog_age_seconds", kind="execution", state=state) < 1200
    assert metric(server, "onceward_backlog_age_seconds", kind="run") == 0
    assert metric(server, "onceward_dead_letters", kind="execution") == 1

    monkeypatch.setattr(readings, "COUNT_LIMIT", 2)
    backlog, age, *_ = cluster.on_database(readings.cluster_gauges)
    assert [each.value for each in backlog.samples if each.value] == [2, 2]
    assert [each.value >= 1000 for each in age.samples if each.value] == [True, True]


def test_an_open_snapshot_shows(cluster):
    async def spend_transactions(database):
        async with database.session() as session:
            for _ in range(5):
                await session.run_script("select pg_current_xact_id()")

    cluster.execute("begin isolation level repeatable read; select 1")
    cluster.on_database(spend_transactions)
    (held,) = cluster.column("select extract(epoch from clock_timestamp() - now())::float8")
    *_, seconds, transactions = cluster.on_database(readings.cluster_gauges)
    assert seconds.samples[0].value >= held > 0
    assert transactions.samples[0].value >= 5


@pytest.mark.parametrize("trouble", ["refuses connections", "hangs"])
def test_a_worker_is_scraped_while_the_database_fails(cluster, postgres_url, trouble):
    worker = cluster.start("--role", "worker")

    def check_what_is_left():
        values = {each.name: each.value for each in samples_of(worker)}
        assert values["onceward_database_up"] == 0
        assert {"onceward_executions_total", "onceward_slots_in_use"} <= values.keys()
        assert "onceward_backlog" not in values

    if trouble == "hangs":
        cluster.execute("begin; lock onceward.tasks")
        check_what_is_left()
        cluster.execute("rollback")
    else:
        with outage(cluster, postgres_url):
            check_what_is_left()
    assert metric(worker, "onceward_backlog") == 0
