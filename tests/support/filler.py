"""Fills a database with a month of history, in SQL. It passes `verify`, and the log's own triggers derive the tables.

Of ten executions, five greet in one busy workflow, three take an order in one of many, and two are scheduled. A few
fail, wait, never start, or repeat a call after a takeover, and a few runs are missed.
"""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.support.workflows import chain, edit_fields, http_post, webhook

DAYS = 30
REPEATS_EVERY = 20_000  # executions
_EVENTS_PER_EXECUTION = 5.5
_CHUNK = 1000
_ITEM = [[{"json": {"order": "#N", "name": "Nathan", "note": "x" * 100}, "pairedItem": {"item": 0}}]]


class History(NamedTuple):
    """Execution n has the label `order=n` and the key `sent-n` if n ends in 5, 6 or 7."""

    executions: int
    start: datetime
    busy_workflow: str
    workflows: list[str]
    schedules: list[str]


def _created(mode, task_state="running"):
    facts = {"workflow_id": "#W", "version_id": "#V", "mode": mode, "node": "Webhook"}
    return "execution.created", facts, {"outputs": _ITEM, "at": 0, "secret": "s" * 32}, task_state


def _ran(node):
    return "node.finished", {"node": node, "started_at": 0, "seconds": 0.01, "size": 200}, {"outputs": _ITEM}, None


def _ended(status):
    return "execution.finished", {"status": status}, {}, "done"


_CALL = {"node": "Call", "key": "0"}
_ASKED = [
    _created("webhook"),
    ("execution.labeled", {}, {"labels": {"order": "#N", "shop": "north"}}, None),
    ("call.started", _CALL | {"idempotency_key": "sent-#N"}, {"request": {"url": "http://127.0.0.1/"}}, None),
]
_ANSWERED = ("call.finished", _CALL, {"result": {"status": 200}}, None)
_REPLIED = [_ran("Reply"), ("response.sent", {}, {"response": {"status": 200}}, None), _ended("success")]
_FAILED = ("node.failed", {"node": "Call", "started_at": 0, "seconds": 1}, {"error": {"message": "503"}}, None)
_TAKEN_OVER = [("task.expired", {"owner": "gone"}, {}, "waiting"), ("task.claimed", {}, {}, "running")]
_PLANNED = [("run.planned", {"instant": "#T"}, {}, "waiting"), ("task.claimed", {}, {}, "running")]
_STORIES = {
    "greeting": [_created("webhook"), *_REPLIED],
    "new": [_created("webhook", "waiting")],
    "running": [_created("webhook")],
    "waiting": [_created("webhook"), ("execution.waiting", {"until": None}, {}, "waiting")],
    "order": [*_ASKED, _ANSWERED, _ran("Call"), *_REPLIED],
    "failure": [*_ASKED, _ANSWERED, _FAILED, _ended("error")],
    "repeat": [*_ASKED, *_TAKEN_OVER, ("call.repeated", _CALL, {}, None), _ANSWERED, _ran("Call"), *_REPLIED],
    "scheduled": [_created("trigger"), _ran("Call"), _ran("Reply"), _ended("success")],
    "run": [*_PLANNED, ("run.started", {"instant": "#T", "started": "execution:#N"}, {}, "done")],
    "miss": [*_PLANNED, ("run.missed", {"reason": "late", "from": "#T", "to": "#T", "count": 1}, {}, "done")],
}

# One statement may move a task only once, so each story is told in parts that end with a move.
_TELL = f"""
insert into onceward.events (
    at, stream, seq, epoch, type, version, progress, instance, subject, schedule_id, task_state, task_due, facts, data
)
select
    at, case when story in ('run', 'miss') then 'run:' || schedule_id || ':1:' || instant else 'execution:' || n end,
    seq, epoch, type, 1, false, 'filler-' || n % 3, workflow_id, schedule_id, task_state,
    case when story = 'new' then at when task_state = 'running' then now() + interval '1 day' end,
    replace(replace(replace(replace(facts, '#N', n::text), '#W', workflow_id), '#V', version_id), '#T', instant)::jsonb,
    replace(data, '#N', n::text)::json
from (
    select
        n, at, to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') as instant,
        ($6::text[])[place] as workflow_id, ($7::text[])[place] as version_id,
        case when n % 10 >= 8 then ($8::text[])[place - 1] end as schedule_id,
        case when n % 10000 = 3 then '{{running}}'
             when n % 1000 = 1 then '{{new}}' when n % 200 = 2 then '{{waiting}}' when n % 10 < 5 then '{{greeting}}'
             when n % {REPEATS_EVERY} = 5 then '{{repeat}}' when n % 170 = 6 then '{{failure}}'
             when n % 10 < 8 then '{{order}}' when n % 1010 = 8 then '{{miss}}' else '{{run,scheduled}}'
        end::text[] as stories
    from generate_series($1::integer, $2::integer) n,
    lateral (select $4::timestamptz + n * $5::interval as at) timed,
    lateral (
        select case when n % 10 < 5 then 1 when n % 10 < 8 then 2 + n / 10 % (cardinality($6::text[]) - 1)
                    else 2 + n / 10 % cardinality($8::text[]) end as place
    ) placed
    offset 0
) told
join steps on story = any (stories) and part = $3
order by n, seq
"""


