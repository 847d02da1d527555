"""However an instant fails to start, it has one outcome in the log, and the metric follows the log."""

import asyncio

import pytest

from app.services.actions import dead_letters
from app.services.schedules.editing import Backfill
from scheduler.clock import database_time
from scheduler.errors import Stale
from scheduler.schedules import RUN, Changes, dead_letter_run, metrics
from scheduler.worker.reaper import DEAD_AFTER, SUSPECT_AFTER, Reaper, after_crash
from scheduler.writes import Entry, Write
from tests.support.scheduler import claim_due
from tests.support.scrape import metric
from tests.support.timeline import at, cron, once
from tests.support.waiting import eventually

EVERY_TEN_SECONDS = cron("*/10 * * * * *")
DAILY = cron("0 12 * * *")
DAY = 86400


async def claimed(timeline, state="waiting"):
    """By an owner whose lease has already ended."""
    (claim,) = await claim_due(timeline.desk.log, RUN, state, limit=1, ahead=60, lease_seconds=0)
    return claim.stream, claim.epoch


async def test_a_run_that_keeps_failing_is_missed_and_a_backfill_starts_it_after_all(timeline):
    workflow_id = await timeline.publish()
    await timeline.create(once(10), target={"workflowId": workflow_id})
    await timeline.connection.execute("update onceward.schedules set target = '[]'")
    await timeline.live(10, 15, 20, 25)
    assert [each["cause"] for each in await timeline.facts("task.dead")] == ["task.failed"]
    assert await timeline.missed() == [("crashed", 10, 10, 1)]
    assert await dead_letters.streams(timeline.desk.database) == []

    await timeline.connection.execute(
        "update onceward.schedules set target = json_build_object('workflowId', $1::text)", workflow_id
    )
    await timeline.schedules.backfill("job", Backfill.read({"from": at(10), "to": at(10)}))
    await timeline.live(30)
    await timeline.schedules.delete("job")
    assert (await timeline.started(), await timeline.counted()) == ([10], {"crashed": 1})


async def test_what_is_left_of_a_series_that_keeps_killing_its_owner_is_missed(timeline):
    await timeline.create(DAILY)
    await timeline.schedules.backfill("job", Backfill.read({"from": at(-3 * DAY), "to": at(0), "force": True}))
    stream, epoch = await claimed(timeline)
    first = Entry("run.duplicate", {"instant": at(-3 * DAY), "started": "execution:1"}, progress=True)
    await timeline.desk.log.append(Write(stream, [first], needs_task=True, epoch=epoch))
    reaper = Reaper(timeline.desk.log, RUN, 120, (), timeline.desk.log.append, strict=False)
    for crashes in range(DEAD_AFTER):
        await reaper.reap()
        await claimed(timeline, "suspect" if crashes >= SUSPECT_AFTER else "waiting")
    await timeline.live(1, instances=2)
    assert [each["cause"] for each in await timeline.facts("task.dead")] == ["task.expired"]
    assert await timeline.missed() == [("crashed", -2 * DAY, 0, 3)]
    assert await timeline.counted() == {"crashed": 3}


@pytest.mark.parametrize("days", [1, 3])
async def test_runs_that_are_withdrawn_as_they_die_are_missed_once(timeline, days):
    await timeline.create(DAILY)
    await timeline.schedules.backfill("job", Backfill.read({"from": at((1 - days) * DAY), "to": at(0), "force": True}))
    stream, epoch = await claimed(timeline)
    await timeline.schedules.delete("job")
    entry, move = after_crash("task.expired", DEAD_AFTER)
    with pytest.raises(Stale):
        await dead_letter_run(timeline.desk.log, Write(stream, [entry], move, needs_task=True, epoch=epoch))
    assert await timeline.counted() == {"withdrawn": days}


@pytest.mark.parametrize(("zone", "missed"), [("UTC", (10, 40, 4)), ("Mars/Olympus", (10, 10, 1))])
@pytest.mark.parametrize("change", ["edit", "delete"])
async def test_overdue_instants_are_missed_when_their_rule_goes_even_if_it_cannot_be_planned(
    timeline, change, zone, missed
):
    await timeline.create(EVERY_TEN_SECONDS)
    swap = "update onceward.schedules set recurrence = replace(recurrence::text, 'UTC', $1)::json"
    await timeline.connection.execute(swap, zone)
    await timeline.move_to(45)
    await (timeline.edit(schedule=DAILY) if change == "edit" else timeline.schedules.delete("job"))
    assert await timeline.missed() == [("withdrawn", *missed)]
    assert await timeline.counted() == {"withdrawn": missed[-1]}


async def test_a_miss_that_is_rolled_back_is_not_counted(timeline):
    await timeline.create(EVERY_TEN_SECONDS)
    await timeline.move_to(45)

    async def delete_and_fail():
        async with timeline.desk.log.transaction() as transaction:
            changes = Changes(transaction, await database_time(transaction.session))
            await changes.remove(await changes.lock("schedules.lock_by_keys", ["job"]))
            await changes.save()
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await delete_and_fail()
    assert await timeline.counted() == {}


async def test_those_who_count_at_once_share_the_misses_in_bounded_batches(timeline, monkeypatch):
    await timeline.create(cron("* * * * * *"))
    await timeline.plan()
    await timeline.schedules.delete("job")
    monkeypatch.setattr(metrics, "_BATCH", 4)
    assert await timeline.counted() == {"withdrawn": 4}
    await asyncio.gather(*(metrics.count_misses(timeline.desk.database) for _ in range(10)))
    assert await timeline.counted() == {"withdrawn": 30}


def test_a_miss_that_a_command_causes_is_counted_by_one_instance(cluster):
    servers = [cluster.start("--role", "webhook") for _ in range(2)]
    body = {"name": "job", "schedule": once(10 * 365 * DAY), "target": {"http": {"url": servers[0].url}}}
    assert servers[0].api("POST", "/schedules", body).status == 201
    assert servers[0].api("POST", "/schedules/job/run").status == 202
    assert cluster.command("schedules", "delete", "job").returncode == 0

    def counts():
        return sorted(metric(server, "onceward_runs_missed_total", reason="withdrawn") for server in servers)

    eventually(lambda: any(counts()))
    assert counts() == [0, 1]
