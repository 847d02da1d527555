"""What a question reads is bounded by its answer, and not by the length of the log."""

import json
from datetime import datetime, timedelta
from functools import partial
from typing import get_args
from urllib.parse import parse_qs, parse_qsl, urlsplit

import pytest

from app.services.executions.summary import Status
from app.services.queries import events, executions, runs
from scheduler.log import Log
from scheduler.log.tail import read_after
from scheduler.wakeups import Wakeups
from tests.support.cluster import Cluster
from tests.support.filler import fill, questions
from tests.support.postgres import fresh_database
from tests.support.reads import rows_read

EVENTS = 60_000
LIMIT = 10
NAMES = {"workflowId": "workflow_id", "scheduleId": "schedule_id"}


@pytest.fixture(scope="module")
def filled(postgres_url, tmp_path_factory):
    with fresh_database(postgres_url) as url:
        cluster = Cluster(url, tmp_path_factory.mktemp("filled"))
        try:
            server = cluster.start("--role", "webhook")
            yield cluster, fill(cluster, server, EVENTS)
        finally:
            cluster.close(verify=False)


async def ask(database, path):
    route, query = urlsplit(path).path, parse_qs(urlsplit(path).query)
    last = query.pop("last", None)
    given = {name: each if len(each) > 1 else each[0] for name, each in query.items()}
    if route == "/executions":
        only = await executions.ExecutionSearch.read(given).filter(database)
        return await executions.find_executions(database, only, LIMIT)
    only = await events.EventSearch.read(given).filter(database)
    cursor = last and await events.starting_point(database, LIMIT, only)
    return await events.read_events(Log(database, Wakeups(database, "a"), "a"), only, cursor, LIMIT)


def test_no_filter_reads_more_than_a_bounded_part(filled):
    cluster, history = filled
    lists = [path for path in questions(history) if path.startswith(("/events?", "/executions?"))]
    counts = {path: rows_read(cluster, lambda database, path=path: ask(database, path)) for path in lists}
    assert counts["/events?"] >= LIMIT
    assert {path: count for path, count in counts.items() if count > bound(path)} == {}


def bound(path):
    """A filter on events glances at 2,048 rows, a period reads the blocks at its ends, and a label is counted."""
    if "scheduleId" in path and "workflowId" in path:
        return 2500 if path.startswith("/executions") else 10
    if path.startswith("/events"):
        return (5000 if "last=" in path else 2600) + (2 * 2**14 if "since" in path or "until" in path else 0)
    if "startedAfter" in path and "mode=retry" in path:  # only a page that is not full looks at the period's claims
        return 200 + 2 * 2**14
    return 2500 if "label" in path else 200


def test_failures_are_counted_and_listed_without_reading_those_of_other_periods(filled):
    cluster, history = filled
    since = history.start + timedelta(days=29)
    (failures,) = cluster.column("select count(*) from onceward.executions where status = 'error'")
    for question in (
        lambda database: database.fetch("overview.failures", [since], [since + timedelta(days=1)], ["error"], 1000),
        partial(ask, path=f"/executions?status=error,timedOut&since={since:%Y-%m-%dT%H:%MZ}"),
    ):
        assert 0 < rows_read(cluster, question) < failures / 2


def test_a_list_starts_at_the_end_of_its_period_and_does_not_walk_there(filled):
    """An index passes over entries without counting them as rows, so this counts its pages."""
    cluster, history = filled
    pages = "select pg_stat_get_xact_blocks_fetched('onceward.executions_by_standing'::regclass)"
    near, far = (
        rows_read(cluster, partial(ask, path=f"/executions?status=success&until={until:%Y-%m-%dT%H:%MZ}"), pages)
        for until in (history.start + timedelta(days=days) for days in (29, 1))
    )
    assert 0 < far <= near + 5


