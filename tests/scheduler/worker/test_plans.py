"""What a claim reads does not grow with anyone's backlog."""

import pytest

from tests.support.cluster import Cluster
from tests.support.postgres import fresh_database
from tests.support.reads import rows_read

BACKLOGS = """
    insert into onceward.tasks (stream, state, due_at, epoch, subject)
    select 'execution:' || n, 'waiting', now() - interval '1 hour', 0, 'hog' from generate_series(1, 20000) n;

    insert into onceward.tasks (stream, state, epoch, subject, queue, queued_at)
    select 'execution:' || 20000 + n, 'waiting', 1, 'tick', 'unserved', now() - interval '1 hour'
    from generate_series(1, 20000) n;

    insert into onceward.tasks (stream, state, due_at, epoch, subject, queue, queued_at) values
        ('execution:50001', 'waiting', now(), 0, 'tick', null, null),
        ('execution:50002', 'waiting', null, 1, 'bill', 'served', now())
"""


@pytest.fixture(scope="module", params=["analyze", "select"], ids=["analysed", "never analysed"])
def backlogs(request, postgres_url, migrated_template, tmp_path_factory):
    with fresh_database(postgres_url, migrated_template) as url:
        cluster = Cluster(url, tmp_path_factory.mktemp("backlogs"))
        cluster.execute(f"alter table onceward.tasks set (autovacuum_enabled = off); {BACKLOGS}")
        cluster.execute(request.param)
        yield cluster
        cluster.close(verify=False)  # the rows have no events


def test_finding_the_demand_steps_over_backlogs(backlogs):
    async def ask(database):
        rows = await database.fetch("tasks.find_demand", "execution", True, ["served"], 0, 20)
        assert [(row["queue"], row["holder"]) for row in rows] == [("served", "bill"), (None, "hog"), (None, "tick")]

    assert rows_read(backlogs, ask) <= 50


def test_a_claim_reads_only_what_it_takes(backlogs):
    async def ask(database):
        wanted = [(None, "tick", 200), ("served", "bill", 200), (None, "hog", 3), ("unserved", "tick", 3)]
        shares = [(queue, holder, 0, tasks, None, False) for queue, holder, tasks in wanted]
        assert len(await database.fetch("tasks.claim_shares", "execution", 0, shares, 0, "claimer", 15)) == 8

    assert rows_read(backlogs, ask) <= 100


def test_a_backlog_is_counted_against_its_own_workflow_alone(backlogs):
    async def ask(database):
        rows = await database.fetch("routes.backlog", 10, ["hog", "tick"])
        assert [row["lacks_workers"] for row in rows] == [True, False]

    assert rows_read(backlogs, ask) <= 50
