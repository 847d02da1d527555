"""Sets schedules up through the API, and reads from the log how late their executions began."""

import secrets
import time
from datetime import UTC, datetime
from statistics import median, quantiles

from app.services.schedules.editing import MAX_BATCH
from bench.figures import Figure
from tests.support.waiting import eventually
from tests.support.workflows import chain, node, webhook

# From the instant until the first node after the trigger runs, which is after the execution's first commit.
_DELAYS = """
    select 1000 * ((node.facts ->> 'started_at')::float8 - date_part('epoch', (run.facts ->> 'instant')::timestamptz))
    from onceward.events run
    join onceward.events node on node.stream = run.facts ->> 'started' collate "C" and node.type = 'node.finished'
    where run.type = 'run.started' and run.subject = $1
"""


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def summary(rounds, *, p99_ms=None, worst_ms=None):
    """Of each round's delays."""
    return {
        "runs": sum(map(len, rounds)),
        "median ms": Figure([median(delays) for delays in rounds]),
        "p99 ms": Figure([quantiles(delays, n=100, method="inclusive")[-1] for delays in rounds], at_most=p99_ms),
        "worst ms": Figure([max(delays) for delays in rounds], at_most=worst_ms),
    }


def delays_of(cluster, server, schedules, *, runs, until):
    """`schedules` lack a name and a target. Together they have `runs` runs, the last of them at `until`."""
    name = secrets.token_hex(4)
    workflow_id = server.publish(chain(webhook(name), node("Work", "noOp")))
    bodies = [{"name": f"{name}-{n}", "target": {"workflowId": workflow_id}, **s} for n, s in enumerate(schedules)]
    for start in range(0, len(bodies), MAX_BATCH):
        created = server.api("POST", "/schedules/batch", {"schedules": bodies[start : start + MAX_BATCH]})
        assert created.status == 200, created.body
    time.sleep(max(0, until - time.time()))
    busy = "select from onceward.tasks where subject = $1 limit 1"
    eventually(lambda: time.sleep(0.5) or not cluster.rows(busy, workflow_id))
    delays = cluster.column(_DELAYS, workflow_id)
    if len(delays) != runs:
        raise SystemExit(f"{runs:,} runs were due and {len(delays):,} started")
    return delays


def steady(cluster, server, *, rate, seconds, spread):
    """`rate` schedules that each run every second: on the second, or `spread` across it."""
    first = int(time.time()) + 4
    schedules = [
        {
            "schedule": {"kind": "interval", "seconds": 1},
            "startAt": instant(first + (number / rate if spread else 0)),
            "endAt": instant(first + seconds - 0.001),
        }
        for number in range(rate)
    ]
    return delays_of(cluster, server, schedules, runs=rate * seconds, until=first + seconds)
