from datetime import UTC, datetime

import pytest

from app.services.presence import Presence
from app.services.queries import executions, status
from tests.support.cluster import Cluster
from tests.support.postgres import fresh_database
from tests.support.reads import rows_read

MANY, COUNTED = 4000, 50
STANDINGS = {
    "dead": ("dead", None),
    "limited": ("blocked", None),
    "awaiting": ("waiting", None),
    "overdue": ("waiting", "-1 day"),
    "sleeping": ("waiting", "1 day"),
}


@pytest.fixture
def crowded(postgres_url, tmp_path):
    """Its streams tell no story, so it does not verify. One workflow has many of each standing, and another has one."""
    with fresh_database(postgres_url) as url:
        cluster = Cluster(url, tmp_path)
        for place, (standing, (state, due_in)) in enumerate(STANDINGS.items()):
            cluster.execute(
                "insert into onceward.events (at, stream, seq, type, version, progress, instance, facts, data,"
                " task_state, task_due, epoch, subject)"
                " select now(), 'execution:' || $1::int + n, 1, 'noted', 1, false, 'a', '{}', '{}', $2,"
                " now() + $3::text::interval, $4, case n when $5 then 'quiet' else 'busy' end"
                " from generate_series(1, $5) n",
                *(place * MANY, state, due_in, int(standing != "overdue"), MANY),
            )
        cluster.execute("analyze")
        yield cluster
        cluster.close(verify=False)


def test_a_huge_backlog_is_not_read_whole_and_hides_no_other_workflows_dead_letter(crowded, monkeypatch):
    monkeypatch.setattr(status, "COUNTED", COUNTED)
    found = crowded.on_database(status.status)
    stuck = {(each["standing"], each["workflowId"]): (each["count"], each["isMore"]) for each in found["stuck"]}
    assert (stuck["dead", "quiet"], stuck["overdue", "busy"]) == ((1, False), (COUNTED, True))
    assert (set(found["executions"]), found["countsAreCut"]) == (set(STANDINGS), True)
    assert rows_read(crowded, status.status) < 10 * COUNTED
    assert rows_read(crowded, lambda database: executions.find_executions(database, executions.Filter(), 10)) < COUNTED


def test_a_silent_instance_is_listed_for_twelve_hours(cluster):
    def after_a_beat_of(name):
        cluster.on_database(lambda database: Presence(database, name, "all", datetime.now(UTC)).beat())
        return {each["name"]: each["live"] for each in cluster.on_database(status.instances)}

    after_a_beat_of("lost")
    cluster.advance_clock(11 * 3600)
    assert after_a_beat_of("other")["lost"] is False
    cluster.advance_clock(2 * 3600)
    assert list(after_a_beat_of("other")) == ["other"]
