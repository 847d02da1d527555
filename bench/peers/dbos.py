"""DBOS, as a server of durable steps and as the worker of a queue. Its program is programs/dbos_app.py."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from bench import processes
from bench.backlog import Backlog
from bench.contenders import Contender, stored_by_id
from bench.load import closed_loop
from tests.support.postgres import fresh_database, query

_PROGRAM = Path(__file__).with_name("programs") / "dbos_app.py"
_SUCCEEDED = """
    select workflow_uuid from dbos.workflow_status join dbos.operation_outputs using (workflow_uuid)
    where workflow_uuid = any ($1::text[]) and status = 'SUCCESS'
    group by workflow_uuid having count(*) = 3
"""
_ENQUEUE = """
    select count(dbos.enqueue_workflow('greeting', 'backlog', array[to_json(name)], workflow_id => name))
    from (select 'caller-' || generate_series(1, $1::integer)) callers (name)
"""
_UNFINISHED = """
    select exists (select from dbos.workflow_status where status in ('ENQUEUED', 'PENDING') and queue_name = 'backlog')
"""
_DONE = """
    select array[count(*), (max(updated_at) - min(started_at_epoch_ms)) / 1000.0]::float8[]
    from dbos.workflow_status s join dbos.workflow_output o using (workflow_uuid)
    where status = 'SUCCESS' and o.output = '"Hello, ' || workflow_uuid || '"'
"""


@contextmanager
def serving(stage, workload, upstream_url="http://unused.invalid", path="/"):
    python = stage.python_with("dbos")
    with (
        fresh_database(stage.postgres_url) as database_url,
        processes.serving([python, _PROGRAM, "serve", database_url, upstream_url]) as (url, pid),
    ):
        contender = Contender("DBOS", workload, [url + path], stored_by_id(database_url, _SUCCEEDED))
        closed_loop(contender.urls, workload, callers=1, calls=1)  # is answered once it has started
        yield contender._replace(pids=(pid,), database_url=database_url)


@contextmanager
def backlog(stage, count):
    command = [stage.python_with("dbos"), _PROGRAM]
    with fresh_database(stage.postgres_url) as url:
        subprocess.check_call([*command, "migrate", url])
        query(url, _ENQUEUE, count)
        yield Backlog("DBOS", url, lambda copy: processes.running([*command, "work", copy]), _UNFINISHED, _DONE)