def fill(cluster, server, events, workflows=10, schedules=5, watched=iter):
    """About so many events. `server` must have the role `webhook`, so that it runs nothing of what is left."""
    reply, call = edit_fields("Reply", {"ok": True}), http_post("Call", "http://127.0.0.1/")
    busy = server.publish(chain(webhook("greeting"), reply, name="Greeting"))
    others = [server.publish(chain(webhook(f"order{n}"), call, reply, name=f"Order {n}")) for n in range(workflows)]
    versions = {row["id"]: str(row["draft_version_id"]) for row in cluster.rows("select * from onceward.workflows")}
    timed = [_schedule(server, f"schedule-{n}", each) for n, each in enumerate(others[:schedules])]
    count, start = round(events / _EVENTS_PER_EXECUTION), datetime.now(UTC) - timedelta(days=DAYS)
    context = start, timedelta(days=DAYS) / count, [busy, *others], [versions[each] for each in [busy, *others]], timed

    steps = list(_steps())
    cluster.execute(
        "set synchronous_commit = off; set jit = off; create temporary table steps "
        "(story text, part int, seq int, epoch int, type text, facts text, data text, task_state text)"
    )
    for step in steps:
        cluster.execute("insert into steps values ($1, $2, $3, $4, $5, $6, $7, $8)", *step)
    cluster.execute("analyze steps")
    with without_search_indexes(cluster):
        for first in watched(range(1, count + 1, _CHUNK)):
            for part in sorted({step[1] for step in steps}):
                cluster.execute(_TELL, first, min(first + _CHUNK - 1, count), part, *context)
            if first % (20 * _CHUNK) == 1:
                cluster.execute("vacuum onceward.tasks")
    cluster.execute(f"drop table steps; reset all; select setval('onceward.execution_ids', {count + 10_000})")
    cluster.execute("vacuum analyze")
    return History(count, start, busy, others, timed)


@contextmanager
def without_search_indexes(cluster):
    """Building them afterwards is quicker."""
    indexes = cluster.rows("""
        select indexname, indexdef from pg_indexes
        where schemaname = 'onceward' and tablename in ('events', 'executions', 'labels') and indexdef !~ 'UNIQUE'
    """)
    cluster.execute("".join(f"drop index onceward.{index['indexname']};" for index in indexes))
    yield
    cluster.execute("set maintenance_work_mem = '500MB';" + ";".join(index["indexdef"] for index in indexes))


def _schedule(server, name, workflow_id):
    rule = {"kind": "one_off", "at": "2999-01-01T00:00:00Z"}
    created = server.api("POST", "/schedules", {"name": name, "schedule": rule, "target": {"workflowId": workflow_id}})
    assert created.status == 201, created.body
    return created.json["id"]


def _steps():
    for story, steps in _STORIES.items():
        part = epoch = 0
        for seq, (event_type, facts, data, task_state) in enumerate(steps, 1):
            epoch += task_state == "running"
            yield story, part, seq, epoch, event_type, json.dumps(facts), json.dumps(data), task_state
            part += task_state is not None


def console_pages(history):
    """Every page, and its costliest filters, as paths under /console."""
    order = history.executions // 20 * 10 + 7
    lists = [path for path in questions(history) if path.startswith("/executions?")]
    return [
        *(f"?period={period}" for period in ("1h", "24h", "7d")),
        *lists,
        *(f"/executions?q={text}" for text in (order, "north", "nothing")),
        *(f"/executions/{each}" for each in (order, 5, 6)),
        "/executions/retry?since=30d",
        "/executions?status=error,timedOut&since=24h&open=on",
        "/workflows",
        f"/workflows/{history.busy_workflow}",
        "/schedules",
        f"/schedules/{history.schedules[0]}",
        "/log",
        "/log?type=node.failed",
        "/instances",
    ]


def questions(history):
    """Every list and filter, common and rare, as paths under /api/v1."""
    busy, quiet, schedule = history.busy_workflow, history.workflows[-1], history.schedules[0]
    day, next_day = (f"{history.start + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}" for days in (15, 16))
    order = history.executions // 20 * 10 + 7
    events = [
        "",
        "last=100",
        f"executionId={order}",
        f"workflowId={busy}",
        f"workflowId={quiet}",
        f"workflowId={quiet}&last=100",
        "workflowId=nobody",
        f"scheduleId={schedule}",
        f"scheduleId={schedule}&type=run.missed",
        f"scheduleId={schedule}&workflowId={busy}",
        "type=node.finished",
        "type=node.failed",
        "type=node.failed&last=100",
        "type=call.repeated",
        "type=workflow.*&last=100",
        "type=task.dead",
        f"type=node.failed&workflowId={busy}",
        f"since={day}",
        f"until={day}&last=100",
        "since=2999-01-01T00:00:00Z",
        f"since={day}&until={next_day}&type=node.failed",
        f"since={day}&workflowId={quiet}",
    ]
    executions = [
        "",
        *(f"status={status}" for status in ("new", "running", "waiting", "success", "error", "crashed")),
        "mode=trigger",
        "mode=retry",
        f"workflowId={busy}",
        f"workflowId={quiet}",
        f"workflowId={busy}&status=error",
        f"workflowId={busy}&mode=trigger",
        f"scheduleId={schedule}",
        f"scheduleId={schedule}&status=error",
        f"scheduleId={schedule}&workflowId={busy}",
        f"since={day}&until={next_day}",
        f"since={day}&until={next_day}&status=error",
        f"since={day}&status=error,timedOut,crashed",
        f"startedAfter={day}&startedBefore={next_day}",
        f"startedAfter={day}&startedBefore={next_day}&workflowId={quiet}&mode=retry",
        f"label=order={order}",
        f"label={order}",
        "label=shop=north",
        f"label=shop=north&label=order={order}",
        "label=shop=north&status=crashed",
        f"label=shop=north&workflowId={quiet}",
        f"idempotencyKey=sent-{order}",
    ]
    return [
        *(f"/events?{query}" for query in events),
        *(f"/executions?{query}" for query in executions),
        f"/executions/{order}?includeData=true",
        "/workflows",
        "/schedules",
        f"/schedules/{schedule}",
    ]
