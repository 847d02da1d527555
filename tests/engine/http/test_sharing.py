"""How workflows share connections and name lookups."""

import asyncio
import contextlib
import dataclasses
import socket
import threading

import psutil
import pytest

from engine.history import events
from engine.history.state import fold
from engine.http import AddressGuard, HttpClient
from engine.http.lookups import Lookups
from engine.http.timeouts import CallTimeout, timeouts_paused
from engine.model.parsing import parse_workflow
from engine.run.runner import Runner
from scheduler.budget import Budget
from tests.support.engine import MemoryJournal, created, outputs_of
from tests.support.scripts import code, until
from tests.support.servers import always, never, serving
from tests.support.workflows import chain, node, webhook


class Calling:
    """An execution in the background, which gives `items` to one node."""

    def __init__(self, runtime, workflow_id, calling, items=1):
        document = chain(webhook(), calling)
        self.journal = MemoryJournal([created(document, [{}] * items)])
        self.execution = fold("1", parse_workflow(document, workflow_id=workflow_id), self.journal.history)
        self.runner = Runner(self.execution, self.journal, runtime)
        self.task = asyncio.create_task(self.runner.run())

    @property
    def started(self):
        return [event.key for event in self.journal.history if isinstance(event, events.CallStarted)]


def get(url, **options):
    return node("Call", "httpRequest", {"url": url, "options": options})


@pytest.fixture
def connections():
    return Budget("connections", 20)


@pytest.fixture
async def runtime(runtime, connections):
    async with HttpClient(connections=connections) as http:
        yield dataclasses.replace(runtime, http=http)


async def test_calls_to_an_upstream_that_hangs_leave_connections_for_another_workflow(runtime, connections):
    async with serving(never) as hanging, serving() as healthy:
        share = connections.room_for("hog")
        hogs = [Calling(runtime, "hog", get(hanging.url), items=50) for _ in range(5)]
        await hanging.has_received(share)
        other = Calling(runtime, "other", get(healthy.url), items=5)
        await other.task
        assert outputs_of(other.execution) == [[{"path": "/"}] * 5]
        assert len(hanging.received) == sum(len(each.started) for each in hogs) == share
        for each in hogs:
            each.task.cancel()
        await asyncio.wait([each.task for each in hogs])
    assert (connections.used, connections.usage().waiting) == (0, {})


async def test_a_large_answer_waits_for_room_and_a_small_one_does_not(runtime):
    (answers := Budget("answers", 2**20)).charge("others", 2**20)
    async with HttpClient(answers=answers) as http, serving(always(text="x" * 300_000)) as large, serving() as small:
        runtime = dataclasses.replace(runtime, http=http)
        waiting = Calling(runtime, "wf", get(large.url), items=5)
        await until(lambda: answers.waiting_of("wf") == 5)
        await Calling(runtime, "wf", get(small.url)).task
        answers.release("others", 2**20)
        await waiting.task
    assert ([len(each["data"]) for each in outputs_of(waiting.execution)[0]], answers.used) == ([300_000] * 5, 0)


async def test_a_call_that_waits_is_not_started_and_does_not_delay_a_hand_over(runtime, connections):
    connections.charge("others", 20)
    waiting = Calling(runtime, "wf", get("http://127.0.0.1:9"), items=3)
    await until(lambda: connections.usage().waiting)
    waiting.runner.hand_over()
    await waiting.task
    assert (waiting.started, waiting.execution.ending, connections.usage().waiting) == ([], None, {})


async def test_a_scripts_calls_wait_too_and_start_in_its_order(runtime, connections):
    connections.charge("others", 20)
    async with serving() as server:
        calls = f"Array.from({{length: 30}}, () => helpers.httpRequest({{url: '{server.url}'}}))"
        script = Calling(runtime, "wf", code(f"return {{count: (await Promise.all({calls})).length}}"))
        await until(lambda: connections.usage().waiting)
        assert not script.started
        connections.release("others", 5)
        await script.task
    assert (outputs_of(script.execution), script.started) == ([[{"count": 30}]], list(map(str, range(30))))


async def test_a_timeout_stands_still_while_it_is_paused():
    async with CallTimeout(0.05), CallTimeout(60):
        with timeouts_paused():
            await asyncio.sleep(0.1)


async def test_a_timeout_runs_on_after_a_pause():
    async def pause_and_hang():
        async with CallTimeout(0.01):
            with timeouts_paused():
                await asyncio.sleep(0)
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        await pause_and_hang()


async def test_idle_connections_are_bounded():
    async with HttpClient(spare_sockets=8) as http, contextlib.AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(serving()) for _ in range(6)]
        for server in servers:
            assert (await http.send({"method": "GET", "url": server.url}))["status"] == 200
        await asyncio.sleep(0)
        ports = {int(server.url.rpartition(":")[2]) for server in servers}
        assert sum(each.raddr.port in ports for each in psutil.Process().net_connections() if each.raddr) <= 2


async def test_lookups_that_hang_hold_up_neither_another_workflows_nor_the_thread_pool(monkeypatch):
    answered, look_up, threads = threading.Event(), socket.getaddrinfo, Budget("name lookups", 32)

    def getaddrinfo(host, port, *arguments, **options):
        if host.endswith(".hangs.test"):
            answered.wait()
            raise socket.gaierror(socket.EAI_AGAIN, "no answer")
        return look_up("127.0.0.1", port, *arguments, **options)

    async def call(holder, url):
        async with http.connection(holder):
            return await http.send({"method": "GET", "url": url})

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    async with HttpClient(AddressGuard(lookups=Lookups(threads))) as http, serving() as server:
        healthy = server.url.replace("127.0.0.1", "healthy.test")
        urls = [*(f"http://{number}.hangs.test" for number in range(50)), healthy]
        hanging = asyncio.gather(*(call("hog", url) for url in urls))
        try:
            await until(lambda: threads.usage().waiting)
            assert (await call("other", healthy))["status"] == 200
            assert await asyncio.to_thread(int) == 0
        finally:
            answered.set()
        assert [each.get("code") for each in await hanging] == ["ENOTFOUND"] * 50 + [None]
    assert threads.used == 0
