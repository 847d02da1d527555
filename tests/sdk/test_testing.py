"""`onceward.testing`, as a user's tests would use it. No server runs."""

import asyncio
import functools
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import AsyncMock, Mock

import pytest
from onceward import App, BadInput, ChildFailed, Context, ReceiveTimeout, RetryAfter, StepFailed, current_step
from onceward.testing import NEVER, NotDeterministic, Simulator, Stuck
from onceward.testing.execution import MAX_RESULT_BYTES

from engine import protocol

app = App()
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
DAY = timedelta(days=1)


@dataclass
class Receipt:
    amount: Decimal


def charge(amount: Decimal) -> Receipt:
    return Receipt(amount)


def same(value):
    return value


@app.function
async def bill(ctx: Context, amount: Decimal) -> Receipt:
    ctx.label(amount=str(amount))
    return await ctx.step("charge", charge, amount, retries=2, backoff=60, timeout=5)


@app.function
async def ship(ctx: Context, order: int) -> tuple[str, datetime]:
    await ctx.sleep("cool off", DAY)
    try:
        parcel = await ctx.receive("shipped", key=order, timeout=7 * DAY)
    except ReceiveTimeout:
        parcel = "lost"
    return parcel, await ctx.now()


@app.function
async def square(ctx: Context, number: int) -> int:
    await ctx.sleep("think", number)
    if number < 0:
        raise ValueError("negative")
    return await ctx.step("multiply", same, number**2)


@app.function
async def squares(ctx: Context, numbers: list[int]) -> list[int]:
    return await asyncio.gather(*(ctx.call(square, each) for each in numbers))


def simulator(**options):
    return Simulator(app, **{"now": NOON, "replay": True} | options)


def run(body, given=None, **options):
    return simulator(**options).run(App().function(body), given)


def test_values_go_through_their_annotations_and_are_recorded():
    sim = simulator()
    assert sim.run(bill, "19.90") == Receipt(Decimal("19.90"))
    (entry,) = sim.history
    assert (entry.args, entry.result, sim.labels) == ((Decimal("19.90"),), {"amount": "19.90"}, {"amount": "19.90"})
    with pytest.raises(BadInput, match="decimal"):
        sim.run(bill, "lots")


async def test_an_async_test_shares_its_event_loop_with_the_steps():
    answer = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_soon(answer.set_result, Receipt(Decimal(2)))

    async def replaced(amount):
        return await answer

    assert await simulator(steps={"charge": replaced}).run_async(bill, 1) == Receipt(Decimal(2))
    with pytest.raises(RuntimeError, match="run_async"):
        simulator().run(bill, 1)


@pytest.mark.parametrize("key", ["charge", charge])
@pytest.mark.parametrize(
    "replacement", [Receipt(Decimal(2)), {"amount": 2}, lambda a: Receipt(2 * a), AsyncMock(return_value={"amount": 2})]
)
def test_a_replacement_goes_through_the_real_steps_annotation(key, replacement):
    assert simulator(steps={key: replacement}).run(bill, 1) == Receipt(Decimal(2))


def test_a_replacement_gets_the_arguments_of_a_partial():
    async def body(ctx):
        return await ctx.step("round", functools.partial(round, ndigits=1), 1.26)

    assert run(body, steps={round: lambda number, ndigits: [number, ndigits]}) == [1.26, 1]


@pytest.mark.parametrize("error", [ConnectionError, ConnectionError("down")])
def test_an_exception_fails_every_try_and_the_pauses_pass(error):
    sim = simulator(steps={"charge": error})
    with pytest.raises(StepFailed) as raised:
        sim.run(bill, 1)
    assert (raised.value.caused_by(OSError), sim.steps, (sim.now - NOON).seconds) == (True, ["charge"] * 3, 60 + 120)


def test_tries_share_a_key_and_an_error_sets_the_pause():
    keys, answers = [], Mock(side_effect=[RetryAfter(DAY), {"amount": 1}])

    def replaced(amount):
        keys.append(current_step().idempotency_key)
        return answers()

    sim = simulator(steps={"charge": replaced})
    sim.run(bill, 1)
    assert (keys[0], sim.now) == (keys[1], NOON + DAY)


def test_a_step_that_never_ends_meets_its_timeout_or_loses_a_race():
    sim = simulator(steps={"charge": NEVER})
    with pytest.raises(StepFailed, match="TimeoutError"):
        sim.run(bill, 1)
    assert (sim.now - NOON).seconds == 3 * 5 + 60 + 120

    async def race(ctx):
        winner, _ = await ctx.first(step=ctx.step("ask", same, 1), timer=ctx.sleep("limit", DAY))
        return await ctx.step("note", same, winner)

    assert (run(race), run(race, steps={"ask": NEVER})) == ("step", "timer")


def test_a_failure_of_the_test_inside_a_step_is_raised():
    with pytest.raises(pytest.fail.Exception, match="not now"):
        simulator(steps={"charge": lambda _: pytest.fail("not now")}).run(bill, 1)


