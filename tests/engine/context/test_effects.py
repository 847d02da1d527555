import asyncio
from functools import partial

from engine.context.effects import Effects
from engine.history.state import fold
from engine.model.parsing import parse_workflow
from scheduler.budget import Budget
from tests.support.engine import created
from tests.support.workflows import chain, webhook


async def test_a_request_for_a_budget_overtakes_none_that_has_been_granted_and_not_yet_resumed(runtime):
    async def take(name):
        await effects.wait_for_budget(partial(budget.take, "wf"), partial(budget.try_take, "wf"))
        order.append(name)

    document, budget, order = chain(webhook()), Budget("connections", 20), []
    effects = Effects(fold("1", parse_workflow(document), [created(document)]), None, None, runtime)
    budget.charge("others", 20)
    first = asyncio.create_task(take("first"))
    await asyncio.sleep(0)
    budget.release("others", 20)
    await take("second")
    await first
    assert order == ["first", "second"]
