"""Plays cases against a server, and then cuts the logs of the executions that they made."""

import asyncio
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from app.platform.settings import Settings
from app.server.instance import Role, open_instance
from app.services.executions.journal import decode_all, execution_stream
from engine.nodes.mcp.trigger import McpTrigger
from tests.conformance import runner
from tests.conformance.recovery import Recording, Survivor, outcome, outline
from tests.conformance.upstream import start_upstream
from tests.support.waiting import DEADLINE_SECONDS, eventually

_FILES = sorted((Path(__file__).parent / "cases").glob("*.jsonl"))
_NEED_PACKAGES = ("service", "agent")
NATIVE_CASES = [case for file in _FILES if file.stem not in _NEED_PACKAGES for case in runner.read_cases(file)]
PACKAGED_CASES = [case for file in _FILES if file.stem in _NEED_PACKAGES for case in runner.read_cases(file)]

# JavaScript's own clock is the one thing that cannot be played back, so their data is not compared.
_READ_THE_SYSTEM_CLOCK = {"flow/wait-specific-time", "expression/luxon-workflow-timezone"}
_PUBLISHED = "select (facts->>'version_id') from onceward.events where type = 'workflow.published' order by id"


@contextmanager
def playing(session, test, cases, client):
    """The future result of each case that is selected for `test`, or of all if none is. Four play at a time."""
    selected = [item.callspec.params["case"] for item in session.items if getattr(item, "function", None) is test]
    upstream, pool = start_upstream(), ThreadPoolExecutor(4)
    yield {case["id"]: pool.submit(runner.check, case, client, upstream, settle=0) for case in selected or cases}
    pool.shutdown(cancel_futures=True)


def crash_everywhere(plays, cluster, client, **settings):
    """Gives the first problem of each case that has one, and how many executions and crashes there were."""
    wait(plays.values())
    eventually(lambda: not cluster.column("select id from onceward.executions where status in ('new', 'running')"))
    ids = cluster.column("select id from onceward.executions order by id")
    versions = cluster.column(_PUBLISHED)
    settings = Settings(**cluster.settings, **settings, public_url=client.url)
    problems, crashes = {}, []

    async def play_back(recordings, runtime, turn):
        async with turn:
            for recording in recordings:
                case = client.kept[f"/workflows/{recording.workflow.id}"]
                view = outline if case in _READ_THE_SYSTEM_CLOCK else outcome
                for count in recording.crash_points():
                    crashes.append(count)
                    if problem := await _problem_after_crash(recording, count, runtime, view):
                        problems.setdefault(case, f"after {count} events: {problem}")

    async def play_all_back():
        async with open_instance(settings, Role.WEBHOOK) as instance:
            turn = asyncio.Semaphore(4)
            by_workflow = await _recordings(instance, ids, versions)
            for workflow in (first.workflow for first, *_ in by_workflow):
                if any(node.type == McpTrigger.TYPE for node in workflow.nodes.values()):  # its clients connect again
                    client.api("POST", f"/workflows/{workflow.id}/activate", {})
            await asyncio.gather(*(play_back(each, instance.runtime, turn) for each in by_workflow))

    cluster.wait(play_all_back())
    return problems, len(ids), len(crashes)


async def _recordings(instance, ids, versions):
    """Of each workflow, oldest first."""
    published = {workflow.id: workflow for workflow in [await instance.catalog.version(each) for each in versions]}
    recordings, static_data = defaultdict(list), defaultdict(dict)
    for execution_id in ids:
        log = [event for event in await instance.log.read(execution_stream(execution_id)) if not event.is_bookkeeping]
        workflow = await instance.catalog.version(log[0].facts["version_id"])
        times = [event.at.timestamp() for event in log]
        recordings[workflow.id].append(
            Recording(
                str(execution_id), workflow, decode_all(log), times, published, static_data[workflow.id], log[0].id
            )
        )
    return recordings.values()


async def _problem_after_crash(recording, count, runtime, view):
    survivor = Survivor(recording, count)
    async with asyncio.timeout(DEADLINE_SECONDS):
        await survivor.go_on(runtime)
    if survivor.calls != recording.calls_finished_after(count):
        return f"it made the calls {survivor.calls}, not {recording.calls_finished_after(count)}"
    want, got = view(recording.whole, recording.history), view(survivor.execution, survivor.history)
    return runner.difference(want, got, "")
