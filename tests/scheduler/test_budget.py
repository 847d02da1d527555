import asyncio

from hypothesis import given
from hypothesis import strategies as st

from scheduler.budget import Budget


def fill(budget, holder):
    while budget.try_take(holder):
        pass
    return budget.usage().holders.get(holder, 0)


def test_one_holder_gets_most_and_a_tiny_budget_whole():
    assert fill(Budget("slots", 500), "a") == 423
    assert [fill(Budget("slots", capacity), "a") for capacity in (0, 1, 2, 3, 4)] == [0, 1, 2, 2, 3]


def test_ten_holders_that_never_release_leave_room_for_another():
    for capacity in (*range(50, 1000), 2000, 10_000):
        budget = Budget("slots", capacity)
        for hog in range(10):
            fill(budget, f"hog {hog}")
        assert fill(budget, "greeting") >= (1 if capacity < 100 else 2), capacity


async def test_shares_even_out_as_units_come_back():
    budget = Budget("slots", 500)
    first = fill(budget, "a")
    waiting = [asyncio.create_task(budget.take(holder)) for holder in "ab" for _ in range(500)]
    await asyncio.sleep(0)
    for _ in range(first):
        budget.release("a")
    held = budget.usage().holders
    assert abs(held["a"] - held["b"]) <= 1
    assert budget.used > 430
    for task in waiting:
        task.cancel()


async def test_a_request_beyond_any_share_passes_once_the_budget_is_nearly_unused():
    budget = Budget("memory", 1000)
    budget.charge("a", 100)
    large = asyncio.create_task(budget.take("b", 5000))
    await asyncio.sleep(0)
    assert not large.done()
    budget.release("a", 90)
    await large
    assert budget.usage().holders == {"a": 10, "b": 5000}


async def test_a_cancelled_request_takes_nothing_and_blocks_nobody():
    budget = Budget("slots", 1)
    await budget.take("a")
    before_grant, after_grant, last = (asyncio.create_task(budget.take("a")) for _ in range(3))
    await asyncio.sleep(0)
    before_grant.cancel()
    budget.release("a")
    after_grant.cancel()
    await last
    assert (budget.used, budget.usage().waiting) == (1, {})


@given(st.integers(1, 300), st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=600))
def test_single_units_never_pass_the_capacity(capacity, moves):
    budget = Budget("slots", capacity)
    for holder, takes in moves:
        if takes:
            budget.try_take(holder)
        elif holder in budget.usage().holders:
            budget.release(holder)
        assert budget.used == sum(budget.usage().holders.values()) <= capacity
