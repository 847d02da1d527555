import pytest

from engine.model.errors import InvalidWorkflow
from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.engine import run
from tests.support.workflows import chain, node, webhook


def calling(parameters, version=None, **settings):
    call = node("Call", "httpRequest", {"url": "http://example.test", **parameters}, version=version)
    return chain(webhook(), call, **settings)


@pytest.mark.parametrize(
    ("version", "parameters", "named"),
    [
        (4.2, {"url": ""}, '"url" must not be empty'),
        (4.2, {"method": "CONNECT"}, "CONNECT"),
        (4.2, {"method": "GET POST"}, "GET POST"),
        (4.2, {"options": {"proxy": "http://proxy.test"}}, "proxy"),
        (4.4, {"options": {"sendCredentialsOnCrossOriginRedirect": True}}, "sendCredentialsOnCrossOriginRedirect"),
        (4.2, {"options": {"response": {"response": {"stream": True}}}}, "stream"),
        (4.2, {"options": {"pagination": {"pagination": {"paginationMode": "responseContainsNextURL"}}}}, "nextURL"),
        (4.2, {"provideSslCertificates": True}, "client certificates"),
        (4.2, {"sendBody": True, "contentType": "protobuf"}, "protobuf"),
        (4.2, {"authentication": "genericCredentialType", "genericAuthType": "oAuth1Api"}, "oAuth1Api"),
        (4.2, {"authentication": "genericCredentialType"}, "genericAuthType"),
        (2, {"options": {"proxy": "http://proxy.test"}}, "proxy"),
        (1, {"authentication": "digestAuth"}, "digestAuth"),
    ],
)
def test_what_is_not_supported_is_named(version, parameters, named):
    [problem] = problems_of(parse_workflow(calling(parameters, version)))
    assert problem.startswith('node "Call": ')
    assert named in problem


async def test_values_left_over_from_earlier_choices_are_passed_over(runtime, server):
    broken = "={{ $('Deleted').item.json.a }}"
    leftovers = {
        "jsonBody": broken,
        "body": broken,
        "queryParameters": {"parameters": [{"name": "a", "value": broken}]},
    }
    document = calling({"url": server.url, "method": "=POST", "sendBody": True, "contentType": "=json", **leftovers})
    assert list(problems_of(parse_workflow(document))) == []
    assert (await run(runtime, document)).ending == "success"
    assert (server.received[0].method, server.targets) == ("POST", ["/"])


def test_a_misspelt_setting_is_refused():
    with pytest.raises(InvalidWorkflow, match="idempotencyKey"):
        parse_workflow(calling({}, onceward={"idempotencyKey": False}))
