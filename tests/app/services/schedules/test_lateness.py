"""An outage leaves runs that were planned and instants that never were. They get one verdict."""

import asyncio
from datetime import datetime

import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from app.services.telemetry.readings import cluster_gauges
from scheduler.schedules import Planner
from scheduler.worker.capacity import Capacity
from scheduler.writes import DONE, Entry, Move, Write
from tests.support.timeline import at, cron, once, second_of, trigger
from tests.support.workflows import wait, webhook

EVERY_TEN_SECONDS = cron("*/10 * * * * *")


@pytest.mark.parametrize("instances", [1, 3])
@pytest.mark.parametrize(
    ("policy", "started", "missed"),
    [
        ("skip", [], {"late": 8}),
        ("coalesce", [80], {"late": 7}),
        ("catch_up", [20, 30, 40, 50, 60, 70, 80], {"limit": 1}),
    ],
)
async def test_one_outage_has_one_result(timeline, instances, policy, started, missed):
    """Of the planned runs 10 and 20 are beyond the grace period, and 30 is within it."""
    await timeline.create(EVERY_TEN_SECONDS, misfire=policy, catchUpLimit=7)
    await timeline.live(0)
    await timeline.live(85, instances=instances)
    assert await timeline.started() == started
    assert (await timeline.show())["missed"] == await timeline.counted() == missed
    covered = [
        second for _, first, last, _ in await timeline.missed() for second in range(int(first), int(last) + 1, 10)
    ]
    assert covered + started == list(range(10, 81, 10))

    await timeline.live(90)
    assert await timeline.started() == [*started, 90]


@pytest.mark.parametrize(("policy", "started"), [("skip", []), ("coalesce", [10]), ("catch_up", [4, 6, 8, 10])])
async def test_an_outage_shorter_than_the_planning_window_is_judged_too(timeline, policy, started):
    await timeline.create(cron("*/2 * * * * *"), misfire=policy, graceSeconds=5, catchUpLimit=4)
    await timeline.live(0, 10)
    assert await timeline.started() == started


async def test_runs_within_the_grace_period_all_start(timeline):
    await timeline.create(EVERY_TEN_SECONDS, misfire="skip")
    await timeline.live(0, 55)
    assert sorted(await timeline.started()) == [10, 20, 30, 40, 50]
    assert await timeline.missed() == []


@pytest.mark.parametrize("policy", ["skip", "coalesce"])
async def test_a_late_run_that_starts_during_the_verdict_condemns_no_others(timeline, policy):
    await timeline.create(cron("*/5 * * * * *"), misfire=policy, graceSeconds=12)
    await timeline.plan()
    await timeline.move_to(20)
    (oldest,) = await timeline.column("select min(stream) from onceward.tasks")
    async with timeline.desk.log.transaction() as slow_start:
        outcome = Entry("run.duplicate", {"instant": at(5), "started": "execution:1"})
        await slow_start.append(Write(oldest, [outcome], DONE, needs_task=True))
        await timeline.plan()
    await timeline.live(20)
    assert (sorted(await timeline.started()), await timeline.missed()) == ([10, 15, 20], [])


@pytest.mark.parametrize("table", ["tasks", "schedules"])
async def test_a_row_that_another_transaction_holds_delays_the_verdict_on_its_schedule_alone(timeline, table):
    held, free = [await timeline.create(EVERY_TEN_SECONDS, name, misfire="skip") for name in ("held", "free")]
    await timeline.plan()
    await timeline.move_to(600)
    planner = Planner(timeline.desk.log, timeline.desk.wakeups)
    column = "schedule_id" if table == "tasks" else "id"
    await timeline.connection.execute(f"begin; select from onceward.{table} where {column} = '{held}' for update")
    reviews = [asyncio.create_task(planner.review(each)) for each in (held, free)]
    await asyncio.sleep(0)
    while await planner.one_pass() == 0:
        pass
    assert [review.done() for review in reviews] == [False, True]
    assert [bool(await timeline.facts("run.missed", each)) for each in (held, free)] == [False, True]
    await timeline.connection.execute("commit")
    await planner.one_pass()
    assert await reviews[0]
    assert await timeline.facts("run.missed", held) == await timeline.facts("run.missed", free)


async def test_the_run_that_is_due_now_waits_for_the_catch_up(timeline):
    await timeline.create(cron("* * * * * *"), misfire="catch_up", catchUpLimit=60, graceSeconds=5)
    await timeline.move_to(60)
    await timeline.plan()
    await timeline.live(62, instances=2)
    assert await timeline.started() == list(range(1, 63))


async def test_a_catch_up_goes_on_when_its_runs_are_suspects_in_the_wrong_order(timeline):
    await timeline.create(EVERY_TEN_SECONDS, misfire="catch_up", endAt=at(20))
    await timeline.plan()
    first, second = await timeline.column("select stream from onceward.tasks order by stream")
    for stream, due in ((second, 21), (first, 22)):
        suspected = Move("suspect", at=datetime.fromisoformat(at(due)))
        await timeline.desk.log.append(
            Write(stream, [Entry("task.expired", {"crashes": 2})], suspected, needs_task=True)
        )
    await timeline.live(25)
    assert await timeline.started() == [10, 20]


async def test_a_year_of_outage_costs_one_event(timeline):
    year = 365 * 86400
    await timeline.create(cron("* * * * * *"), misfire="catch_up", catchUpLimit=3)
    await timeline.live(year)
    assert await timeline.started() == [year - 2, year - 1, year]
    assert await timeline.missed() == [("limit", 1, year - 3, 10_000)]


