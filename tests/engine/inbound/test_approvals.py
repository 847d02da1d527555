"""Send and wait, with a crash after each event."""

import dataclasses
import re
from contextlib import asynccontextmanager

import pytest

from engine.history import events
from engine.model.credentials import Credential, FixedCredentials
from engine.packages.hosts import Hosts
from engine.run.runner import Runner
from tests.support.engine import MemoryJournal, created, finish, outputs_of, replay
from tests.support.nodes import problems
from tests.support.servers import serving
from tests.support.smtp import postbox_serving
from tests.support.workflows import chain, node, webhook

ASKING = {
    "operation": "sendAndWait",
    "message": "=Pay <{{ $json.sum }}> at {{ $now }}?",
    "approvalOptions": {"values": {"approvalType": "double", "approveLabel": "Pay & close"}},
}
MAIL = {"fromEmail": "billing@example.com", "toEmail": "ann@example.org", "subject": "Invoice", **ASKING}


def using(runtime, type_name, data, **more):
    credentials = FixedCredentials([Credential("1", "Own", type_name, data)])
    return dataclasses.replace(runtime, credentials=credentials, public_url="https://flows.example.com", **more)


@asynccontextmanager
async def by_mail(runtime, _request):
    async with postbox_serving() as postbox:
        ask = node("Ask", "emailSend", MAIL, version=2.1, credentials={"smtp": {"id": "1"}})
        yield (
            using(runtime, "smtp", {"host": "127.0.0.1", "port": postbox.port, "secure": False}),
            ask,
            lambda: postbox.mails,
        )


@asynccontextmanager
async def by_telegram(runtime, request):
    request.getfixturevalue("packages")
    async with serving() as service, Hosts() as hosts:
        ask = node("Ask", "telegram", {"chatId": "1", **ASKING}, version=1.2, credentials={"telegramApi": {"id": "1"}})
        data = {"accessToken": "1:bot-secret", "baseUrl": service.url}
        yield using(runtime, "telegramApi", data, hosts=hosts), ask, lambda: service.received


async def until_it_waits(runtime, document, history):
    journal = MemoryJournal(history)
    await Runner(replay(document, history), journal, runtime).run()
    return journal


@pytest.mark.parametrize("channel", [by_mail, by_telegram])
async def test_a_message_that_was_answered_is_not_sent_again(runtime, request, channel):
    async with channel(runtime, request) as (runtime, ask, sent):
        limit = {"options": {"limitWaitTime": {"values": {"resumeAmount": 2, "resumeUnit": "days"}}}}
        document = chain(webhook(), {**ask, "parameters": ask["parameters"] | limit})
        whole = await until_it_waits(runtime, document, [created(document, [{"sum": 5}, {"sum": 6}])])
        assert (len(sent()), whole.history[-1].until) == (1, runtime.clock.now() + 2 * 86400)
        for length in range(1, len(whole.history) + 1):
            history, before = whole.history[:length], len(sent())
            runtime.clock.moment += 60
            ended = await finish(runtime, document, MemoryJournal(history))
            assert len(sent()) - before == (not any(isinstance(each, events.CallFinished) for each in history))
            assert outputs_of(ended) == [[{"sum": 5}, {"sum": 6}]]


async def test_a_mail_has_its_links_as_text_and_as_html(runtime, request):
    async with by_mail(runtime, request) as (runtime, ask, sent):
        document = chain(webhook(), ask)
        await until_it_waits(runtime, document, [created(document, [{"sum": 5}])])
    text, html = (part.get_content() for part in sent()[0].iter_parts())
    link = r"https://flows\.example\.com/form-waiting/1/\w{16}\?signature=\w{64}&(?:amp;)?approved=(\w+)"
    assert re.findall(rf"(.+): {link}", text) == [("Pay & close", "true"), ("Decline", "false")]
    assert re.findall(rf'<a href="{link}">(.*?)</a>', html) == [("true", "Pay &amp; close"), ("false", "Decline")]
    assert "Pay &lt;5&gt; at " in html


def test_a_form_that_cannot_be_shown_is_found_before_any_mail_is_sent():
    broken = {**MAIL, "responseType": "customForm", "defineForm": "json", "jsonOutput": "[{"}
    assert "not valid JSON" in str(problems(node("Ask", "emailSend", broken, version=2.1)))
