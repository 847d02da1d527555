"""A backlog is filled once. Each round, one worker drains a copy of that database."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from bench.contenders import onceward
from bench.load import closed_loop
from bench.processes import running
from bench.revisions import cluster_from
from bench.turns import progress
from bench.workloads import QUEUED
from tests.support.cluster import ROOT, environment
from tests.support.postgres import fresh_database, query

_FILL_BATCH = 5000
_LOOK_SECONDS = 1
# A database is copied only while nobody is connected to it.
_DISCONNECT = "select count(pg_terminate_backend(pid)) from pg_stat_activity where datname = $1"
GREETED = """
    select array[count(*), extract(epoch from max(x.stopped_at) - min(x.started_at))]::float8[]
    from onceward.executions x
    join onceward.events call on call.stream = 'execution:' || x.id and call.type = 'execution.created'
    join onceward.events node on node.stream = call.stream and node.type = 'node.finished'
    where x.status = 'success'
      and strpos(node.data::text, '"Hello, ' || substring(call.data::text from 'caller-[0-9]+') || '"') > 0
"""


class Backlog(NamedTuple):
    name: str
    database_url: str
    worker: Callable[[str], AbstractContextManager]  # runs a process on the database at this URL
    unfinished: str  # selects true while something is left
    done: str  # selects how many are right and on record, and the seconds from the first start to the last end

    def drain(self, postgres_url, cut_off):
        """How many count, and in how many seconds. The worker's own start is not among them."""
        original = urlsplit(self.database_url).path[1:]
        query(self.database_url, "vacuum analyze")
        query(postgres_url, _DISCONNECT, original)
        with fresh_database(postgres_url, template=original) as url:
            query(url, "checkpoint")
            with self.worker(url) as process:
                deadline = time.monotonic() + cut_off
                while query(url, self.unfinished) and time.monotonic() < deadline:
                    if process.poll() is not None:
                        raise SystemExit(f"{self.name}'s worker ended early")
                    time.sleep(_LOOK_SECONDS)
            query(url, "analyze")  # or the count is planned for tables without results, and takes quadratic time
            count, seconds = query(url, self.done)
        if not count:
            raise SystemExit(f"{self.name} finished nothing in {cut_off} s")
        return int(count), seconds


@contextmanager
def onceward_backlog(stage, count, root=ROOT):
    """An instance that runs nothing takes the calls."""

    def worker(url):
        command = [sys.executable, "-m", "app", "serve", "--role", "worker", "--port", "0"]
        settings = cluster.settings | {"database_url": url, "log_level": "warning"}
        return running(command, cwd=root, env=environment(PYTHONPATH=root, **settings))

    with cluster_from(stage, root) as cluster:
        front = cluster.start("--role", "webhook", max_backlog=count + 1)
        with onceward(cluster, [front], QUEUED) as contender:
            for filled in progress(range(1, count, _FILL_BATCH), "Filling"):  # publishing made the first call
                closed_loop(contender.urls, QUEUED, callers=256, calls=min(_FILL_BATCH, count - filled))
        front.stop()
        if cluster.column("select count(*) from onceward.executions where status = 'new'") != [count]:
            raise SystemExit("Onceward did not take the whole backlog")
        yield Backlog("Onceward", cluster.database_url, worker, "select exists (select from onceward.tasks)", GREETED)