@pytest.mark.parametrize(
    ("parameters", "started"),
    [
        ({}, [540, 600]),
        ({"misfirePolicy": "skip"}, []),
        ({"misfirePolicy": "coalesce"}, [540, 600]),
        ({"misfirePolicy": "coalesce_owner"}, [600]),
        ({"misfireGraceSeconds": 900}, [180, 300, 360, 540, 600]),
    ],
)
async def test_the_options_of_a_schedule_trigger(timeline, parameters, started):
    await timeline.publish(trigger("*/3 * * * *", "*/5 * * * *", **parameters))
    await timeline.live(170, 700)
    assert sorted(await timeline.started()) == started
    assert sum(count for *_, count in await timeline.missed()) == 5 - len(started)


@pytest.mark.parametrize(("policy", "started"), [("coalesce", [-600]), ("skip", [])])
async def test_a_one_off_whose_time_has_passed_is_late(timeline, policy, started):
    await timeline.create(once(-600), misfire=policy)
    await timeline.live(0)
    assert await timeline.started() == started
    assert len(await timeline.missed()) == 1 - len(started)
    assert (await timeline.show())["status"] == "finished"


async def test_jitter_delays_a_run_without_making_it_late_or_changing_its_key(timeline):
    schedule_id = await timeline.create(cron("0 * * * *"), jitterSeconds=600, misfire="skip", graceSeconds=5)
    await timeline.move_to(3590)
    await timeline.plan()
    (due,) = await timeline.column("select due_at::text from onceward.tasks")
    assert 3600 <= second_of(due) < 4200
    await timeline.live(int(second_of(due)) + 1)
    keys = await timeline.column("select dedup_key from onceward.events where type = 'execution.created'")
    assert keys == [f"{schedule_id}:{at(3600)}"]


async def test_a_run_of_an_unpublished_workflow_is_missed_and_later_ones_start(timeline):
    await timeline.create(EVERY_TEN_SECONDS, target={"workflowId": await timeline.publish(workflow_id="w")})
    await timeline.unpublish("w")
    await timeline.live(10)
    await timeline.publish(workflow_id="w")
    await timeline.live(20)
    assert await timeline.started() == [20]
    assert await timeline.missed() == [("unpublished", 10, 10, 1)]
    assert await timeline.counted() == {"unpublished": 1}


async def test_late_dispatch_and_clock_skew_are_warned_of_once(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    with capture_logs() as lines:
        await timeline.live(35)
    assert sorted(line["event"] for line in lines if line["log_level"] == "warning") == [
        "runs are starting late",
        "the database's clock differs from this machine's",
    ]


async def test_a_run_is_late_until_its_first_node_begins(timeline, monkeypatch):
    async def overdue():
        gauges = {gauge.name: gauge for gauge in await cluster_gauges(timeline.desk.database)}
        return gauges["onceward_dispatch_overdue_seconds"].samples[0].value

    def lag():
        return REGISTRY.get_sample_value("onceward_dispatch_lag_seconds_sum")

    await timeline.create(once(10))
    await timeline.move_to(10)
    before = lag()
    with monkeypatch.context() as full:
        full.setattr(Capacity, "try_allot", lambda *_: None)
        full.setattr(Capacity, "has_room_for", lambda capacity, _: capacity.memory is None)  # only for runs
        async with timeline.serving():
            await timeline.until_started(1)
    await timeline.move_to(87)
    with capture_logs() as lines:
        await timeline.desk.lateness.watch()
    assert ([(line["event"], line["seconds"]) for line in lines], await overdue()) == (
        [("runs are starting late", 77)],
        77,
    )
    await timeline.live(87)
    assert (lag() - before > 77, await overdue()) == (True, 0)


async def test_a_run_that_overlaps_is_missed(timeline):
    target = {"workflowId": await timeline.publish(webhook(), wait("Wait", 3600))}
    await timeline.create(EVERY_TEN_SECONDS, target=target, overlap="skip")
    await timeline.live(10, 20)
    assert await timeline.started() == [10]
    assert await timeline.missed() == [("overlap", 20, 20, 1)]
    assert await timeline.counted() == {"overlap": 1}


@pytest.mark.parametrize("policy", ["skip", "coalesce", "catch_up"])
async def test_a_grace_period_that_is_raised_during_an_outage_covers_the_runs_already_planned(timeline, policy):
    await timeline.create(once(10), misfire=policy)
    await timeline.live(0)
    await timeline.move_to(100)
    await timeline.edit(graceSeconds=3600)
    await timeline.live(100)
    assert await timeline.started() == [10]


@pytest.mark.parametrize(("policy", "started", "missed"), [("coalesce", [10], []), ("skip", [], [("late", 10, 10, 1)])])
async def test_the_policy_decides_a_late_run_whose_rule_has_been_changed(timeline, policy, started, missed):
    await timeline.publish(trigger("10 0 * * * *", misfirePolicy=policy), workflow_id="w")
    await timeline.live(0)
    await timeline.move_to(100)
    await timeline.publish(trigger("0 9 * * *", misfirePolicy=policy), workflow_id="w")
    await timeline.live(100)
    assert (await timeline.started(), await timeline.missed()) == (started, missed)


async def test_a_late_run_whose_rule_has_been_removed_is_missed(timeline):
    await timeline.publish(trigger("10 0 * * * *", "0 9 * * *"), workflow_id="w")
    await timeline.live(0)
    await timeline.move_to(100)
    await timeline.publish(trigger("0 9 * * *"), workflow_id="w")
    await timeline.live(100)
    assert await timeline.missed() == [("late", 10, 10, 1)]
