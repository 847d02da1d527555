import asyncio
from datetime import timedelta

import pytest

from app.platform.errors import BadInput, Conflict, NotFound
from app.services.schedules import upkeep
from app.services.schedules.editing import Backfill, Cancellation, ScheduleBatch
from tests.support.timeline import at, cron, once, trigger
from tests.support.waiting import soon
from tests.support.workflows import node, webhook

EVERY_TEN_SECONDS = cron("*/10 * * * * *")
DAY = 86400


async def test_an_edit_keeps_the_place_and_planned_runs_get_the_new_target(timeline):
    workflow_id = await timeline.publish()
    await timeline.create({"kind": "interval", "seconds": 7}, target={"workflowId": workflow_id, "input": {"n": 1}})
    await timeline.live(8)
    await timeline.edit(target={"workflowId": workflow_id, "input": [{"n": 2}, {"nul": "\0\ud800"}]})
    await timeline.live(15)
    assert await timeline.started() == [7.25, 14.25]
    assert await timeline.inputs() == [[{"n": 1}], [{"n": 2}, {"nul": "\0\ud800"}]]
    assert await timeline.missed() == []


async def test_a_new_rule_starts_afresh_and_the_old_one_s_runs_are_withdrawn(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.live(0)
    await timeline.move_to(11)
    await timeline.edit(schedule=cron("25 * * * * *"))
    await timeline.live(40)
    assert sorted(await timeline.started()) == [10, 25]  # 10 had come before the edit
    assert await timeline.missed() == [("withdrawn", 20, 20, 1), ("withdrawn", 30, 30, 1)]


async def test_a_trigger_keeps_unchanged_rules_and_rules_due_together_start_one_execution(timeline):
    await timeline.publish(trigger("*/10 * * * * *", "5 * * * * *"), workflow_id="w")
    await timeline.live(0)
    await timeline.publish(trigger("20 * * * * *", "*/10 * * * * *", misfirePolicy="skip"), workflow_id="w")
    await timeline.live(20)
    assert sorted(await timeline.started()) == [10, 20]
    assert await timeline.missed() == [("withdrawn", 5, 5, 1)]
    assert [len(await timeline.facts(f"schedule.{what}")) for what in ("created", "updated", "deleted")] == [2, 2, 0]
    assert sorted(items[0]["Second"] for items in await timeline.inputs()) == ["10", "20"]


async def test_a_trigger_s_schedule_is_changed_only_through_its_workflow(timeline):
    await timeline.publish(trigger("0 9 * * *"))
    (key,) = await timeline.column("select id from onceward.schedules")
    schedules = timeline.schedules
    for change in (
        schedules.pause(key),
        schedules.delete(key),
        schedules.cancel(Cancellation.read({"names": [key]})),
        timeline.edit(key),
    ):
        with pytest.raises(Conflict, match="change the workflow instead"):
            await change
    assert (await timeline.show(key))["readOnly"]


async def test_a_pause_misses_only_the_instants_that_fall_in_it(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.live(0)
    await timeline.schedules.pause("job")
    assert [(await timeline.show())[field] for field in ("status", "nextRun")] == ["paused", None]
    await timeline.live(25)
    await timeline.schedules.resume("job")
    await timeline.live(30)
    assert await timeline.started() == [30]
    assert await timeline.missed() == [("paused", 10, 20, 2)]


async def test_misses_are_recorded_while_the_pause_lasts(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.schedules.pause("job")
    await timeline.live(600)
    assert await timeline.missed() == [("paused", 10, 600, 60)]


async def test_start_and_end_dates_are_included_and_an_end_can_be_moved(timeline):
    await timeline.create({"kind": "interval", "seconds": 10}, startAt=at(23), endAt=at(43))
    await timeline.live(60)
    assert sorted(await timeline.started()) == [23, 33, 43]
    assert (await timeline.show())["status"] == "finished"
    await timeline.edit(endAt=None)
    await timeline.live(63)
    assert (await timeline.started())[3:] == [63]


@pytest.mark.parametrize(
    ("schedule", "dates", "message"),
    [
        (EVERY_TEN_SECONDS, {"endAt": at(-1)}, "endAt: 2030-01-07T11:59:59.000Z has passed"),
        (EVERY_TEN_SECONDS, {"startAt": at(11), "endAt": at(19)}, "endAt: comes before the first instant"),
        (once(10), {"endAt": at(9)}, "endAt: comes before the first instant"),
        (once(10), {"startAt": at(11), "endAt": at(19)}, "startAt: comes after the last instant"),
    ],
)
async def test_dates_that_leave_no_run_are_refused(timeline, schedule, dates, message):
    with pytest.raises(BadInput, match=message):
        await timeline.create(schedule, **dates)
    assert await timeline.column("select id from onceward.schedules") == []


async def test_an_end_that_has_passed_can_be_repeated_and_kept_but_not_set(timeline):
    fields = {"target": {"workflowId": await timeline.publish()}, "endAt": at(20)}
    schedule_id = await timeline.create(EVERY_TEN_SECONDS, **fields)
    await timeline.move_to(30)
    assert await timeline.create(EVERY_TEN_SECONDS, **fields) == schedule_id
    await timeline.edit(graceSeconds=90)
    with pytest.raises(BadInput, match=r"endAt: .* has passed"):
        await timeline.edit(endAt=at(5))


async def test_the_next_run_is_never_one_out_of_turn(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.schedules.backfill("job", Backfill.read({"from": at(-200), "to": at(0)}))
    await timeline.schedules.run_now("job")
    assert (await timeline.show())["nextRun"] == at(10)
    await timeline.plan()
    assert (await timeline.show())["nextRun"] == at(10)


async def test_run_now_works_while_paused_and_each_time(timeline):
    await timeline.create(cron("0 9 * * *"))
    await timeline.schedules.pause("job")
    for _ in range(2):
        await timeline.schedules.run_now("job")
    await timeline.live(300)
    assert await timeline.started() == [0.25, 0.25]
    assert (await timeline.show())["lastRun"]["status"] == "success"


async def test_a_backfill_runs_in_order_what_has_not_run(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.live(10)
    await timeline.schedules.backfill("job", Backfill.read({"from": at(-200), "to": at(10)}))
    await timeline.live(10, instances=2)
    assert await timeline.started() == [10, *range(-200, 1, 10)]
    assert [each["instant"] for each in await timeline.facts("run.duplicate")] == [at(10)]


async def test_a_backfill_goes_on_where_a_stopped_instance_left_it_and_a_pause_withdraws_the_rest(timeline):
    await timeline.create(cron("* * * * * *"), endAt=at(1))
    await timeline.schedules.backfill("job", Backfill.read({"from": at(-999), "to": at(0)}))
    for _ in range(2):
        before = len(await timeline.facts("run.started"))
        async with timeline.serving():
            await timeline.until_started(before + 1)
    await timeline.schedules.pause("job")
    started = await timeline.started()
    assert started == list(range(-999, -999 + len(started)))
    assert await timeline.missed() == [("paused", started[-1] + 1, 0, 1000 - len(started))]


async def test_the_limits_of_a_backfill(timeline):
    await timeline.create(cron("0 * * * *"))
    for start, end, message in [
        (-1001 * 3600, 0, "to: a backfill takes at most 1,000 runs"),
        (-3600, 3600, "to: the run of .* is not due yet"),
        (1000 * DAY, 1001 * DAY, "from: must lie in the past"),
        (0, -1, "to: must not be before from"),
        (-8 * DAY, 0, "from: executions before .* force"),
    ]:
        with pytest.raises(BadInput, match=message):
            await timeline.schedules.backfill("job", Backfill.read({"from": at(start), "to": at(end)}))
    forced = await timeline.schedules.backfill(
        "job", Backfill.read({"from": at(-8 * DAY), "to": at(-8 * DAY + 1), "force": True})
    )
    assert forced["instants"] == [at(-8 * DAY)]


async def test_batches_are_idempotent_and_cancelling_tells_who_was_too_late(timeline):
    target = {"workflowId": await timeline.publish()}
    times = {"past": 5, "planned": 12, "far": DAY, "kept": 13}
    batch = {"schedules": [{"name": name, "schedule": once(time), "target": target} for name, time in times.items()]}
    first, second = await asyncio.gather(*(timeline.schedules.create_many(ScheduleBatch.read(batch)) for _ in range(2)))
    assert [each["id"] for each in first] == [each["id"] for each in second]
    assert sum(each["created"] for each in first + second) == 4
    await timeline.live(5)
    outcome = await timeline.schedules.cancel(Cancellation.read({"names": ["past", "planned", "far", "unknown", "\0"]}))
    assert outcome == {"cancelled": ["planned", "far"], "finished": ["past"], "notFound": ["unknown", "\0"]}
    await timeline.live(20, DAY)
    assert await timeline.started() == [5, 13]


async def test_a_workflow_starts_at_its_manual_trigger_or_its_only_one(timeline):
    ambiguous = await timeline.publish(webhook("a"), trigger("0 9 * * *"))
    with pytest.raises(BadInput, match=r"target\.workflowId: the workflow has several triggers"):
        await timeline.create(once(1), target={"workflowId": ambiguous})
    await timeline.create(
        once(1), target={"workflowId": await timeline.publish(webhook(), node("Hand", "manualTrigger"))}
    )
    await timeline.live(1)
    assert [each["node"] for each in await timeline.facts("execution.created")] == ["Hand"]
    assert (await timeline.inputs())[0][0]["timestamp"] == "2030-01-07T12:00:01.000+00:00"


async def test_a_schedule_that_cannot_be_planned_is_set_aside_until_it_can(timeline):
    broken, sound = await timeline.create(EVERY_TEN_SECONDS), await timeline.create(EVERY_TEN_SECONDS, name="other")
    swap = "update onceward.schedules set recurrence = replace(recurrence::text, $2, $3)::json where id = $1"
    await timeline.connection.execute(swap, broken, "UTC", "Mars/Olympus")
    await timeline.live(10)
    assert (await timeline.started(broken), await timeline.started(sound)) == ([], [10])
    shown = await timeline.show()
    assert (shown["status"], "Mars/Olympus" in shown["problem"]) == ("unplannable", True)
    assert len(await timeline.facts("schedule.set_aside")) == 1

    await timeline.connection.execute(swap, broken, "Mars/Olympus", "UTC")
    await timeline.live(3611)
    assert await timeline.started(broken) == [3610]
    assert (await timeline.show())["status"] == "active"


async def test_a_triggers_rule_that_cannot_be_judged_is_set_aside(timeline):
    await timeline.publish(trigger("*/10 * * * * *", misfirePolicy="coalesce_owner"))
    await timeline.connection.execute("update onceward.schedules set next_at = '-infinity'")
    await timeline.plan()
    assert len(await timeline.facts("schedule.set_aside")) == 1


async def test_a_schedule_can_be_deleted_whatever_keeps_it_from_being_planned(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.connection.execute("update onceward.schedules set next_at = '-infinity'")
    await timeline.plan()
    assert (await timeline.show())["status"] == "unplannable"
    await timeline.schedules.delete("job")
    assert await timeline.column("select id from onceward.schedules") == []


async def test_schedules_that_lost_their_workflow_are_quarantined_then_removed(timeline):
    for workflow_id in ("gone", "back", "fine"):
        await timeline.publish(trigger("*/10 * * * * *"), workflow_id=workflow_id)
    await timeline.create(EVERY_TEN_SECONDS, target={"workflowId": await timeline.publish(workflow_id="deleted")})
    await timeline.live(0)
    await timeline.unpublish("deleted")
    async with timeline.desk.editor.edit() as edit:
        await edit.delete("deleted")
    publish = (
        "update onceward.workflows set published_version_id = case when $2 then draft_version_id end where id = $1"
    )
    for workflow_id in ("gone", "back"):  # as a restore of one table would leave them
        await timeline.connection.execute(publish, workflow_id, False)

    await upkeep.handle_orphans(timeline.desk.log)
    quarantined = "select subject from onceward.schedules where quarantined_at is not null order by 1"
    assert await timeline.column(quarantined) == ["back", "deleted", "gone"]
    assert await timeline.column("select distinct subject from onceward.tasks") == ["fine"]

    await timeline.connection.execute(publish, "back", True)
    await timeline.move_to(DAY + 1)
    await upkeep.handle_orphans(timeline.desk.log)
    assert await timeline.column("select subject from onceward.schedules where plan_at is not null order by 1") == [
        "back",
        "fine",
    ]
    assert await timeline.column(quarantined) == []
    assert len(await timeline.facts("schedule.deleted")) == 2


async def test_a_finished_schedule_goes_once_it_is_old(timeline):
    await timeline.create(once(1))
    await timeline.live(1)
    await timeline.move_to(DAY)
    await upkeep.remove_finished(timeline.desk.log, timedelta(days=2))
    assert (await timeline.show())["status"] == "finished"
    await upkeep.remove_finished(timeline.desk.log, timedelta(hours=23))
    with pytest.raises(NotFound):
        await timeline.show()


async def test_a_stopping_instance_gives_back_a_run_that_it_claimed_ahead(timeline):
    await timeline.create(once(8))
    timeline.settings.claim_ahead_seconds = 10
    async with timeline.serving():
        await soon(lambda: timeline.column("select stream from onceward.tasks where state = 'running'"))
    assert await timeline.column("select state from onceward.tasks") == ["waiting"]
    await timeline.live(8)
    assert await timeline.started() == [8]
