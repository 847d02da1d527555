"""What goes wrong with schedules elsewhere."""

import asyncio
from datetime import datetime
from itertools import pairwise

import pytest

from app.services.executions.executor import Executor
from scheduler.errors import Stale
from scheduler.schedules import Changes
from tests.support.timeline import cron, second_of, trigger
from tests.support.waiting import soon
from tests.support.workflows import edit_fields, node, webhook

HOUR = 3600
EVERY_TEN_SECONDS = "*/10 * * * * *"


async def test_an_instant_starts_once_among_several_instances(timeline):
    await timeline.publish(trigger("* * * * * *"))
    await timeline.live(20, instances=3)
    assert sorted(await timeline.started()) == list(range(1, 21))
    assert await timeline.facts("run.duplicate") == []


async def test_publishing_again_and_again_gives_one_run_per_instant_of_the_current_version(timeline):
    for version in range(4):
        await timeline.publish(trigger(EVERY_TEN_SECONDS), edit_fields(f"Version {version}", {}), workflow_id="w")
        await timeline.live(10 * version + 10)
    assert await timeline.started() == [10, 20, 30, 40]
    assert [each["node"] for each in await timeline.facts("node.finished")] == [f"Version {n}" for n in range(4)]
    assert len(await timeline.facts("schedule.created")) == 1
    assert await timeline.missed() == []


async def test_an_instance_that_remembers_a_version_starts_the_one_published_since(timeline):
    await timeline.publish(trigger(EVERY_TEN_SECONDS), edit_fields("Old", {}), workflow_id="w")
    await timeline.move_to(10)
    async with timeline.serving():
        await soon(timeline.is_idle)
        await timeline.publish(trigger(EVERY_TEN_SECONDS), edit_fields("New", {}), workflow_id="w")
        await timeline.move_to(20)
        await soon(timeline.is_idle)
    assert [each["node"] for each in await timeline.facts("node.finished")] == ["Old", "New"]


@pytest.mark.parametrize("how", ["unpublished", "trigger removed", "trigger disabled"])
async def test_planned_runs_do_not_start_once_the_workflow_is_off(timeline, how):
    await timeline.publish(trigger(EVERY_TEN_SECONDS), workflow_id="w")
    await timeline.live(0)
    await timeline.move_to(11)  # one is overdue, and two are to come
    if how == "unpublished":
        await timeline.unpublish("w")
    else:
        rest = [trigger(EVERY_TEN_SECONDS) | {"disabled": True}] if how == "trigger disabled" else []
        await timeline.publish(webhook(), *rest, workflow_id="w")
    assert await timeline.column("select stream from onceward.tasks") == []
    await timeline.live(45)
    assert await timeline.started() == []
    assert await timeline.missed() == [("withdrawn", second, second, 1) for second in (10, 20, 30)]


async def test_a_run_that_an_instance_already_holds_does_not_start_after_an_unpublish(timeline, monkeypatch):
    await timeline.publish(trigger(EVERY_TEN_SECONDS), workflow_id="w")
    await timeline.move_to(10)
    start, refused = Executor.open, asyncio.Event()

    async def unpublish_first(*arguments):
        await timeline.unpublish("w")
        try:
            await start(*arguments)
        except Stale:
            refused.set()
            raise

    monkeypatch.setattr(Executor, "open", unpublish_first)
    async with timeline.serving():
        await refused.wait()
    assert await timeline.started() == []


@pytest.mark.parametrize(("policy", "hours"), [("skip", [0, 10]), ("coalesce", [0, 5, 10])])
async def test_an_outage_across_one_instant_of_an_every_n_rule_does_not_shift_the_next(timeline, policy, hours):
    rule = {"field": "hours", "hoursInterval": 5, "triggerAtMinute": 30}
    timer = node("Timer", "scheduleTrigger", {"rule": {"interval": [rule]}, "misfirePolicy": policy}, id="node1")
    await timeline.publish(timer, workflow_id="wf1")
    first = 1800 + 46  # this node's own second
    await timeline.live(first, first + 6 * HOUR, first + 10 * HOUR)
    assert await timeline.started() == [first + hour * HOUR for hour in hours]


async def test_every_13_hours_keeps_its_spacing_across_midnight(timeline):
    rule = {"field": "hours", "hoursInterval": 13, "triggerAtMinute": 30}
    await timeline.publish(
        node("Timer", "scheduleTrigger", {"rule": {"interval": [rule]}}, id="node1"), workflow_id="wf1"
    )
    await timeline.live(*(1800 + 46 + 13 * HOUR * step for step in range(4)))
    assert [later - earlier for earlier, later in pairwise(await timeline.started())] == [13 * HOUR] * 3


@pytest.mark.parametrize(
    ("time", "looks", "expected"),
    [
        ("30 2", ["03-10T06:59", "03-10T07:00", "03-10T07:30", "03-11T06:30"], ["03-10T07:30", "03-11T06:30"]),
        ("30 1", ["11-03T05:30", "11-03T06:00", "11-03T06:30", "11-04T06:30"], ["11-03T05:30", "11-04T06:30"]),
    ],
    ids=["spring", "autumn"],
)
async def test_a_daily_run_is_neither_lost_nor_doubled_by_a_clock_change(timeline, time, looks, expected):
    moments = [second_of(f"2030-{look}Z") for look in looks]
    await timeline.move_to(moments[0] - 60)
    await timeline.create(cron(f"{time} * * *", "America/New_York"))
    await timeline.live(*moments)
    assert await timeline.started() == [second_of(f"2030-{each}Z") for each in expected]
    assert await timeline.missed() == []
    assert datetime.fromisoformat((await timeline.show())["nextRun"]).minute == 30


async def test_a_pass_that_raises_does_not_stop_the_schedule(timeline, monkeypatch):
    await timeline.create(cron(EVERY_TEN_SECONDS))
    save, errors = Changes.save, [RuntimeError("first"), KeyError("second")]

    async def failing(changes):
        await save(changes)
        if errors and await changes.session.fetch("schedules.pending_runs", [schedule["id"]]):
            raise errors.pop()

    schedule = await timeline.show()
    monkeypatch.setattr(Changes, "save", failing)
    await timeline.live(20)
    assert errors == []
    assert sorted(await timeline.started()) == [10, 20]