@pytest.mark.parametrize(
    ("sent", "parcel", "days"),
    [
        ({"key": 7}, "box", 1),
        ({"key": "7", "after": 3 * DAY}, "box", 3),
        ({"key": 7, "at": NOON + 8 * DAY}, "box", 8),
        ({"key": 7, "after": 9 * DAY}, "lost", 8),
        ({"key": 8}, "lost", 8),
    ],
)
def test_a_message_comes_beforehand_at_its_moment_or_too_late(sent, parcel, days):
    sim = simulator()
    sim.send("shipped", "box", **sent)
    assert sim.run(ship, 7) == (parcel, NOON + days * DAY)


def test_each_message_is_taken_once_and_not_by_the_loser_of_a_race():
    async def body(ctx):
        first = await ctx.first(a=ctx.receive("a"), b=ctx.receive("b"))
        return [first[1], await ctx.receive("b"), await ctx.receive("a")]

    sim = simulator()
    for name, data in ("a", 1), ("b", 2), ("a", 3):
        sim.send(name, data)
    assert sim.run(App().function(body)) == [1, 2, 3]


def test_real_children_share_the_clock():
    sim = simulator()
    assert (sim.run(squares, [30, 10, 20]), (sim.now - NOON).seconds) == ([900, 100, 400], 30)
    assert [each.result for each in sim.history if each.name == "multiply"] == [100, 400, 900]
    with pytest.raises(ChildFailed, match="negative"):
        sim.run(squares, [1, -1])


def test_children_are_replaced_as_steps_are():
    assert simulator(children={square: lambda number: -number}).run(squares, [1, 2]) == [-1, -2]
    assert simulator(children={"square": 5}).run(squares, [1]) == [5]
    with pytest.raises(ChildFailed, match="down"):
        simulator(children={square: OSError("down")}).run(squares, [1])


def test_a_workflow_as_a_child_must_be_replaced():
    async def body(ctx):
        return await ctx.call("invoice", {"n": 1})

    assert run(body, children={"invoice": lambda given: [given]}) == [{"n": 1}]
    with pytest.raises(Stuck, match=r'"invoice".*`children`'):
        run(body)


def test_a_child_that_is_not_awaited_runs_to_its_end():
    async def body(ctx):
        return await ctx.start(square, 3)

    sim = simulator()
    assert (sim.run(App().function(body)), sim.steps) == ("2", ["multiply"])


def test_a_functions_timeout_passes():
    @App().function(timeout=DAY)
    async def patient(ctx):
        await ctx.receive("never")

    sim = simulator()
    with pytest.raises(TimeoutError, match="patient"):
        sim.run(patient)
    assert sim.now == NOON + DAY


def test_a_wait_that_nothing_can_end_names_itself_and_the_messages_that_were_left():
    async def body(ctx):
        await ctx.receive("paid", key=1)

    sim = simulator()
    sim.send("paid", key=2)
    with pytest.raises(Stuck, match=r'waits for the message "paid" with the key "1".*"paid" with the key "2"'):
        sim.run(App().function(body))


def test_an_endless_loop_and_a_foreign_wait_fail():
    async def polling(ctx):
        while True:
            await ctx.sleep("poll", 60)

    async def foreign(ctx):
        await asyncio.Event().wait()

    with pytest.raises(Stuck, match=r'20 steps.*"poll"'):
        run(polling, max_steps=20)
    with pytest.raises(Stuck, match="other than its context"):
        run(foreign)


counter = itertools.count()


async def other_arguments(ctx):
    await ctx.step("a", same, 1)
    await ctx.step("b", same, next(counter))


async def another_path(ctx):
    done = []
    await ctx.step("a", lambda: done.append(1))
    await ctx.step("b" if done else "c", same, 1)


async def an_early_end(ctx):
    done = []
    await ctx.step("a", lambda: done.append(1))
    if done:
        await ctx.sleep("b", 1)


async def another_result(ctx):
    await ctx.step("a", same, 1)
    return next(counter)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (other_arguments, 'after "a", it gave "b" other arguments'),
        (another_path, 'another path: it asked for "c" where it first asked for "b"'),
        (an_early_end, 'another path: it returned None where it first asked for "b"'),
        (another_result, r"another result: it returned \d+ where it first returned \d+"),
    ],
)
def test_a_replay_exposes_code_that_is_not_deterministic(body, said):
    run(body, replay=False)
    with pytest.raises(NotDeterministic, match=said):
        run(body)


def test_a_replay_runs_no_step_and_accepts_branches_and_recorded_values():
    async def branch(ctx, number):
        await ctx.sleep("wait", 5 - number)
        return await ctx.step("use", same, [number, await ctx.uuid(), await ctx.random(), await ctx.now()])

    async def nested(ctx, numbers, depth):
        return await asyncio.gather(*(nested(ctx, [n], depth - 1) if depth else branch(ctx, n) for n in numbers))

    async def body(ctx):
        await nested(ctx, range(5), 5)
        await asyncio.gather(ctx.step("fail", int, "x"), branch(ctx, 5), branch(ctx, 6))

    use = Mock(return_value=1)
    with pytest.raises(StepFailed, match="ValueError"):
        run(body, steps={"use": use})
    assert [each.args[0][0] for each in use.call_args_list][:5] == [4, 3, 2, 1, 0]


def test_a_result_has_the_servers_limit():
    assert MAX_RESULT_BYTES == protocol.MAX_RESULT_BYTES
