import pytest

from scheduler.worker import quarantine
from scheduler.worker.reaper import DEAD_AFTER, RELEASED, SUSPECT_AFTER, TOLERATED_WITH_PROGRESS
from scheduler.writes import DONE, READY
from tests.support.holder import RESULT, Stopwatch, crash, holder
from tests.support.scheduler import job


@pytest.fixture
def stopwatch(monkeypatch):
    return Stopwatch(monkeypatch, quarantine)


async def crash_repeatedly(world, owner, times, *results):
    for _ in range(times):
        (lease,) = await owner.claim()
        await lease.append(results)
        await crash(world, owner)
        await owner.beat()
        await owner.until_idle()


async def test_a_task_that_keeps_crashing_backs_off_and_is_dead_lettered(world):
    a = await holder(world)
    await a.log.append(job("x"))
    for _ in range(DEAD_AFTER):
        assert len(await (await holder(world)).claim()) == 1
        await crash(world, a)
    assert await a.claim() == []
    moves = await world.sql.fetch(
        "select task_state, extract(epoch from task_due - at) from onceward.events where facts ? 'crashes' order by seq"
    )
    assert [tuple(row) for row in moves] == [
        ("waiting", 0),
        ("suspect", 1),
        ("suspect", 2),
        ("suspect", 4),
        ("dead", None),
    ]


async def test_crashes_do_not_count_against_a_task_that_gets_somewhere(world):
    a = await holder(world)
    await a.log.append(job("x"))
    for _ in range(TOLERATED_WITH_PROGRESS + DEAD_AFTER):
        (lease,) = await a.claim()
        await lease.append([RESULT])
        await crash(world, a)
    assert (await world.task("job:x"))["state"] == "waiting"


async def test_suspects_run_one_at_a_time_until_they_get_somewhere(world):
    a = await holder(world)
    await a.log.append(job(1), job(2))
    for _ in range(SUSPECT_AFTER):
        assert len(await a.claim()) == 2
        await crash(world, a)
    (first,) = await a.claim()
    assert await a.claim() == []
    await first.append([RESULT])
    assert len(await a.claim()) == 1


async def test_results_make_up_for_only_so_many_crashes_in_a_row(world):
    a = await holder(world, strict=True)
    await a.log.append(job("x"))
    await crash_repeatedly(world, a, TOLERATED_WITH_PROGRESS + DEAD_AFTER - 1, RESULT)
    assert (await world.task("job:x"))["state"] == "suspect"
    await crash_repeatedly(world, a, 1, RESULT)
    assert (await world.task("job:x"))["state"] == "dead"


async def test_one_that_has_crashed_in_spite_of_results_is_cleared_by_a_good_end(world, stopwatch):
    a = await holder(world, strict=True)
    await a.log.append(job("x"))
    await crash_repeatedly(world, a, TOLERATED_WITH_PROGRESS + DEAD_AFTER - 1, RESULT)
    (lease,) = await a.claim()
    await lease.append([RESULT])
    await a.log.append(job("other"))
    assert (await a.claim(), lease.stopping.is_set) == ([], False)
    stopwatch.seconds += quarantine.HANDOVER_SECONDS
    assert (await a.claim(), lease.stopping.is_set) == ([], True)

    await lease.end_claim(RELEASED, READY)
    b = await holder(world, "b", strict=True)
    assert len(await b.claim()) == 2
    await crash(world, b)
    assert (await world.task("job:x"))["state"] == "waiting"


@pytest.mark.parametrize("ends_by", ["a result", "time"])
async def test_a_last_try_waits_for_running_tasks_and_keeps_new_ones_out(world, stopwatch, ends_by):
    a, b = await holder(world, "a", strict=True), await holder(world, "b", strict=True)
    await a.log.append(job("suspect"))
    await crash_repeatedly(world, a, DEAD_AFTER - 1)
    await b.worker.open(job("running"), b.hold, b.log.append)
    assert [lease.stream for lease in await b.claim()] == ["job:running"]
    await b.worker.open(job("new"), b.hold, b.log.append)
    assert await b.claim() == []

    if ends_by == "time":
        stopwatch.seconds += quarantine.DRAIN_SECONDS
    else:
        await b.leases[0].append([RESULT], DONE)
        b.let_go.set()
        await b.until_idle()
        b.let_go.clear()
    (suspect,) = await b.claim()
    assert (suspect.stream, await b.claim()) == ("job:suspect", [])

    if ends_by == "time":
        stopwatch.seconds += quarantine.ISOLATION_SECONDS
    else:
        await suspect.append([RESULT])
    assert [lease.stream for lease in await b.claim()] == ["job:new"]


async def test_an_instance_goes_on_when_another_takes_the_last_try(world, stopwatch):
    a, b = await holder(world, "a", strict=True), await holder(world, "b", strict=True)
    await a.log.append(job("suspect"))
    await crash_repeatedly(world, a, DEAD_AFTER - 1)
    await b.worker.open(job("running"), b.hold, b.log.append)
    await b.claim()
    await b.log.append(job("new"))
    assert [lease.stream for lease in await a.claim()] == ["job:suspect"]
    assert [lease.stream for lease in await b.claim()] == ["job:new"]
