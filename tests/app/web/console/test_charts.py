from datetime import UTC, datetime, timedelta

import pytest

from app.web.console.views import charts
from tests.support.filler import fill
from tests.support.waiting import eventually
from tests.support.workflows import chain, webhook

PERIOD = charts.Period("month", 10, timedelta(days=3))
NOW = datetime.now(UTC)


@pytest.fixture(scope="module")
def filled(shared_cluster):
    fill(shared_cluster, shared_cluster.start("--role", "webhook"), 5000, workflows=2, schedules=2)
    return shared_cluster


def drawn(cluster):
    return cluster.on_database(lambda database: charts.charts(database, PERIOD, NOW))


def counted(cluster, condition):
    statement = f"select count(*) from onceward.executions, (values ($1::timestamptz)) bar (start) where {condition}"
    return [cluster.column(statement, start)[0] for start in PERIOD.starts(NOW)]


IN_BAR = "created_at >= start and created_at < start + interval '72 hours'"
QUEUED = "created_at < start + interval '72 hours' and coalesce(started_at, 'infinity') > start + interval '72 hours'"


def test_below_their_limits_the_bars_are_exact(filled):
    series = drawn(filled)
    for bars, condition in zip(series, (IN_BAR, f"{IN_BAR} and status = 'error'", QUEUED), strict=False):
        assert [bar.value for bar in bars.bars] == counted(filled, condition)
        assert bars.exact
        assert bars.total > 0


def test_past_them_they_say_so(filled, monkeypatch):
    monkeypatch.setattr(charts, "COUNTED", 50)
    throughput = drawn(filled).throughput
    assert [bar.exact for bar in throughput.bars] == [count < 50 for count in counted(filled, IN_BAR)]
    assert all(bar.value >= 50 for bar in throughput.bars if not bar.exact)


def test_an_estimate_follows_the_growth_of_the_log():
    assert charts._throughput(NOW, 1000, 1000, [100, 5100, 20_100]) == (NOW, 4000, False)


@pytest.mark.parametrize(
    ("peak", "of_seconds", "top"), [(0, False, 1), (17, False, 20), (1000, False, 1000), (1790, True, 2400)]
)
def test_an_axis_ends_at_a_round_amount(peak, of_seconds, top):
    assert charts.Series([charts.Bar(NOW, peak)]).top(of_seconds) == top


def test_lateness_and_a_queue_that_has_drained_are_still_seen(cluster):
    front = cluster.start("--role", "webhook")
    workflow_id = front.publish(chain(webhook("in", "onReceived")))
    due = datetime.now(UTC) + timedelta(hours=1)
    schedule = {"name": "late", "schedule": {"kind": "one_off", "at": due.isoformat()}}
    assert front.api("POST", "/schedules", schedule | {"target": {"workflowId": workflow_id}}).status == 201
    queued = [front.call().execution_id for _ in range(3)]
    cluster.advance_clock(3 * 3600)
    cluster.start()
    eventually(lambda: cluster.column("select status from onceward.executions") == ["success"] * (len(queued) + 1))
    series = cluster.on_database(
        lambda database: charts.charts(database, charts.PERIODS["24h"], due + timedelta(hours=3))
    )
    assert 7200 - 60 < series.lateness.peak < 7200 + 300
    assert (series.backlog.peak, series.backlog.bars[-1].value) == (3, 0)
