"""Failures are counted and found by when they failed, and n8n's time filters go by when an execution started."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from scheduler.clock import database_time, format_instant
from scheduler.worker.reaper import DEAD_AFTER
from tests.support.console import logged_in
from tests.support.crashes import add_fruitless_claims
from tests.support.waiting import eventually
from tests.support.workflows import chain, fail, labelling, wait, webhook

DAY = 86400


@pytest.fixture(scope="module")
def week(shared_cluster, server):
    """All but `fresh` were created two days before `since`, and only `early` had ended by then."""

    def start(name, *nodes, until=("waiting",), paused=False, **settings):
        workflows[name] = server.publish(chain(webhook(name, "onReceived"), *nodes, **settings))
        if paused:
            server.api("POST", f"/workflows/{workflows[name]}/pause")
        ids[name] = server.call(name).execution_id
        server.execution(ids[name], until=until)

    ids, workflows = {}, {}
    start("early", fail(), until=["error"])
    start("late", labelling("Label", order="4711"), wait("Wait", 2 * DAY), fail())
    start("timeout", wait("Wait", 9 * DAY), executionTimeout=2 * DAY)
    start("stopped", wait("Wait", 9 * DAY))
    start("queued", until=["new"], paused=True)
    shared_cluster.advance_clock(2 * DAY + 60)
    since = format_instant(shared_cluster.on_database(database_time) - timedelta(hours=1))
    server.kill()
    server = shared_cluster.start()  # whose clock has not been overtaken
    server.api("POST", f"/executions/{ids['stopped']}/stop")
    server.api("POST", f"/workflows/{workflows['queued']}/resume")
    start("fresh", fail(), until=["error"])
    for each in ids.values():
        server.execution(each)
    eventually(lambda: server.name in shared_cluster.column("select name from onceward.instances"))
    names = {execution_id: name for name, execution_id in ids.items()}
    return SimpleNamespace(server=server, ids=ids, names=names, workflows=workflows, since=since)


def listed(week, query, limit):
    found, cursor = [], ""
    while cursor is not None:
        page = week.server.api("GET", f"/executions?{query}&limit={limit}&cursor={cursor}").json
        found, cursor = [*found, *(week.names[each["id"]] for each in page["data"])], page["nextCursor"]
    return found


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("status=error&since={since}", ["fresh", "late"]),
        ("status=error&until={since}", ["early"]),
        ("status=error,timedOut,crashed&since={since}", ["fresh", "timeout", "late"]),
        ("status=timedOut", ["timeout"]),
        ("status=canceled,timedOut&since={since}", ["stopped", "timeout"]),
        ("status=error&since={since}&workflowId={late}", ["late"]),
        ("status=error&since={since}&label=4711", ["late"]),
        ("status=error&since={since}&mode=trigger", []),
        ("since={since}", ["fresh"]),
        ("startedAfter={since}", ["fresh", "queued"]),
        ("startedAfter={since}&workflowId={queued}", ["queued"]),
        ("startedAfter={since}&status=error", ["fresh"]),
        ("startedAfter={since}&until={since}", ["queued"]),
        ("startedBefore={since}", ["stopped", "timeout", "late", "early"]),
        ("startedBefore={since}&status=error&since={since}", ["late"]),
    ],
)
def test_filters(week, query, expected):
    query = query.format(since=week.since, **week.workflows)
    assert listed(week, query, 100) == listed(week, query, 1) == expected


def test_both_ends_of_a_range_of_starts_are_included(week):
    shown = week.server.execution(week.ids["queued"])["startedAt"]
    assert listed(week, f"startedAfter={shown}&startedBefore={shown}&status=success", 100) == ["queued"]


def test_status_and_the_console_count_them(shared_cluster, week):
    assert json.loads(shared_cluster.command("status", "--json").stdout)["failedInLastDay"] == 3
    said = shared_cluster.command("status")
    assert (said.returncode, said.stdout.splitlines()[0]) == (0, "Work is moving, but executions have failed.")
    overview = logged_in(week.server).text("/")
    assert "3 executions failed" in overview
    assert "All is well" not in overview


def test_a_bulk_retry_takes_errors_and_timeouts_but_not_what_was_stopped(week):
    verdicts = week.server.api("POST", "/executions/retry", {"since": week.since}).json["data"]
    outcomes = [(week.names[each["id"]], each["outcome"]) for each in verdicts]
    assert outcomes == [("late", "retried"), ("timeout", "retried"), ("fresh", "retried")]


def test_a_dead_letter_goes_by_when_it_became_one(cluster):
    server = cluster.start()
    server.publish(chain(webhook("in", "onReceived"), wait("Wait", 9 * DAY)))
    execution_id = server.call().execution_id
    server.execution(execution_id, until=["waiting"])
    cluster.advance_clock(2 * DAY)
    add_fruitless_claims(cluster, execution_id, DEAD_AFTER)
    died_at = server.execution(execution_id, until=["crashed"])["stoppedAt"]
    for end, expected in (("since", [execution_id]), ("until", [])):
        found = server.api("GET", f"/executions?status=crashed&{end}={died_at}").json["data"]
        assert [each["id"] for each in found] == expected
