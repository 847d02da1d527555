"""A short chaos run, and proof that its checker catches a product whose defences have been taken out."""

import os

import asyncpg
import pytest
import uvloop

from bench.chaos import checks
from bench.chaos.plan import KINDS
from bench.chaos.records import Records, read_log
from bench.chaos.report import describe, figures, keep_evidence
from bench.chaos.run import Size, run_chaos
from bench.chaos.seats import FAKETIME, HAS_AGENTS
from bench.chaos.workloads import publish_workflows
from tests.support.cluster import Cluster
from tests.support.waiting import eventually

FENCING = (
    "when w.needs_task and task.state is null then 'stale'",
    "when w.epoch is not null and (task.state, task.epoch) <> ('running', w.epoch) then 'stale'",
    "when w.after_seq <> head.seq then 'behind'",
)
DEDUP = ("when original.stream is not null then 'duplicate'",)


@pytest.mark.skipif(not FAKETIME and not os.environ.get("CI"), reason="needs libfaketime")
@pytest.mark.timeout(600)
@pytest.mark.long
def test_the_promises_hold_under_every_kind_of_fault(tmp_path):
    # How quickly bystanders are served is for the benchmark to judge, on a quiet machine.
    size = Size(200, len(KINDS), instances=3, seconds_per_fault=0.7, scale=0.1, late_after=30, least_timed=0)
    records, violations = uvloop.run(run_chaos(1, size, tmp_path))
    keep_evidence(tmp_path, records, violations)
    assert not describe(violations), f"{describe(violations)}\nSee {tmp_path}"
    assert {fault.kind for fault in records.faults} >= set(KINDS)
    counts = figures(records, 0)
    assert counts["executions"] > 150
    assert min(counts["takeovers"], counts["steps of functions"], counts["messages taken"]) > 0
    assert counts["agents' turns"] or not (HAS_AGENTS or os.environ.get("CI"))


def take_out(cluster, clauses):
    (function,) = cluster.column("select pg_get_functiondef('onceward.append'::regproc)")
    for clause in clauses:
        assert clause in function, f"onceward.append no longer says: {clause}"
        function = function.replace(clause, "")
    cluster.execute(function)


def records_of(cluster, ids):
    async def read():
        connection = await asyncpg.connect(cluster.database_url)
        try:
            return Records(lease=3, events=await read_log(connection, ids))
        finally:
            await connection.close()

    return cluster.wait(read())


@pytest.fixture
def sabotaged(migrated_url, tmp_path):
    """A cluster that need not pass `verify` at its end."""
    cluster = Cluster(migrated_url, tmp_path)
    yield cluster
    cluster.close(verify=False)


def test_the_checker_catches_a_log_without_dedup(sabotaged, recording_upstream):
    server = sabotaged.start()
    ids = publish_workflows(server, recording_upstream.url)

    def found_after_sending_twice(cause):
        for _ in range(2):
            assert server.call("greet", {"cause": cause}, {"idempotency-key": cause}).status == 200
        return list(checks.no_cause_has_two_executions(records_of(sabotaged, ids)))

    assert found_after_sending_twice("guarded") == []
    take_out(sabotaged, DEDUP)
    sabotaged.execute("drop index onceward.events_dedup_key")
    (violation,) = found_after_sending_twice("unguarded")
    assert "unguarded" in violation


def test_the_checker_catches_a_log_without_fencing(sabotaged, recording_upstream):
    # With this lease no heartbeat comes in time to tell the first owner that it has been replaced.
    first = sabotaged.start(lease_seconds=3600)
    ids = publish_workflows(first, recording_upstream.url)

    def found_after_a_takeover():
        recording_upstream.calls.clear()
        answer = recording_upstream.hold("/Charge")
        sabotaged.background(first.call, "charge", {"cause": "order"})
        recording_upstream.wait_for("/Charge")
        (stream,) = sabotaged.column("select stream from onceward.tasks")
        first.freeze()
        second = sabotaged.start()
        sabotaged.expire_leases(first)
        second.execution(stream.removeprefix("execution:"))
        second.kill()
        first.thaw()
        answer.set()
        written = "select from onceward.events where stream = $1 and instance = $2 and type = 'call.finished'"
        eventually(lambda: sabotaged.rows(written, stream, first.name) or gave_up(stream))
        return list(checks.no_stale_owner_wrote(records_of(sabotaged, ids)))

    def gave_up(stream):
        return any(line.get("stream") == stream for line in first.logged())

    assert found_after_a_takeover() == []
    take_out(sabotaged, FENCING)
    assert any(f"{first.name} wrote call.finished" in violation for violation in found_after_a_takeover())
