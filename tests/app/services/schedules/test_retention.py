"""What schedules and flow control read from the log outlives the ages of retention."""

from datetime import timedelta

from scheduler.retention import sweep
from tests.support.timeline import at, cron, once
from tests.support.waiting import soon
from tests.support.workflows import webhook

HOUR = 3600
DAY = 24 * HOUR


async def remove_all_finished(timeline, moment):
    await timeline.move_to(moment)
    await timeline.connection.execute("update onceward.sweeps set after_at = default, after_id = default")
    await sweep(timeline.desk.database, "succeeded", timedelta(0))


async def test_a_schedule_keeps_its_last_run_and_no_other(timeline):
    runs = "select distinct right(stream, 24) from onceward.events where stream like 'run:%'"
    await timeline.create(cron("10,20 0 12 7 * *"))
    await timeline.create(once(5), name="finished")
    await timeline.live(10, 20)
    await remove_all_finished(timeline, 20 * DAY)
    assert await timeline.column("select id from onceward.executions") == []
    assert (await timeline.show())["lastRun"]["instant"] == at(20)
    assert await timeline.column(runs) == [at(20)]

    await timeline.schedules.delete("job")
    await remove_all_finished(timeline, 20 * DAY)
    assert await timeline.column(runs) == []


async def test_a_rate_limit_holds_under_a_retention_shorter_than_its_window(timeline):
    statuses = "select status from onceward.executions order by id"
    workflow_id = await timeline.publish(webhook(), onceward={"rateLimit": {"limit": 1, "seconds": HOUR}})
    await timeline.create(once(100 * DAY), target={"workflowId": workflow_id})
    await timeline.schedules.run_now("job")  # which has no dedup key to keep it
    async with timeline.serving():
        await soon(lambda: timeline.column("select 1 from onceward.executions where status = 'success'"))
    await remove_all_finished(timeline, HOUR - 1)
    assert await timeline.column(statuses) == ["success"]
    await remove_all_finished(timeline, HOUR)
    assert await timeline.column(statuses) == []
