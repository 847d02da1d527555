"""How workflows share the processes."""

import asyncio
import contextlib
import dataclasses
import os

import pytest

from engine.expressions import Evaluator
from engine.sandbox import Limits, ScriptLimits, ScriptPool, pool
from scheduler.budget import Budget
from tests.support.expressions import value
from tests.support.scripts import Running, script_processes, until

BACKTRACKING = "/^(a+)+$/.test('a'.repeat(64) + '!')"
ENDLESS = "while (true);"


def busy_for(milliseconds):
    return f"for (const end = Date.now() + {milliseconds}; Date.now() < end;);"


@pytest.fixture
def budget():
    return Budget("sandbox processes", 2)


@pytest.fixture
async def runtime(runtime, budget):
    async with ScriptPool(ScriptLimits(seconds=600), budget=budget) as scripts:
        yield dataclasses.replace(runtime, scripts=scripts)
    await until(lambda: budget.used == 0)


@contextlib.asynccontextmanager
async def running(runtime, source, workflow_ids):
    runs = [Running(runtime, source, each) for each in workflow_ids]
    try:
        yield runs
    finally:
        await asyncio.gather(*(each.cancel() for each in runs if not each.task.done()))


async def test_a_backtracking_expression_holds_up_no_other_workflow(budget):
    async with Evaluator(limits=Limits(seconds=600), budget=budget) as evaluator:
        stuck = [asyncio.create_task(value(evaluator, BACKTRACKING, workflow_id="hog")) for _ in range(16)]
        await until(lambda: budget.usage().holders == {"hog": 2})
        assert await value(evaluator, "[$json.name][0].toUpperCase()", {"name": "ada"}) == "ADA"
        assert not any(each.done() for each in stuck)
        for each in stuck:
            each.cancel()
        await until(lambda: budget.used == 0)


async def test_stuck_workflows_past_the_budget_wait_and_a_quick_one_does_not(runtime, budget):
    async with running(runtime, ENDLESS, "abc") as stuck:
        await until(lambda: budget.usage().waiting)
        assert await Running(runtime, "return {n: 1}", "other").result() == {"n": 1}
        assert budget.used == 2
        (waiting,) = budget.usage().waiting
        await asyncio.gather(*(each.cancel() for each in stuck if each.execution.workflow.id != waiting))
        await until(lambda: waiting in budget.usage().holders)


async def test_many_scripts_that_are_each_quick_are_set_apart_too(runtime, budget):
    async with running(runtime, busy_for(200) + "return {}", ["hog"] * 500) as many:
        await until(script_processes)
        assert await Running(runtime, "return {n: 1}", "other").result() == {"n": 1}
        assert "hog" in budget.usage().holders
        assert sum(each.task.done() for each in many) < 250


async def test_a_workflow_that_is_always_busy_gives_its_process_back_in_turn(runtime, budget, monkeypatch):
    monkeypatch.setattr(pool, "_MAX_OWNED_SECONDS", 0.2)
    budget.charge("elsewhere")
    again = f"while (true) {{ {busy_for(100)} await new Promise((done) => setTimeout(done, 1)) }}"
    async with running(runtime, again, ["hog"] * 8):
        await until(lambda: "hog" in budget.usage().holders)
        await asyncio.wait_for(budget.take("other"), 60)
        budget.release("other")
    budget.release("elsewhere")


async def test_a_stuck_process_runs_at_a_low_priority(runtime):
    async with running(runtime, ENDLESS, ["hog"]):
        await until(lambda: any(each.nice() >= max(10, os.nice(0)) for each in script_processes()))
