import dataclasses
import json

import pytest
from aiohttp import web

from engine.model.credentials import Credential, FixedCredentials
from tests.support.engine import MemoryJournal, created, finish, run
from tests.support.raw_servers import answering
from tests.support.servers import serving
from tests.support.workflows import chain, node, webhook

SECRET = "hush-hush-0123"


def holding(runtime, kind, **data):
    return dataclasses.replace(runtime, credentials=FixedCredentials([Credential("c1", "Mine", kind, data)]))


def calling(url, kind, reference=None, **parameters):
    parameters = {"url": url, "authentication": "genericCredentialType", "genericAuthType": kind, **parameters}
    return chain(webhook(), node("Call", "httpRequest", parameters, credentials={kind: reference or {"id": "c1"}}))


@pytest.mark.parametrize(
    ("kind", "data", "sent"),
    [
        ("httpHeaderAuth", {"name": "X-Key", "value": SECRET}, SECRET),
        ("httpBearerAuth", {"token": SECRET}, f"Bearer {SECRET}"),
        ("httpBasicAuth", {"user": "ada", "password": SECRET}, "Basic YWRhOmh1c2gtaHVzaC0wMTIz"),
        ("httpQueryAuth", {"name": "key", "value": SECRET}, f"/api?key={SECRET}"),
        ("httpCustomAuth", {"json": json.dumps({"body": {"key": SECRET}})}, SECRET),
        ("oAuth2Api", {"clientId": "id", "clientSecret": SECRET}, "Bearer hush-token"),
    ],
)
async def test_a_credential_is_sent_and_stays_out_of_the_log_even_when_quoted_back(runtime, kind, data, sent):
    async def refuse(request):
        if request.path == "/token":
            return {"access_token": "hush-token"}
        return web.Response(status=403, text=repr(server.received[-1]))

    async with serving(refuse) as server:
        document = calling(f"{server.url}/api", kind)
        journal = MemoryJournal([created(document)])
        execution = await finish(
            holding(runtime, kind, accessTokenUrl=f"{server.url}/token", **data), document, journal
        )
    assert sent in repr(server.received[-1])
    assert execution.error["details"]["status"] == 403
    assert sent not in repr(journal.history)
    assert "hush" not in repr(journal.history)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("httpHeaderAuth", {"name": "X-Key", "value": "Key hush1"}),
        ("httpBearerAuth", {"token": "hush1"}),
        ("httpBasicAuth", {"user": "ada", "password": "hush1"}),
        ("httpQueryAuth", {"name": "key", "value": "hush1"}),
    ],
)
async def test_a_short_key_stays_out_of_the_log_wherever_a_refusal_repeats_it(runtime, kind, data):
    async with answering(b"401 Not hush1", [b"set-cookie: tried=hush1"], b"Refus\xe9: hush1") as url:
        document = calling(url, kind)
        journal = MemoryJournal([created(document)])
        execution = await finish(holding(runtime, kind, **data), document, journal)
    assert execution.error["message"].endswith(': [redacted]"')
    assert "hush" not in repr(journal.history)


async def test_a_generic_credential_stands_in_for_a_services_own_type(runtime, server):
    service = {"authentication": "predefinedCredentialType", "nodeCredentialType": "openAiApi"}
    document = calling(server.url, "openAiApi", {"id": "from elsewhere", "name": "Mine"}, **service)
    await run(holding(runtime, "httpBearerAuth", token="t"), document)
    assert server.received[0].headers["authorization"] == "Bearer t"


async def test_without_its_credential_a_node_makes_no_call(runtime, server):
    execution = await run(runtime, calling(server.url, "httpBearerAuth", "Billing"))
    assert execution.error["message"] == 'the httpBearerAuth credential "Billing" does not exist'
    assert server.received == []


async def test_a_credential_can_hold_an_expression(runtime, server):
    runtime = holding(runtime, "httpHeaderAuth", name="x-key", value="=Key {{ $json.key }}")
    await run(runtime, calling(server.url, "httpHeaderAuth"), [{"key": 1}, {"key": 2}])
    assert {each.headers["x-key"] for each in server.received} == {"Key 1", "Key 2"}


@pytest.mark.parametrize(
    ("restriction", "domains", "calls"),
    [("domains", "example.test, 127.0.0.1", 1), ("domains", "*.example.test,27.0.0.1", 0), ("none", "127.0.0.1", 0)],
)
async def test_a_credential_can_be_kept_to_its_domains(runtime, server, restriction, domains, calls):
    runtime = holding(runtime, "httpBearerAuth", allowedHttpRequestDomains=restriction, allowedDomains=domains)
    execution = await run(runtime, calling(server.url, "httpBearerAuth"))
    assert (len(server.received), execution.ending) == (calls, "success" if calls else "error")
