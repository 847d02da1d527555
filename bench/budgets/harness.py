"""Runs a load on one instance with its default settings, beside a greeting and a schedule of one second."""

import asyncio
import json
import math
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import aiohttp

from bench.budgets.upstream import Upstream
from bench.figures import Figure
from bench.processes import megabytes
from bench.workloads import GREETING
from tests.support.cluster import spawn
from tests.support.workflows import chain, node, webhook

LIMIT_SECONDS = 2

_CALLS_A_SECOND = 10  # of each bystander
_PATIENCE_SECONDS = 60
_STUCK_SECONDS = 90
_SAMPLE_SECONDS = 0.05
_EVERY_SECOND = {"rule": {"interval": [{"field": "seconds", "secondsInterval": 1}]}}
# For each instant that ran to a success, when its first node after the trigger began.
_TICKS = """
    select date_part('epoch', (run.facts ->> 'instant')::timestamptz) as due,
           (node.facts ->> 'started_at')::float8 as at
    from onceward.events run
    join onceward.events node on node.stream = run.facts ->> 'started' collate "C" and node.type = 'node.finished'
    join onceward.executions on executions.id = onceward.execution_of(node.stream) and status = 'success'
    where run.type = 'run.started' and run.subject = $1
"""
_UNFINISHED = "select count(*) from onceward.tasks where kind = 'execution' and subject = $1"
_FAILED_OF_ITSELF = """
    select count(*) from onceward.events
    where subject = $1 and type = 'node.failed' and data::text like '%ran past the time limit%'
"""


@contextmanager
def trial(stage, name, *flags, launch=spawn):
    """`flags` are those of the instance that takes the calls."""
    with stage.cluster(launch) as cluster:
        cluster.wait((upstream := Upstream()).start())
        try:
            yield Trial(name, cluster, cluster.start(*flags), upstream)
        finally:
            cluster.wait(upstream.stop())


