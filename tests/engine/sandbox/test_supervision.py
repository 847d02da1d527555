"""Limits, and what happens to the other requests when one meets them."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from engine.expressions import Evaluator
from engine.model.errors import NodeError
from engine.sandbox import Limits, pool
from tests.support.expressions import value
from tests.support.scripts import has_exited, until

ENDLESS = "(() => { while (true); })()"


def sandboxes(parent=None):
    return [child for child in psutil.Process(parent).children() if child.name() == "deno"]


@pytest.mark.parametrize(
    ("code", "limits", "message"),
    [
        (ENDLESS, Limits(seconds=2), "time limit of 2 s"),
        ("/^(a+)+$/.test('a'.repeat(64) + '!')", Limits(seconds=2), "time limit of 2 s"),
        ("numberList(1, 1e4).map(() => Array(1e5).fill(0.5)).length", Limits(60, 200), "memory limit of 200 MB"),
        (
            f"[numberList(1, 30).map(() => new Uint8Array(1e7).fill(1)), {ENDLESS}]",
            Limits(60, 200),
            "memory limit of 200 MB",
        ),
        ("'x'.repeat(3e6)", Limits(result_megabytes=1), "size limit of 1 MB"),
    ],
)
async def test_a_limit_fails_one_request_alone(code, limits, message):
    async with Evaluator(limits=limits) as evaluator:
        requests = [value(evaluator, each) for each in ("Number(1)", code, "Number(2)", "$node.Start.json")]
        before, failed, *after = await asyncio.gather(*requests, return_exceptions=True)
        assert isinstance(failed, NodeError)
        assert message in str(failed)
        assert [before, *after, await value(evaluator, "Number(3)")] == [1, 2, {}, 3]


async def test_requests_move_past_a_slow_one():
    async with Evaluator(limits=Limits(seconds=600)) as evaluator:
        stuck = asyncio.create_task(value(evaluator, ENDLESS))
        assert await asyncio.create_task(value(evaluator, "Number(4)")) == 4
        assert not stuck.done()
        stuck.cancel()
    assert not sandboxes()


async def test_a_process_that_was_set_apart_stops_when_idle(evaluator, monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.2)
    assert await value(evaluator, "Number(1)") == 1
    (first,) = sandboxes()
    first.suspend()
    held_up = asyncio.create_task(value(evaluator, "Number(2)"))
    assert await asyncio.create_task(value(evaluator, "Number(3)")) == 3
    first.resume()
    assert await held_up == 2
    await until(lambda: not sandboxes())
    assert await value(evaluator, "Number(4)") == 4


async def test_concurrent_requests_get_their_own_results_when_some_are_cancelled(evaluator):
    # The name is computed, so that each request has to ask for the node while others are queued behind it.
    code = "$('St' + 'art').first().json.n"
    tasks = [asyncio.create_task(value(evaluator, code, {"n": number})) for number in range(200)]
    await tasks[0]
    for task in tasks[1::2]:
        task.cancel()
    assert await asyncio.gather(*tasks[::2]) == list(range(0, 200, 2))


async def test_a_killed_process_costs_no_request(evaluator):
    assert await value(evaluator, "Number(1)") == 1
    sandboxes()[0].kill()
    assert await asyncio.gather(value(evaluator, "Number(2)"), value(evaluator, "Number(3)")) == [2, 3]


async def test_the_process_has_no_permissions_and_none_of_our_environment(evaluator):
    await value(evaluator, "Number(1)")
    (process,) = sandboxes()
    assert set(process.environ()) == {"DENO_DIR", "DENO_NO_UPDATE_CHECK", "NO_COLOR", "TZ"}
    assert not [flag for flag in process.cmdline() if flag.startswith(("--allow", "-A"))]


PARENT = """
import asyncio, sys, time
from engine.expressions import Evaluator
from engine.sandbox import Limits
from tests.support.expressions import value
from tests.support.scripts import has_exited, until

async def main():
    evaluator = Evaluator(limits=Limits(seconds=2))
    await value(evaluator, "Number(1)")
    request = asyncio.create_task(value(evaluator, sys.argv[1]))
    await asyncio.sleep(0.01)
    print("sent", flush=True)
    time.sleep(60)

asyncio.run(main())
"""
WITHOUT_LIFELINE = """
from engine.sandbox import process
process.Lifeline.IS_SUPPORTED, process.Lifeline.tie = False, lambda *_: None
process.LEAST_COUNTED_FRACTION = 1
"""


@pytest.mark.parametrize(
    ("code", "platform"),
    [("Number(2)", ""), (ENDLESS, ""), (ENDLESS, WITHOUT_LIFELINE)],
    ids=["idle", "busy", "busy without a lifeline"],
)
async def test_the_process_exits_when_its_parent_is_killed(code, platform, request):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", platform + PARENT, code, stdout=asyncio.subprocess.PIPE, cwd=request.config.rootpath
    )
    assert await parent.stdout.readline() == b"sent\n"
    (orphan,) = sandboxes(parent.pid)
    parent.kill()
    await parent.wait()
    await until(lambda: has_exited(orphan))


async def test_the_process_keeps_no_cache_and_so_needs_no_home(evaluator):
    await value(evaluator, "Number(1)")
    (process,) = sandboxes()
    assert [file.path for file in process.open_files() if "cache" in Path(file.path).name] == []
