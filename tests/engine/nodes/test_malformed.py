"""n8n runs these nodes and gives a wrong result in silence. Here they cannot be published."""

import pytest

from tests.support.nodes import V, condition, conditions, error_of, items, json_of, problems
from tests.support.workflows import node

OLD_CONDITIONS = {"conditions": {"string": [{"value1": V, "value2": "a"}]}}
NEW_CONDITIONS = conditions(condition("string", "equals", "a"))

# By what n8n makes of them.
MALFORMED = {
    "always false": [
        ("if", 2.2, conditions(condition("string", "isNotEmpty")), "isNotEmpty"),
        ("if", 2.2, conditions(condition("string", "")), 'operation ""'),
        ("filter", 2.2, conditions(condition("date", "after")), "date"),
        ("if", 2.2, conditions(condition("any", "equals")), "any"),
        ("if", 2.2, conditions(condition("any", "notEmpty")), "any"),
        ("if", 2.2, conditions(condition("string", "equals"), combinator="AND"), "AND"),
        ("switch", 3.2, {"rules": {"values": [conditions(condition("boolean", "isTrue"))]}}, "isTrue"),
    ],
    "always true": [
        ("if", 2.2, OLD_CONDITIONS, "layout"),
        ("if", 2.2, {"conditions": OLD_CONDITIONS["conditions"] | {"conditions": []}}, "layout"),
        ("if", 2.2, {"conditions": NEW_CONDITIONS["conditions"]["conditions"]}, "layout"),
        ("if", 1, NEW_CONDITIONS, "layout"),
        ("if", 1, {"conditions": NEW_CONDITIONS["conditions"] | {"string": []}}, "layout"),
        ("switch", 3.2, {"rules": {"values": [OLD_CONDITIONS]}}, "layout"),
    ],
    "no items": [
        ("switch", 3.2, {"mode": "="}, "mode"),
        ("splitInBatches", 3, {"batchSize": 0}, "batchSize"),
        ("splitInBatches", 3, {"batchSize": "="}, "batchSize"),
        ("merge", 3.2, {"mode": "combine", "joinMode": ""}, "joinMode"),
        ("merge", 3.2, {"mode": "combine", "outputDataFrom": ""}, "outputDataFrom"),
        ("merge", 3, {"mode": "chooseBranch", "output": "input2"}, "input2"),
        ("dateTime", 2, {"operation": "="}, "operation"),
    ],
    "fields lost": [
        ("set", 3.4, {"values": {"string": [{"name": "a"}]}}, '"values"'),
        ("set", 3.3, {"fields": {"values": [{"name": "a"}]}, "assignments": {"assignments": []}}, '"fields"'),
        ("set", 3.4, {"options": {"includeOtherFields": True}}, "includeOtherFields"),
    ],
    "another operation": [
        ("removeDuplicates", 1.1, {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": V}, "operation"),
        ("limit", 1, {"keep": "="}, "keep"),
        ("sort", 1, {"sortFieldsUi": {"sortField": [{"fieldName": "a", "order": "="}]}}, "order"),
    ],
}


@pytest.mark.parametrize(("kind", "version", "parameters", "named"), [n for each in MALFORMED.values() for n in each])
def test_it_is_refused_by_name(kind, version, parameters, named):
    [problem] = problems(node("It", kind, parameters, version=version))
    assert named in problem


async def test_nothing_is_signed_with_an_empty_secret(runtime):
    subject = node("Mac", "crypto", {"action": "hmac", "value": "a", "secret": V})
    assert "secret" in await error_of(runtime, subject, items(""))


async def test_a_field_that_is_no_date_fails_unless_such_errors_are_ignored(runtime):
    fields = {"assignments": {"assignments": [{"name": "due", "type": "dateTime", "value": V}]}}
    strict = node("Set", "set", fields, version=3.5)
    lenient = node("Set", "set", fields | {"options": {"ignoreConversionErrors": True}}, version=3.5)
    assert await error_of(runtime, strict, items("soon")) == 'the field "due" must be a date, not "soon"'
    assert await json_of(runtime, lenient, items("soon", None)) == [{"due": "soon"}, {"due": None}]
