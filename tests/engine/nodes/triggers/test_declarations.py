import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.workflows import chain, node

FORM = {"resume": "form"}


def problems(kind, parameters):
    return list(problems_of(parse_workflow(chain(node("Node", kind, parameters, webhookId="id")))))


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("webhook", {"authentication": None}, '"authentication" must not be null'),
        ("formTrigger", {"authentication": None}, '"authentication" must not be null'),
        ("wait", {"resume": "webhook", "incomingAuthentication": None}, '"incomingAuthentication" must not be null'),
        ("wait", {**FORM, "incomingAuthentication": "headerAuth"}, "a form can ask only for basicAuth"),
        ("wait", {**FORM, "options": {"ipWhitelist": "192.0.2.1"}}, '"options.ipWhitelist" is not supported'),
        ("webhook", {"options": {"ipWhitelist": "={{ $env.OFFICE }}"}}, "cannot be an expression"),
    ],
)
def test_a_guard_that_would_not_hold_is_refused(kind, parameters, cause):
    (problem,) = problems(kind, parameters)
    assert cause in problem


@pytest.mark.parametrize("kind", ["webhook", "respondToWebhook"])
@pytest.mark.parametrize("entries", ["=", ["={{ $json.query }}"]])
def test_header_rows_may_be_blank_or_come_from_expressions(kind, entries):
    assert problems(kind, {"options": {"responseHeaders": {"entries": entries}}}) == []
