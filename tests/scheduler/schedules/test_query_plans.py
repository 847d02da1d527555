"""What planning, claiming and listing read does not grow with the schedules and waits that are stored."""

import json

import pytest

import sql
from tests.support.backlog import BACKLOG
from tests.support.cluster import fresh_cluster
from tests.support.reads import most_rows, rows_read

ONE = "'{sch_c4ca4238a0b92382}'"
QUERIES = [
    ("schedules.lock_due", "200, '{}'"),
    ("schedules.with_siblings", ONE),
    ("schedules.lock_unless_held", ONE),
    ("schedules.lock_runs_unless_held", ONE),
    ("schedules.lock_owned", "'workflow-1'"),
    ("schedules.lock_by_keys", "'{stored-7}'"),
    ("schedules.pending_runs", ONE),
    ("schedules.lock_pending_runs", ONE),
    ("schedules.lock_orphans", "500"),
    ("schedules.lock_reowned", "500"),
    ("schedules.lock_quarantined_before", "'2020-01-01', 500"),
    ("schedules.lock_finished_before", "'2020-01-01', 500"),
    ("schedules.list", "'stored-7', '', '', null, null, 1"),
    ("schedules.list", "null, 'stored-5', '', null, null, 20"),
    ("schedules.list", "null, '', 'stored-999', null, null, 20"),
    ("schedules.list", "null, '', '', null, 'paused', 20"),
]
TWO_YEARS = 2 * 365 * 86400
FUNCTIONS = [
    ("tasks.find_demand", ["execution", True, [], 0, 200], 1),
    ("tasks.lock_due", ["run", "waiting", 0.5, 200], 0),
    ("tasks.lock_due", ["execution", "waiting", 0, 200], 0),
    ("tasks.lock_due", ["execution", "waiting", TWO_YEARS, 5], 5),
    ("tasks.claim_shares", ["execution", 0, [(None, "w", 0, 200, 10**9, False)], 0, "claimer", 15], 0),
]


@pytest.fixture(scope="module")
def backlog(postgres_url, tmp_path_factory):
    with fresh_cluster(postgres_url, tmp_path_factory.mktemp("backlog")) as cluster:
        cluster.execute(BACKLOG.format(count=20_000))
        cluster.execute("analyze")
        yield cluster
        cluster.execute("truncate onceward.tasks")


@pytest.mark.parametrize(("name", "arguments"), QUERIES)
def test_rows_read(backlog, name, arguments):
    """Postgres may settle on another plan from a statement's sixth use on."""
    backlog.execute(f"prepare asked as {sql.query(name)}")
    try:
        plans = [backlog.column(f"explain (analyze, format json) execute asked({arguments})")[0] for _ in range(8)]
    finally:
        backlog.execute("deallocate asked")
    assert max(most_rows(json.loads(plan)[0]["Plan"]) for plan in plans) <= 50


@pytest.mark.parametrize(("name", "arguments", "found"), FUNCTIONS)
def test_rows_read_inside_a_function(backlog, name, arguments, found):
    """EXPLAIN does not look there."""

    async def ask(database):
        assert len(await database.fetch(name, *arguments)) == found

    assert found <= rows_read(backlog, ask) <= 50
