"""Onceward answers as n8n did, and would have after a crash at any point."""

import asyncio
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from app.platform.settings import Settings
from app.server.instance import Role, open_instance
from app.services.executions.journal import decode_all, execution_stream
from tests.conformance import runner
from tests.conformance.recovery import Recording, Survivor, outcome, outline
from tests.conformance.upstream import start_upstream
from tests.support.cluster import API_KEY
from tests.support.waiting import DEADLINE_SECONDS, eventually

FILES = sorted((Path(__file__).parent / "cases").glob("*.jsonl"))
CASES = [case for file in FILES for case in runner.read_cases(file)]

# JavaScript's own clock is the one thing that cannot be played back, so their data is not compared.
_READ_THE_SYSTEM_CLOCK = {"flow/wait-specific-time", "expression/luxon-workflow-timezone"}
_PUBLISHED = "select (facts->>'version_id') from onceward.events where type = 'workflow.published' order by id"


@pytest.fixture(scope="module")
def client(server):
    return runner.Server(server.url, API_KEY, kept={})


@pytest.fixture(scope="module")
def plays(request, client):
    """The future result of each selected case, or of all if none is selected. Four play at a time."""
    selected = [item.callspec.params["case"] for item in request.session.items if _plays_a_case(item)]
    upstream, pool = start_upstream(), ThreadPoolExecutor(4)
    yield {case["id"]: pool.submit(runner.check, case, client, upstream, settle=0) for case in selected or CASES}
    pool.shutdown(cancel_futures=True)


def _plays_a_case(item):
    return getattr(item, "function", None) is test_recorded_case


def test_no_two_cases_have_one_id():
    assert [name for name, count in Counter(case["id"] for case in CASES).items() if count > 1] == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_case(plays, case):
    if difference := plays[case["id"]].result():
        pytest.fail(f"{case['about']}\n{difference}", pytrace=False)


@pytest.mark.timeout(900)
def test_a_crash_after_any_event_of_the_cases_changes_nothing(plays, shared_cluster, client):
    wait(plays.values())
    eventually(
        lambda: not shared_cluster.column("select id from onceward.executions where status in ('new', 'running')")
    )
    ids = shared_cluster.column("select id from onceward.executions order by id")
    versions = shared_cluster.column(_PUBLISHED)
    settings = Settings(**shared_cluster.settings, public_url=client.url)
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
            await asyncio.gather(*(play_back(each, instance.runtime, turn) for each in by_workflow))

    shared_cluster.wait(play_all_back())
    assert problems == {}
    if len(plays) == len(CASES):
        assert len(ids) >= 600
        assert len(crashes) >= 3800


async def _recordings(instance, ids, versions):
    """Of each workflow, oldest first."""
    published = {workflow.id: workflow for workflow in [await instance.catalog.version(each) for each in versions]}
    recordings, static_data = defaultdict(list), defaultdict(dict)
    for execution_id in ids:
        log = [event for event in await instance.log.read(execution_stream(execution_id)) if not event.is_bookkeeping]
        workflow = await instance.catalog.version(log[0].facts["version_id"])
        times = [event.at.timestamp() for event in log]
        recordings[workflow.id].append(
            Recording(str(execution_id), workflow, decode_all(log), times, published, static_data[workflow.id])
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
