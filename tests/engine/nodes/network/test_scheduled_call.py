import json
from dataclasses import replace
from email.utils import formatdate

import pytest
from aiohttp import web

from engine.inbound.signatures import check_standard
from engine.model.credentials import Credential, FixedCredentials
from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.engine import NOON, MemoryJournal, created, finish, outputs_of, run
from tests.support.servers import always, hang_up, serving
from tests.support.workflows import chain, node

WORKFLOW = chain(node("Schedule", "manualTrigger"), node("Call", "") | {"type": "onceward.scheduledCall"})
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def call(server, **fields):
    defaults = {"method": "POST", "headers": {}, "timeoutSeconds": 30, "retries": 3, "backoffSeconds": 10}
    return [{**defaults, "url": server.url, **fields}]


def in_turn(clock, moments, *answers):
    """Gives each (status, headers) once, and notes in `moments` when."""
    remaining = iter(answers)

    async def answer(request):
        moments.append(clock.now() - NOON)
        status, headers = next(remaining)
        return web.Response(status=status, headers=headers)

    return answer


async def test_tries_back_off_honour_retry_after_and_share_one_key(runtime):
    moments, dated = [], {"retry-after": formatdate(NOON + 5000, usegmt=True)}
    answers = (500, {"retry-after": "soon"}), (503, {"retry-after": "1"}), (429, {"retry-after": "900"}), (503, dated)
    journal = MemoryJournal()
    async with serving(in_turn(runtime.clock, moments, *answers, (204, {}))) as server:
        journal.history.append(created(WORKFLOW, call(server, retries=4, body={"a": 1})))
        execution = await finish(runtime, WORKFLOW, journal)
    assert outputs_of(execution)[0][0]["tries"] == 5
    assert 10 <= moments[1] <= 12
    assert 20 <= moments[2] - moments[1] <= 24
    assert (moments[3] - moments[2], moments[4]) == pytest.approx((900, 5000))
    assert len({(each.headers["idempotency-key"], each.body) for each in server.received}) == 1
    assert [event.TYPE for event in journal.history].count("execution.waiting") == 2  # long pauses hold no slot


@pytest.mark.parametrize(
    ("answer", "tries", "message"),
    [
        (always(status=500), 4, "the answer was 500"),
        (hang_up, 4, "closed the connection"),
        (always(status=404), 1, "the answer was 404"),
        (always(status=302, headers={"location": "/elsewhere"}), 1, "the answer was 302"),
    ],
)
async def test_only_what_may_pass_is_tried_again(runtime, answer, tries, message):
    async with serving(answer) as server:
        execution = await run(runtime, WORKFLOW, call(server))
    assert (len(server.received), message in execution.error["message"]) == (tries, True)


async def test_each_try_is_signed_anew_and_no_secret_is_recorded(runtime):
    credentials = [
        Credential("1", "Signer", "crypto", {"hmacSecret": SECRET}),
        Credential("2", "Token", "httpBearerAuth", {"token": "a-long-token"}),
    ]
    runtime, moments, journal = replace(runtime, credentials=FixedCredentials(credentials)), [], MemoryJournal()
    async with serving(in_turn(runtime.clock, moments, (503, {"retry-after": "3600"}), (200, {}))) as server:
        journal.history.append(created(WORKFLOW, call(server, body="é", signingCredentialId="1", credentialId="Token")))
        await finish(runtime, WORKFLOW, journal)
    for received, moment in zip(server.received, moments, strict=True):
        check_standard(SECRET, received.headers, received.body, NOON + moment)
        assert received.headers["webhook-id"] == server.received[0].headers["idempotency-key"]
        assert received.headers["authorization"] == "Bearer a-long-token"
    recorded = json.dumps([event.encode() for event in journal.history])
    assert [secret for secret in (SECRET[6:], "a-long-token", "webhook-signature") if secret in recorded] == []


async def test_a_secret_that_is_not_base64_sends_nothing(runtime):
    credentials = FixedCredentials([Credential("1", "Signer", "crypto", {"hmacSecret": "not base64!"})])
    async with serving() as server:
        execution = await run(
            replace(runtime, credentials=credentials), WORKFLOW, call(server, signingCredentialId="1")
        )
    assert ("secret is base64" in execution.error["message"], server.received) == (True, [])


def test_no_other_workflow_can_use_the_node():
    assert "only the HTTP targets" in next(problems_of(parse_workflow(WORKFLOW)))