@pytest.mark.parametrize("days", [(None, None), (None, 3), (3, None), (3, 3.1), (3, 3.0001), (40, 41)])
def test_a_schedules_runs_are_those_of_the_view_and_no_others_are_read(filled, days):
    async def listed(database):
        schedules = await runs.schedules_called(database, history.schedules[0])
        found[:] = await runs.runs_of(database, schedules, since, until, history.start, LIMIT)

    (cluster, history), found = filled, []
    since, until = (each and history.start + timedelta(days=each) for each in days)
    assert rows_read(cluster, listed) <= 5 * LIMIT
    assert [datetime.fromisoformat(each["instant"]) for each in found] == cluster.column(
        "select instant from onceward.v_schedule_runs where schedule_id = $1"
        " and tstzrange($2, $3) @> instant order by 1 desc limit $4",
        *(history.schedules[0], since, until, LIMIT),
    )


def test_the_consoles_runs_and_outcomes_read_a_few_rows_each(filled):
    cluster, history = filled
    failed = cluster.column("select id from onceward.executions where status = 'error' limit $1", LIMIT)
    miss = {"from": "2000-01-01T00:00:00.000Z", "to": "2999-01-01T00:00:00.000Z", "count": LIMIT}
    for query, *given in (
        ("console.runs", history.schedules[:1], "~", 0, LIMIT),
        ("console.outcomes", failed),
        ("actions.newest_reruns", failed),
        ("console.open_failures", history.start, LIMIT),
    ):
        assert 0 < rows_read(cluster, lambda database, q=query, g=given: database.fetch(q, *g)) <= 20 * LIMIT, query
    assert cluster.column("select onceward.made_up($1, $2)", history.schedules[0], json.dumps(miss)) == [LIMIT]


def test_a_reader_far_behind_does_not_read_all_that_it_has_missed(cluster):
    cursor = cluster.on_database(lambda database: events.starting_point(database, 0))
    cluster.execute("set synchronous_commit = off")
    cluster.execute("""
        do $$ begin for n in 1..5000 loop
            insert into onceward.events (at, stream, seq, type, version, progress, instance, facts, data)
            values (now(), 'note:x', n, 'noted', 1, false, 'a', '{}', '{}');
            commit;
        end loop; end $$
    """)
    assert LIMIT <= rows_read(cluster, lambda database: read_after(database, cursor, LIMIT)) < 1000


def test_lists_of_executions_give_what_reading_the_whole_table_would(filled):
    cluster, history = filled
    rows = cluster.rows("select * from onceward.v_executions order by created_at desc, id desc")
    for path in questions(history):
        if path.startswith("/executions?") and "idempotencyKey" not in path:
            listed = cluster.on_database(lambda database, path=path: ask(database, path))
            expected = [row["id"] for row in rows if passes(row, parse_qsl(urlsplit(path).query))]
            assert [row["id"] for row in listed] == expected[:LIMIT], path


def passes(row, conditions):
    labels = json.loads(row["labels"])
    tests = {
        "since": lambda text: row["created_at"] >= datetime.fromisoformat(text),
        "until": lambda text: row["created_at"] < datetime.fromisoformat(text),
        "startedAfter": lambda text: row["started_at"] and row["started_at"] >= datetime.fromisoformat(text),
        "startedBefore": lambda text: row["started_at"] and row["started_at"] <= datetime.fromisoformat(text),
        "status": lambda text: row["status"] in text.split(","),
        "label": lambda text: text in labels.values() or tuple(text.split("=")) in labels.items(),
    }
    return all(tests[name](text) if name in tests else row[NAMES.get(name, name)] == text for name, text in conditions)


def test_the_filler_writes_a_history_that_verifies(cluster):
    """The fixture verifies it."""
    fill(cluster, cluster.start("--role", "webhook"), 1500, workflows=2, schedules=1)
    assert set(cluster.column("select status from onceward.executions")) == set(get_args(Status)) - {
        "canceled",
        "crashed",
    }
