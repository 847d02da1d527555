import pytest

from tests.support.engine import run
from tests.support.workflows import chain, node, webhook


@pytest.mark.parametrize(
    ("content_type", "typed", "sent"),
    [
        ("form-urlencoded", "name=Zo%EB&a=1", b"name=Zo%EB&a=1"),
        ("json", "name=Zo%EB+%C3%A5&flag", '{"name":"Zoë å","flag":""}'.encode()),
        ("json", ' {"a": "b=c&d"}', b'{"a":"b=c&d"}'),
    ],
)
async def test_a_body_typed_as_one_text_keeps_its_meaning(runtime, server, content_type, typed, sent):
    body = {"method": "POST", "sendBody": True, "contentType": content_type, "specifyBody": "string", "body": typed}
    await run(runtime, chain(webhook(), node("Call", "httpRequest", {"url": server.url, **body})))
    assert server.received[0].body == sent


@pytest.mark.parametrize("condition", ["={{ $pageCount == 2; }}", "={{ $pageCount == 2 // enough }} "])
async def test_a_complete_expression_may_end_in_a_semicolon_or_a_comment(runtime, server, condition):
    pagination = {"paginationCompleteWhen": "other", "completeExpression": condition}
    call = node("Call", "httpRequest", {"url": server.url, "options": {"pagination": {"pagination": pagination}}})
    assert (await run(runtime, chain(webhook(), call))).ending == "success"
    assert len(server.received) == 2
