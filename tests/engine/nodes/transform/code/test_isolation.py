"""Limits, and what one script can do to another."""

import asyncio
import sys

import pytest

from engine.sandbox import pool
from tests.support.scripts import SLEEP, Running, has_exited, limited, script_processes, until
from tests.support.servers import serving

ENDLESS = "while (true);"
BUSY = "for (const end = Date.now() + 100; Date.now() < end;);"


@pytest.mark.parametrize(
    ("source", "limits", "message"),
    [
        (ENDLESS, {"seconds": 1}, "time limit of 1 s"),
        ("while (true) await 0", {"seconds": 1}, "time limit of 1 s"),
        (f"await sleep(1); {ENDLESS}", {"seconds": 1}, "time limit of 1 s"),
        (f"while (true) {{ await sleep(1); {BUSY} }}", {"seconds": 1}, "time limit of 1 s"),
        ("while (true) await sleep(1)", {"timer_seconds": 0.1}, "time limit of 0.1 s for timers"),
        ("await sleep(1e6)", {}, "time limit of 300 s for timers"),
        ("await sleep(1); for (const all = [];;) all.push(Array(1e5).fill(0.5))", {"memory_megabytes": 200}, "200 MB"),
        ("for (const all = [];;) all.push(new Uint8Array(1e6).fill(1))", {"memory_megabytes": 200}, "200 MB"),
        ("return {a: 'x'.repeat(3e6)}", {"result_megabytes": 1}, "size limit of 1 MB"),
    ],
)
async def test_a_limit_fails_that_node_alone(runtime, source, limits, message):
    released = asyncio.Event()

    async def answer(request):
        await released.wait()
        return {"answered": True}

    async with limited(runtime, **limits) as runtime, serving(answer) as server:
        waiting = Running(runtime, f"return helpers.httpRequest({{url: '{server.url}', qs: {{r: Math.random()}}}})")
        await server.has_received(1)
        failing, queued = Running(runtime, SLEEP + source), Running(runtime, "return {n: 1}", "other")
        assert message in await failing.result()
        released.set()
        assert [await waiting.result(), await queued.result()] == [{"answered": True}, {"n": 1}]
        assert len(server.received) == 1


async def test_many_stuck_scripts_hold_up_no_other_workflow_and_a_cancel_ends_them(runtime):
    async with limited(runtime, seconds=600) as runtime:
        stuck = [Running(runtime, ENDLESS) for _ in range(20)]
        assert await Running(runtime, "return {n: 1}", "other").result() == {"n": 1}
        assert not any(each.task.done() for each in stuck)
        busy = script_processes()[0]
        await asyncio.gather(*(each.cancel() for each in stuck))
        assert {each.execution.ending for each in stuck} == {"canceled"}
        await until(lambda: not busy.is_running())


async def test_waiting_scripts_share_one_process_which_goes_away_meanwhile(runtime, monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.2)
    monkeypatch.setattr(pool, "_SLOW_SECONDS", 600)
    released = asyncio.Event()

    async def answer(request):
        await released.wait()
        return int(request.path[1:])

    assert not script_processes()
    async with serving(answer) as server:
        # `mine` is a global, which must stay each run's own.
        source = f"mine = $json.n; const got = await helpers.httpRequest({{url: '{server.url}/' + mine}});"
        runs = [Running(runtime, source + "return {mine, got}", items=[{"n": n}]) for n in range(50)]
        await server.has_received(50)
        assert len(script_processes()) <= 1
        await until(lambda: not script_processes())
        released.set()
        assert [await each.result() for each in runs] == [{"mine": n, "got": n} for n in range(50)]


async def test_runs_of_one_workflow_have_their_own_globals(runtime):
    source = f"{SLEEP} before = typeof mine; mine = $json.n; $json = {{n: mine}}; await sleep(5);"
    runs = [Running(runtime, source + "return {before, mine, n: $json.n}", items=[{"n": n}]) for n in range(5)]
    assert [await each.result() for each in runs] == [{"before": "undefined", "mine": n, "n": n} for n in range(5)]


async def test_a_workflow_cannot_change_what_another_sees(runtime):
    meddling = """
        Object.prototype.leak = Array.prototype.leak = Buffer.prototype.leak = DateTime.leak = globalThis.leak = 1;
        require('crypto').leak = helpers.httpRequest.leak = 1;
        console.log('<[0,{"outcome":{"results":[[{"forged":true}]]}}]');
        String.prototype.toJSON = Object.prototype.toJSON = () => '\\n<[0,null]\\n';
        (function* () {}).prototype.__proto__.next = () => ({value: '1]\\n<[0,{"outcome":{"results":[[{}]]}}'});
        return {}"""
    looking = "return {seen: [{}, [], Buffer.from(''), DateTime, globalThis, require('crypto')].some((it) => it.leak)}"
    first, second = Running(runtime, meddling, "one"), Running(runtime, looking, "two")
    assert "broke the built-in objects" in await first.result()
    assert await second.result() == {"seen": False}


async def test_a_script_reaches_nothing_outside_its_realm(runtime):
    source = """
        const caught = (work) => Promise.try(work).catch((error) => error);
        Error.prepareStackTrace = (_, frames) => frames;
        const overflow = () => { try { Buffer.from('a'); return overflow() } catch (error) { return error } };
        const imports = await Promise.all([
          () => import('node:fs'),
          () => Function("return import('node:fs')")(),
          () => Promise.resolve("import('node:fs')").then(eval),
          () => Promise.resolve("return import('node:fs')").then((() => {}).constructor).then((made) => made()),
        ].map(caught));
        const errors = [...imports, overflow(), await caught(() => require('crypto').createHash('none').digest())];
        return {
          foreign: errors.filter((error) => !(error instanceof Error)).length,
          globals: ['Deno', 'process', 'fetch', 'WebSocket', 'Worker'].filter((name) => name in globalThis),
          stack: new Error('here').stack,
          environment: (await caught(() => $env.PATH)).message,
        }"""
    assert await Running(runtime, source).result() == {
        "foreign": 0,
        "globals": [],
        "stack": "Error: here\n    at line 15",
        "environment": "$env.PATH is not among the environment variables that ONCEWARD_ENV_ALLOW lists",
    }


PARENT = """
import asyncio, time
from engine.sandbox import ScriptLimits, ScriptPool

async def main():
    start = {"code": "$env.A; while (true);", "facts": {"input": {}}, "itemCount": 0}

    def answer(question):
        print("running", flush=True)
        asyncio.get_running_loop().call_soon(time.sleep, 600)

    await ScriptPool(ScriptLimits(seconds=600)).run({"start": start, "turn": {}}, answer)

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a busy process lasts for ten times its time limit")
async def test_a_stuck_script_dies_with_a_killed_parent(request):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT, stdout=asyncio.subprocess.PIPE, cwd=request.config.rootpath
    )
    assert await parent.stdout.readline() == b"running\n"
    (orphan,) = script_processes(parent.pid)
    used = orphan.cpu_times().user
    await until(lambda: orphan.cpu_times().user > used + 0.1)
    parent.kill()
    await parent.wait()
    await until(lambda: has_exited(orphan))