class Trial:
    def __init__(self, name, cluster, server, upstream):
        self.cluster, self.server, self.upstream = cluster, server, upstream
        self._name = name
        self._sent = 0
        self._probes = []
        self._tick_id = server.publish(chain(node("Timer", "scheduleTrigger", _EVERY_SECOND), node("Work", "noOp")))

    def publish(self, *nodes):
        """The load's workflow, behind a webhook that answers once the call is stored."""
        self.workflow_id = self.server.publish(chain(webhook("load", "onReceived"), *nodes, name="Load"))

    def send(self, count, body=None, *, callers=16, content_type="application/json"):
        data = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        calls, url = iter(range(count)), f"{self.server.url}/webhook/load"

        async def keep_sending(session):
            for _ in calls:
                async with session.post(url, data=data, headers={"content-type": content_type}) as reply:
                    await reply.read()  # a refusal shows as an execution that is missing

        async def send_all():
            async with aiohttp.ClientSession() as session:
                await asyncio.gather(*(keep_sending(session) for _ in range(callers)))

        self.cluster.wait(send_all())
        self._sent += count

    @contextmanager
    def bystanders(self, *others, worker=None):
        """Watches the greeting, the schedule, these further workloads, and the memory of the instance that works."""
        self._probes = [_Probe(self.server, workload) for workload in (GREETING, *others)]
        with ExitStack() as stack:
            self.memory = stack.enter_context(peak_memory(worker or self.server))
            for probe in self._probes:
                stack.enter_context(probe.running(self.cluster))
            began = time.time()
            yield
            self._seconds = range(math.ceil(began), math.ceil(time.time()) + 1)  # so even a brief load has one
            time.sleep(LIMIT_SECONDS + 2)  # for the last of those runs

    def wait_until_done(self):
        """However slow the machine is, unless the load has stopped shrinking."""
        lowest, fell_at = math.inf, time.monotonic()
        while left := self.cluster.column(_UNFINISHED, self.workflow_id)[0]:
            if left < lowest:
                lowest, fell_at = left, time.monotonic()
            elif time.monotonic() - fell_at > _STUCK_SECONDS:
                return
            time.sleep(0.5)

    def cancel_the_rest(self):
        """For a load that never ends. Gives how many were still there, or had met their own time limit."""
        listed = "select id from onceward.executions where workflow_id = $1 and stopped_at is null"
        for execution_id in self.cluster.column(listed, self.workflow_id)[::-1]:
            self.server.api("POST", f"/executions/{execution_id}/stop")
        self.wait_until_done()
        return self._statuses()["canceled"] + self.cluster.column(_FAILED_OF_ITSELF, self.workflow_id)[0]

    def rows(self, figures=(), *, most_megabytes=None, sound=None):
        """`sound` is how many of the load's executions came out right, if that is not the number of successes."""
        failed = self._sent - (self._statuses()["success"] if sound is None else sound)
        takeovers = self.cluster.column("select count(*) from onceward.events where type = 'task.expired'")[0]
        own = {
            "executions": self._sent,
            "failed or unfinished": Figure([failed], at_most=0),
            "leases lost": Figure([takeovers], at_most=0),
            "seconds": len(self._seconds),
            "peak MB": Figure([self.memory.peak], at_most=most_megabytes),
            **dict(figures),
        }
        seen = {probe.name: (probe.seconds, probe.failures) for probe in self._probes} | {"schedule": self._ticks()}
        return [{"load": self._name, **own}] + [
            {
                "bystander": name,
                "beside": self._name,
                "runs": len(seconds),
                "worst seconds": Figure([max(seconds, default=math.inf)], at_most=LIMIT_SECONDS),
                "failed or missed": Figure([failures], at_most=0),
            }
            for name, (seconds, failures) in seen.items()
        ]

    def _statuses(self):
        return Counter(
            self.cluster.column("select status from onceward.executions where workflow_id = $1", self.workflow_id)
        )

    def _ticks(self):
        began = {row["due"]: row["at"] for row in self.cluster.rows(_TICKS, self._tick_id)}
        lateness = [began[second] - second for second in self._seconds if second in began]
        return lateness, len(self._seconds) - len(lateness)


class _Probe:
    """Calls a workload at a fixed rate, whatever became of the earlier calls."""

    def __init__(self, server, workload):
        self.name, self.seconds, self.failures = workload.name, [], 0
        self._workload, self._url = workload, f"{server.url}/webhook/{workload.name}"
        self._stops = False
        server.publish(workload.workflow(workload.name))
        server.call(workload.name, workload.body("first"))

    @contextmanager
    def running(self, cluster):
        calling = cluster.background(cluster.wait, self._keep_calling())
        try:
            yield
        finally:
            self._stops = True
            calling.result()

    async def _keep_calling(self):
        timeout, connector = aiohttp.ClientTimeout(_PATIENCE_SECONDS), aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(timeout=timeout, connector=connector) as session, asyncio.TaskGroup() as calls:
            while not self._stops:
                calls.create_task(self._call(session, f"caller-{time.monotonic()}"))
                await asyncio.sleep(1 / _CALLS_A_SECOND)

    async def _call(self, session, name):
        began = time.monotonic()
        try:
            async with session.post(self._url, json=self._workload.body(name)) as reply:
                is_right = reply.status == 200 and await reply.json() == self._workload.answer(name)
        except (aiohttp.ClientError, TimeoutError):
            is_right = False
        self.seconds.append(time.monotonic() - began)
        self.failures += not is_right


class _Memory:
    peak = 0


@contextmanager
def peak_memory(server):
    """Of the server and its sandboxes together, in megabytes."""
    memory, over = _Memory(), threading.Event()

    def sample():
        while not over.wait(_SAMPLE_SECONDS):
            memory.peak = max(memory.peak, megabytes(server.process.pid))

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield memory
    finally:
        over.set()
        sampler.join()
