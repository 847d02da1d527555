import asyncio
import random
from collections import Counter, defaultdict

import pytest

from app.services import integrity
from scheduler.admission import Overlap, terms
from scheduler.errors import Overlapping
from scheduler.writes import DONE, READY, Entry, Move, Write
from tests.support.scheduler import claim_due
from tests.support.waiting import soon


async def claim(desk, limit=1000):
    claims = await claim_due(desk.log, "job", "waiting", limit=limit, ahead=0, lease_seconds=600)
    return [claim.stream.removeprefix("job:") for claim in claims]


async def test_permits_go_in_order_of_arrival_and_are_kept_through_waits_and_crashes(desk):
    await desk.limit(concurrency=2)
    await desk.add("d", "c", "b", "a")
    assert await desk.through() == "c d"
    await desk.move("d", Move("waiting", after=3600))
    for move in (Move("running", after=0), Move("suspect", after=0), READY):
        await desk.move("c", move)
    assert await desk.through() == "c d"
    await desk.move("c")
    assert await desk.through() == "b d"


async def test_each_key_has_its_own_limit_until_the_gate_stops_telling_keys_apart(desk):
    await desk.limit(concurrency=1, per_key=True)
    await desk.add("a1", "a2", key="a")
    await desk.add("b1", "b2", "b3", key="b")
    assert await desk.through() == "a1 b1"
    await desk.move("b1")
    assert await desk.through() == "a1 b2"
    await desk.limit(concurrency=1)
    await desk.move("a1")
    assert await desk.through() == "b2"
    await desk.move("b2")
    assert await desk.through() == "a2"


async def test_another_limit_reaches_tasks_that_are_already_blocked(desk):
    await desk.limit(concurrency=1)
    await desk.add(*"abcde")
    assert await desk.through() == "a"
    await desk.limit(concurrency=3)
    assert await desk.through() == "a b c"
    await desk.limit(concurrency=1)
    await desk.move("a")
    assert await desk.through() == "b c"
    await desk.limit()
    assert await desk.through() == "b c d e"


async def test_a_dead_task_gives_up_its_permit_and_queues_again_when_requeued(desk):
    await desk.limit(concurrency=1)
    await desk.add("a", "b")
    await desk.through()
    await desk.move("a", Move("dead"))
    assert await desk.through() == "b"
    await desk.log.append(terms.requeue(await desk.log.read("job:a"), Entry("task.requeued")))
    assert await desk.through() == "b"
    await desk.move("b")
    assert await desk.through() == "a"


async def test_only_a_cancel_wakes_a_blocked_task_and_it_takes_no_permit(desk):
    await desk.limit(concurrency=1)
    await desk.add(*"abc")
    await desk.log.append(Write.signal("job:b", Entry("job.poked")))
    assert await desk.through() == "a"
    await desk.cancel("b")
    assert await desk.through() == "a b"
    await desk.move("a")
    assert await desk.through() == "b c"


async def test_a_shared_permit_counts_once_and_lasts_until_its_last_holder_ends(desk):
    await desk.limit(concurrency=2, per_key=True)
    await desk.add("parent", key="k")
    await desk.through()
    assert not await terms.inherit(desk.database, desk.job("child"), "g", "other key", ["job:parent"])
    assert not await terms.inherit(desk.database, desk.job("child"), "other gate", "k", ["job:parent"])
    child = desk.job("child")
    assert await terms.inherit(desk.database, child, "g", "k", ["job:parent"])
    await desk.log.append(child)
    await desk.add("x", "y", key="k")
    assert await desk.through() == "child parent x"
    await desk.move("parent")
    assert await desk.through() == "child x"
    await desk.move("child")
    assert await desk.through() == "x y"


async def test_a_paused_gate_holds_its_own_tasks_only(desk):
    assert [await desk.pause(False), await desk.pause(), await desk.pause()] == [False, True, False]
    await desk.add("a", "b")
    await desk.add("z", gate="h")
    assert await desk.through() == "z"
    await desk.limit(concurrency=1)
    assert await desk.through() == "z"
    await desk.pause(False)
    assert await desk.through() == "a z"


async def test_the_rate_holds_in_any_window_and_counts_from_each_start(desk):
    await desk.limit(rate_limit=2, rate_seconds=1000)
    await desk.add(*"abcde")
    assert await desk.through() == "a b"
    await desk.set_clock_ahead(5000)  # no worker took them in all that time
    assert await desk.through() == "a b"
    await claim(desk, 1)
    await desk.set_clock_ahead(5500)
    await claim(desk, 1)
    for seconds, through in ((5900, "a b"), (6100, "a b c"), (6400, "a b c"), (6600, "a b c d")):
        await desk.set_clock_ahead(seconds)
        assert await desk.through() == through


async def test_a_rate_larger_than_a_batch_is_exact_and_keys_take_turns(desk):
    await desk.limit(concurrency=1000, per_key=True, rate_limit=250, rate_seconds=1000)
    for number in range(600):
        await desk.add(f"{number:03}", key=str(number % 7))
    for periods, count in enumerate((250, 500, 600)):
        await desk.set_clock_ahead(1100 * periods)
        assert (await desk.through()).split() == [f"{number:03}" for number in range(count)]
        await claim(desk)


