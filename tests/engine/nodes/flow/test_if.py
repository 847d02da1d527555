import dataclasses

from engine.expressions import Evaluator
from engine.sandbox import Limits
from tests.support.nodes import condition, conditions, error_of, items, origins, run_node
from tests.support.workflows import node


async def test_a_condition_that_is_not_reached_cannot_fail(runtime):
    either = conditions(
        condition("string", "equals", "x"),
        condition("number", "gt", 1),
        condition("string", "regex", "("),
        condition("dateTime", "after", "never"),
        combinator="or",
    )
    assert origins(await run_node(runtime, node("If", "if", either), items("x"))) == [[0], []]
    assert "must be a number" in await error_of(runtime, node("If", "if", either), items("y"))


async def test_patterns_are_javascripts_over_many_batches(runtime):
    subject = node("If", "if", conditions(condition("string", "regex", r"/^(?<=^)\p{Lu}\d*00$/u")))
    run = await run_node(runtime, subject, items(*(f"É{number}" for number in range(1201))))
    assert origins(run)[0] == list(range(100, 1201, 100))


async def test_a_pattern_that_never_ends_fails_its_node(runtime):
    subject = node("If", "if", conditions(condition("string", "regex", "^(a+)+$")))
    async with Evaluator(limits=Limits(seconds=0.5)) as evaluator:
        message = await error_of(dataclasses.replace(runtime, evaluator=evaluator), subject, items("a" * 60 + "!"))
    assert "limit" in message


async def test_a_date_that_is_none_is_named(runtime):
    subject = node("If", "if", conditions(condition("dateTime", "after", "2024-01-01")))
    assert await error_of(runtime, subject, items("soon")) == '"soon" is not a date'


async def test_true_is_not_one(runtime):
    subject = node("If", "if", conditions(condition("array", "contains", 1)))
    assert origins(await run_node(runtime, subject, items([True], [1], ["1"]))) == [[1], [0, 2]]
