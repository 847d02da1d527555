"""Rows are set back to what release 0.1.0 stored for the same input."""

import pytest

from tests.support.timeline import NOON, at, cron, trigger

DAY = 86400


@pytest.mark.parametrize("was_planned", [False, True])
@pytest.mark.parametrize(("parameters", "started"), [({}, [60]), ({"misfirePolicy": "skip"}, [])])
async def test_a_published_trigger_keeps_its_daily_run_unless_it_names_skip(timeline, parameters, started, was_planned):
    await timeline.publish(trigger("1 12 * * *", **parameters))
    await timeline.connection.execute("update onceward.schedules set misfire = 'skip'")
    if was_planned:
        await timeline.move_to(50)
        await timeline.plan()
    await timeline.live(140, 150)
    assert await timeline.started() == started
    assert len(await timeline.facts("schedule.updated")) == len(started)


@pytest.mark.parametrize(("start_day", "run_day"), [(-7, 7), (-14, 0)])
async def test_every_other_week_moves_to_the_weeks_of_its_start(timeline, start_day, run_day):
    rule = cron("1 12 * * MON") | {"kind": "recurring_cron", "every": 2, "unit": "weeks"}
    await timeline.create(rule, startAt=at(start_day * DAY))
    first_match = NOON.replace(minute=1)
    await timeline.connection.execute(
        "update onceward.schedules set origin = $1, next_at = $1, plan_at = $1", first_match
    )
    await timeline.live(140, 7 * DAY + 60)
    assert await timeline.started() == [run_day * DAY + 60]
    assert len(await timeline.facts("schedule.updated")) == 1