async def test_claims_take_the_highest_priority_first_and_then_the_oldest(desk):
    for name, priority in (("low", -10), ("old", 0), ("high", 10), ("new", 0), ("raised", 1)):
        terms.prioritize(write := desk.job(name), priority)
        await desk.log.append(write)
    assert await claim(desk, 3) == ["high", "raised", "old"]
    assert await claim(desk) == ["new", "low"]


async def test_of_tasks_that_race_under_skip_one_is_written(desk):
    skip, desks = Overlap("skip", "s"), [desk.another(f"desk{number}") for number in range(3)]
    attempts = (desks[number % 3].add(number, overlap=skip) for number in range(12))
    refusals = [each for each in await asyncio.gather(*attempts, return_exceptions=True) if each]
    winner = await desk.through()
    assert [(type(each), each.earlier_stream) for each in refusals] == [(Overlapping, f"job:{winner}")] * 11
    await desk.move(winner)
    await desk.add("next", overlap=skip)
    assert await desk.through() == "next"


async def test_a_task_queued_behind_its_predecessor_takes_no_permit_meanwhile(desk):
    await desk.limit(concurrency=2)
    await desk.add("a", "b", overlap=Overlap("queue", "s"))
    assert await desk.through() == "a"
    await desk.add("x", "y")
    assert await desk.through() == "a x"
    await desk.move("a")
    assert await desk.through() == "x y"
    await desk.move("x")
    assert await desk.through() == "b y"


async def test_replace_cancels_each_earlier_task_once_and_waits_for_the_end(desk):
    replace = Overlap("replace", "s")
    await desk.add("a", overlap=replace)
    assert await desk.through() == "a"
    await desk.add("b", "c", overlap=replace)
    assert await desk.through() == "a b"
    await desk.move("b")
    assert await desk.through() == "a"
    await desk.move("a")
    assert await desk.through() == "c"
    cancels = await desk.sql("select stream, facts from onceward.events where type = 'job.cancel' order by stream")
    facts = {"replaced_by": "job:c", "holder": "cancelled work"}
    assert [tuple(row) for row in cancels] == [(name, facts) for name in ("job:a", "job:b")]


async def test_more_gates_than_fit_one_commit_all_get_their_turn(desk):
    await desk.log.append(*(desk.blocked(number, gate=f"g{number}") for number in range(120)))
    await desk.admitter.admit()
    assert len(await claim(desk)) == 120


async def test_verify_finds_wrong_tickets_and_rebuild_restores_the_queue(desk):
    await desk.limit(concurrency=1)
    await desk.add(*"abc")
    await desk.through()
    await desk.move("a")
    await desk.sql("delete from onceward.tickets where stream = 'job:b'")
    await desk.sql("update onceward.tickets set held = true")
    await desk.sql("delete from onceward.nudges")
    assert (await integrity.verify(desk.database)).problems == [
        "job:b: its ticket for g is missing",
        "job:c: its ticket for g has held True where the log gives False",
    ]
    await integrity.rebuild(desk.database, 600)
    assert await desk.through() == "b"


@pytest.mark.parametrize("seed", [1, 2])
async def test_racing_instances_never_exceed_a_limit_and_finish_everything(desk, seed):
    dice, running, most = random.Random(seed), Counter(), defaultdict(int)

    async def handle(lease, history):
        if not any(event.type == "job.cancel" for event in history):
            key = history[1].facts.get("next_key") or history[1].facts["key"]
            groups = [key, *(["overlap"] if "next_key" in history[1].facts else [])]
            running.update(groups)
            for group in groups:
                most[group] = max(most[group], running[group])
            await asyncio.sleep(dice.random() / 100)
            running.subtract(groups)
        await lease.end_claim(Entry("job.left"), dice.choice([DONE, DONE, DONE, READY]))

    async def nothing_left():
        return not await desk.sql("select from onceward.tasks")

    await desk.limit(concurrency=2, per_key=True)
    desks = [desk.another(f"desk{number}", handle, slots=number + 1) for number in range(3)]
    loops = [asyncio.create_task(loop.run()) for each in desks for loop in (each.admitter.loop, *each.worker.loops)]
    try:
        for number in range(120):
            overlap = dice.choice([None, None, None, Overlap("queue", "s"), Overlap("replace", "s")])
            await dice.choice(desks).add(number, key=dice.choice("ab"), overlap=overlap)
            if dice.random() < 0.1:
                await asyncio.gather(dice.choice(desks).cancel(number), return_exceptions=True)
        await desks[0].add("last", key="a", overlap=Overlap("queue", "s"))  # all earlier ones may have been replaced
        await soon(nothing_left)
    finally:
        for loop in loops:
            loop.cancel()
        await asyncio.gather(*loops, return_exceptions=True)
    assert most["overlap"] == 1
    assert 1 <= max(most["a"], most["b"]) <= 2


@pytest.mark.parametrize("table", ["tasks", "tickets"])
async def test_a_task_that_another_transaction_holds_keeps_its_turn_and_delays_no_other(desk, table):
    await desk.limit(concurrency=2)
    await desk.add("held", "second", "third")
    await desk.add("elsewhere", gate="other")
    async with desk.database.transaction() as outsider:
        await outsider.run_script(f"select from onceward.{table} where stream = 'job:held' for update")
        await desk.admitter.admit()
        await desk.admitter.admit()
        blocked = await desk.sql("select stream from onceward.tasks where state = 'blocked' order by 1")
        assert [row["stream"] for row in blocked] == ["job:held", "job:third"]
    assert await desk.through() == "elsewhere held second"
