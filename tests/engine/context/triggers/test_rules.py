import re
from dataclasses import replace

import pytest

from engine.model.errors import NodeError
from engine.model.parsing import parse_workflow
from engine.nodes.triggers.schedule import ScheduleTrigger
from scheduler.recurrence import parse_recurrence
from tests.support.workflows import chain, node

ZONE = "Europe/Berlin"


def schedules(parameters, version=1.3):
    timer = node("Timer", "scheduleTrigger", parameters, id="node1") | {"typeVersion": version}
    workflow = replace(parse_workflow(chain(timer)), id="wf1")
    return ScheduleTrigger().schedules(workflow.nodes["Timer"], workflow, ZONE)


def rules(*entries):
    return {"rule": {"interval": list(entries)}}


def cron(expression):
    return {"kind": "cron", "expression": expression, "timezone": ZONE}


def recurring(expression, every, unit):
    return cron(expression) | {"kind": "recurring_cron", "every": every, "unit": unit}


@pytest.mark.parametrize("version", [1, 1.1, 1.2, 1.3, 1.4])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"field": "seconds"}, cron("*/30 * * * * *")),
        ({"field": "minutes"}, cron("46 */5 * * * *")),
        ({"field": "minutes", "minutesInterval": 7}, {"kind": "interval", "seconds": 420, "second": 46}),
        ({"field": "hours"}, cron("46 0 */1 * * *")),
        ({"field": "hours", "hoursInterval": 6, "triggerAtMinute": 15}, recurring("46 15 */6 * * *", 6, "hours")),
        ({"field": "hours", "hoursInterval": 13}, recurring("46 0 * * * *", 13, "hours")),
        ({"triggerAtHour": 9, "triggerAtMinute": 30}, cron("46 30 9 * * *")),
        ({"daysInterval": 3}, recurring("46 0 0 * * *", 3, "days")),
        ({"field": "weeks"}, cron("46 0 0 * * 0")),
        ({"field": "weeks", "triggerAtDay": []}, cron("46 0 0 * * *")),
        ({"field": "weeks", "weeksInterval": 60, "triggerAtDay": [5, 1]}, recurring("46 0 0 * * 1,5", 60, "weeks")),
        ({"field": "months"}, cron("46 0 0 1 */1 *")),
        ({"field": "months", "monthsInterval": 3}, recurring("46 0 0 1 */3 *", 3, "months")),
        ({"field": "months", "monthsInterval": 5, "triggerAtDayOfMonth": 31}, recurring("46 0 0 31 * *", 5, "months")),
        ({"field": "cronExpression", "expression": "0 9 * * 1-5"}, cron("0 9 * * 1-5")),
        # As real exports hold them:
        ({"field": "=cronExpression", "expression": "= 0 9 * * * "}, cron("0 9 * * *")),
        ({"triggerAtHour": "=07", "triggerAtMinute": " 5", "daysInterval": 1.0}, cron("46 5 7 * * *")),
        ({"field": "", "triggerAtHour": None, "triggerAtMinute": "="}, cron("46 0 0 * * *")),
        ({"field": "weeks", "triggerAtDay": ["1", "=3", 1]}, cron("46 0 0 * * 1,3")),
        ({"field": "weeks", "triggerAtDay": "=2"}, cron("46 0 0 * * 2")),
        ({"field": "minutes", "triggerAtHour": "={{ $json.unused }}"}, cron("46 */5 * * * *")),
    ],
)
def test_a_rule_becomes_a_schedule_that_the_scheduler_accepts(rule, expected, version):
    assert schedules(rules(rule), version) == [expected]
    parse_recurrence(expected)


@pytest.mark.parametrize("parameters", [{}, {"rule": None}, {"rule": {}}, rules(), rules({}), rules(None)])
def test_no_rule_means_daily_at_midnight(parameters):
    assert schedules(parameters) == [cron("46 0 0 * * *")]


def test_every_rule_gets_a_schedule():
    assert schedules(rules({"triggerAtHour": 17}, {"triggerAtHour": 8})) == [
        cron("46 0 17 * * *"),
        cron("46 0 8 * * *"),
    ]


@pytest.mark.parametrize(
    ("unit", "every", "expected"),
    [
        ("seconds", 60, cron("*/60 * * * * *")),
        ("minutes", 60, cron("46 */60 * * * *")),
        ("minutes", 120, {"kind": "interval", "seconds": 7200, "second": 46}),
        ("hours", 24, recurring("46 0 */24 * * *", 24, "hours")),
        ("days", 45, recurring("46 0 0 * * *", 45, "days")),
    ],
)
def test_upper_limits_apply_from_version_1_3(unit, every, expected):
    parameters = rules({"field": unit, f"{unit}Interval": every})
    assert schedules(parameters, 1.2) == [expected]
    with pytest.raises(NodeError, match=f'{unit}Interval" must be a whole number, from 1 to'):
        schedules(parameters, 1.3)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (rules({}, {"field": "years"}), '"rule.interval[1].field" is "years", which is not supported (supported: days'),
        (rules({"field": "minutes", "minutesInterval": 0}), 'minutesInterval" must be a whole number, 1 or more'),
        (rules({"daysInterval": 1.5}), 'daysInterval" must be a whole number'),
        (rules({"daysInterval": True}), 'daysInterval" must be a whole number'),
        (rules({"triggerAtHour": "9am"}), 'triggerAtHour" must be a whole number, from 0 to 23, not "9am"'),
        (rules({"field": "weeks", "triggerAtDay": [8]}), 'triggerAtDay" must be a whole number, from 0 to 7'),
        (rules({"field": "cronExpression"}), 'expression" must not be empty'),
        (rules({"triggerAtHour": "={{ $now.hour }}"}), 'triggerAtHour" cannot be an expression'),
        (
            rules({"field": "cronExpression", "expression": "=0 {{ $vars.h }} * * *"}),
            'expression" cannot be an expression',
        ),
        ({"rule": "={{ $json.rule }}"}, '"rule" cannot be an expression'),
        ({"rule": {"interval": 5}}, 'should be {"interval": [...]}'),
        (rules("daily"), '"daily" should be an object'),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(parameters, message):
    with pytest.raises(NodeError, match=re.escape(message)):
        schedules(parameters, 1.2)
