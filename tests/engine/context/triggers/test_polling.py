import pytest

from engine.context.triggers.polling import REMEMBERED_BESIDES, sift
from engine.model.parsing import parse_workflow
from engine.nodes.registry import node_type_of
from tests.support.workflows import chain, node


@pytest.mark.parametrize(
    ("time", "expression"),
    [
        (None, "*/1 * * * *"),
        ({"mode": "everyMinute"}, "*/1 * * * *"),
        ({"mode": "everyHour", "minute": 7}, "7 */1 * * *"),
        ({}, "0 14 * * *"),
        ({"mode": "everyWeek", "weekday": "0", "hour": 9}, "0 9 * * 0"),
        ({"mode": "everyMonth", "dayOfMonth": 15, "minute": 30}, "30 14 15 */1 *"),
        ({"mode": "everyX"}, "0 */2 * * *"),
        ({"mode": "everyX", "value": 5, "unit": "minutes"}, "*/5 * * * *"),
        ({"mode": "custom", "cronExpression": "0 0 9 * * MON"}, "0 9 * * MON"),
    ],
)
def test_poll_times(time, expression):
    parameters = {} if time is None else {"pollTimes": {"item": [time]}}
    workflow = parse_workflow(chain(node("Feed", "rssFeedReadTrigger", parameters)))
    trigger = workflow.nodes["Feed"]
    (schedule,) = node_type_of(trigger).schedules(trigger, workflow, "UTC")
    _second, without_the_second = schedule["expression"].split(" ", 1)
    assert without_the_second == expression


def test_all_of_the_last_answer_is_remembered_and_a_bounded_number_besides():
    def found(ids, seen):
        items, seen = sift([{"id": each} for each in ids], ids, seen)
        return [item["json"]["id"] for item in items], seen

    many = list(range(2 * REMEMBERED_BESIDES))
    new, seen = found([*many, 0], [])
    assert new == many
    new, seen = found(["x", *many], seen)
    assert new == ["x"]
    new, seen = found(["y"], seen)
    assert (new, len(seen)) == (["y"], 1 + REMEMBERED_BESIDES)
    assert found(["x", 0], seen) == ([], seen)
