"""Each fault is reported once, and one that release 0.1.0 published is only a warning."""

import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import check_workflow
from tests.support.nodes import V, file_item, items, json_of
from tests.support.workflows import chain, node

URL = {"url": "http://127.0.0.1:1"}
BY_POSITION = {"mode": "combine", "combineBy": "combineByPosition"}
RAW_XML = {"options": {"bodyContentType": "xml"}}
ONE_FIELD = {"assignments": {"assignments": [{"name": "a", "value": "b"}]}}


def found(kind, version, parameters, **keys):
    workflow = parse_workflow(chain(node("It", kind, parameters, version=version) | keys))
    return list(check_workflow(workflow))


def clash(**rule):
    return BY_POSITION | {"options": {"clashHandling": {"values": rule}}}


def pages(**options):
    return URL | {"options": {"pagination": {"pagination": options}}}


@pytest.mark.parametrize(
    ("verdict", "kind", "version", "parameters", "named"),
    [
        ("warning", "httpRequest", 2, URL | RAW_XML, "options.bodyContentType"),
        ("warning", "httpRequest", 4.2, URL | {"options": {"pagination": V}}, "options.pagination"),
        ("warning", "httpRequest", 4.2, pages(paginationMode="off", pageSize=5), "pageSize"),
        ("warning", "aggregate", 1, {"fieldsToAggregate": {"fieldToAggregate": ["a"]}}, "fieldsToAggregate"),
        ("warning", "renameKeys", 1, {"keys": ["a"]}, "keys"),
        ("warning", "set", 2, {"values": {"string": ["a"]}}, "values.string"),
        ("warning", "set", 3.4, {"assignments": {"assignments": ["a"]}}, "assignments"),
        ("warning", "set", 3.4, ONE_FIELD | {"values": {"string": [{"name": "c"}]}}, '"values"'),
        ("warning", "merge", 1, {"mode": "mergeByIndex", "join": "right"}, "join"),
        ("warning", "merge", 3.2, clash(mergeMode="deep"), "mergeMode"),
        ("warning", "code", 2, {"jsCode": "return items", "options": "none"}, "options"),
        ("invalid", "httpRequest", 2, URL | RAW_XML | {"requestMethod": "POST"}, "options.bodyContentType"),
        ("unsupported", "httpRequest", 2, URL | {"requestMethod": "POST", "options": {"bodyContentType": V}}, "cannot"),
        ("invalid", "set", 3.4, {"assignments": [{"name": "a"}]}, "assignments"),
        ("invalid", "set", 1, ONE_FIELD, '"assignments"'),
        ("invalid", "wait", 1.1, {"amount": -1}, "amount"),
        ("invalid", "webhook", 1, {"path": "a", "responseCode": 99}, "response code"),
    ],
)
def test_a_fault_has_one_verdict(verdict, kind, version, parameters, named):
    [problem] = found(kind, version, parameters)
    assert (problem.kind, problem.node) == (verdict, "It")
    assert named in problem.message


def test_a_misspelt_type_of_credential_is_named():
    [problem] = found("httpRequest", 4.2, URL, credentials={"httpHeaderAut": {"name": "Shop"}})
    assert problem.kind == "warning"
    assert problem.message.endswith('did you mean "httpHeaderAuth"?')


def test_a_blank_rule_for_clashes_is_the_default():
    assert found("merge", 3.2, clash(resolveClash="")) == []


async def test_rows_may_come_from_an_expression(runtime):
    subject = node("It", "set", {"assignments": {"assignments": V}}, version=3.4)
    assert await json_of(runtime, subject, items([{"name": "a", "value": "b"}])) == [{"a": "b"}]


async def test_an_unknown_source_to_keep_keeps_none(runtime):
    subject = node("It", "extractFromFile", {"operation": "text", "options": {"keepSource": "none"}}, version=1)
    assert await json_of(runtime, subject, [file_item("hello", a=1)]) == [{"data": "hello"}]
