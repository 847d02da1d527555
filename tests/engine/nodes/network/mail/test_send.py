import base64
import dataclasses
from ipaddress import ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.http import AddressGuard, HttpClient
from engine.model.credentials import Credential, FixedCredentials
from engine.nodes.network.mail.composing import compose
from engine.nodes.network.mail.items import resolved_item
from tests.support.engine import MemoryJournal, created, finish, outputs_of
from tests.support.nodes import V, error_of, items, json_of, problems
from tests.support.servers import self_signed
from tests.support.smtp import PASSWORD, USER, postbox_serving
from tests.support.workflows import chain, webhook


@pytest.fixture
async def postbox():
    async with postbox_serving() as postbox:
        yield postbox


def using(runtime, postbox, **data):
    data = {"host": "127.0.0.1", "port": postbox.port, "secure": False, "user": USER, "password": PASSWORD, **data}
    return dataclasses.replace(runtime, credentials=FixedCredentials([Credential("1", "Mail", "smtp", data)]))


def send(version=2.1, flags=None, **parameters):
    return {
        "name": "Send",
        "type": "n8n-nodes-base.emailSend",
        "typeVersion": version,
        "parameters": {"fromEmail": "Billing <billing@example.com>", "toEmail": "ann@example.org", **parameters},
        "credentials": {"smtp": {"id": "1"}},
        **(flags or {}),
    }


def with_files(**files):
    binary = {
        name: {"data": base64.b64encode(name.encode()).decode(), "mimeType": kind, "fileName": file_name}
        for name, (file_name, kind) in files.items()
    }
    return [{"json": {}, "binary": binary}]


async def test_it_sends_what_it_is_given_and_nothing_more(runtime, postbox):
    options = {"ccEmail": "nobody@example.org", "bccEmail": "boss@example.org", "replyTo": "help@example.com"}
    subject = send(subject="Grüße", emailFormat="both", text=V, html="<b>5 €</b>", options=options)
    (report,) = await json_of(using(runtime, postbox), subject, items("5 €\n.\nFrom us"))
    (mail,), (envelope,) = postbox.mails, postbox.envelopes
    assert [mail[name] for name in ("From", "To", "Cc", "Bcc", "Reply-To", "Subject", "Date")] == [
        *("Billing <billing@example.com>", "ann@example.org", "nobody@example.org", None, "help@example.com"),
        *("Grüße", "Thu, 01 Jan 2026 12:00:00 +0000"),
    ]
    assert [part.get_content() for part in mail.iter_parts()] == ["5 €\r\n.\r\nFrom us", "<b>5 €</b>"]
    assert (envelope.rcpt_tos, envelope.is_signed_in) == (["ann@example.org", "boss@example.org"], True)
    assert {name: report[name] for name in report.keys() - {"ehlo", "envelopeTime", "messageTime"}} == {
        "accepted": envelope.rcpt_tos,
        "rejected": ["nobody@example.org"],
        "messageSize": len(envelope.content),
        "response": "250 queued",
        "envelope": {"from": "billing@example.com", "to": ["ann@example.org", *list(options.values())[:2]]},
        "messageId": mail["Message-ID"],
    }


@pytest.mark.parametrize(("version", "kinds"), [(1, ["plain", "html"]), (2, ["plain"]), (2.1, ["html"])])
async def test_each_version_has_its_default_format(runtime, postbox, version, kinds):
    await json_of(using(runtime, postbox), send(version, text="a", html="b"), items(1))
    assert [part.get_content_subtype() for part in postbox.mails[0].walk() if not part.is_multipart()] == kinds


async def test_files_are_attached_or_shown_in_the_html(runtime, postbox):
    given = with_files(
        logo=("l.png", "image/png"), bill=("März.pdf", "application/pdf"), old=("a.eml", "message/rfc822")
    )
    subject = send(html='<img src="cid:logo">', options={"attachments": "logo, bill", "fileAttachments": "old"})
    await json_of(using(runtime, postbox), subject, given)
    files = [part for part in postbox.mails[0].walk() if part.get_filename()]
    assert [(each.get_filename(), each.get_content_disposition(), each.get_content()) for each in files] == [
        ("l.png", "inline", b"logo"),
        ("März.pdf", "attachment", b"bill"),
        ("a.eml", "attachment", b"old"),
    ]
    assert files[0]["Content-ID"] == "<logo>"
    assert 'no file named "bil"' in await error_of(using(runtime, postbox), send(1, attachments="bil"), given)


@pytest.mark.parametrize(
    ("typed", "recipients"),
    [
        (" a@x.org; b@x.org,\n", ["a@x.org", "b@x.org"]),
        ("a@x.org\r\nb@x.org c@x.org", ["a@x.org", "b@x.org", "c@x.org"]),
        ('Doe, Jane <j@x.org>, "b@evil.org, X" <b@x.org>', ["j@x.org", "b@x.org"]),
        (["a@x.org", "o'neil+1@x.org"], ["a@x.org", "o'neil+1@x.org"]),
        ("Jörg <jörg@straße.de>", ["jörg@xn--strae-oqa.de"]),
    ],
)
async def test_recipients_are_read_as_people_type_them(runtime, postbox, typed, recipients):
    await json_of(using(runtime, postbox), send(toEmail=V), items(typed))
    assert postbox.envelopes[0].rcpt_tos == recipients


@pytest.mark.parametrize(
    "typed", ["ann", "a@x.org\r\nBcc: e@evil.org", "<a@x.org\r\nRCPT TO:e@evil.org>", "a@x.org, b", "a@", "a\0@x.org"]
)
async def test_what_is_no_address_is_refused_before_anything_is_sent(runtime, postbox, typed):
    assert "is not an email address" in await error_of(using(runtime, postbox), send(toEmail=V), items(typed))
    assert postbox.envelopes == []


_PIECES = [
    "\r\n",
    "\n",
    "\r",
    "\x85",
    " ",
    '"',
    "\\",
    ",",
    ";",
    "Bcc: e@evil.org",
    "=?utf-8?q?=0ABcc:_e?=",
    "é",
    "a" * 90,
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_PIECES), max_size=20).map("".join))
def test_no_text_adds_a_header_or_an_address(text):
    file = {"data": "eA==", "mimeType": text, "fileName": text}
    mail = {"sender": [text, "a@x.org"], "to": [[text, "b@x.org"]], "cc": [], "bcc": [], "reply_to": []}
    mail |= {
        "subject": f"<{text}>",
        "text": "",
        "html": "x",
        "attachments": [{"file": file, "name": "a" + text[:40], "inline": True}],
    }
    content = compose(mail, "key", 0)
    lines = content.split(b"\r\n")
    assert not any(line.startswith(b"Bcc") or b"\n" in line or b"\r" in line or len(line) > 998 for line in lines)
    read = resolved_item(content, 1, "file")
    assert list(read["json"]["headers"]) == [
        "from",
        "to",
        "subject",
        "message-id",
        "date",
        "content-type",
        "mime-version",
    ]
    assert [each["address"] for each in read["json"]["to"]["value"]] == ["b@x.org"]
    assert read["json"]["subject"].split() == f"<{text}>".split()
    assert read["binary"]["file0"]["data"] == "eA=="


def test_check_names_what_is_wrong():
    assert '"fromEmail" cannot be used: "me" is not an email address' in str(problems(send(fromEmail="me"))[0])
    assert problems(send(options={"appendAttribution": True})) == []


@pytest.mark.parametrize("mode", ["tls", "starttls"])
async def test_tls_checks_the_certificate_unless_told_not_to(runtime, tmp_path, mode):
    async with postbox_serving(**{mode: self_signed(tmp_path / "localhost.pem")}) as postbox:
        runtime = using(runtime, postbox, secure=mode == "tls")
        assert "CERTIFICATE_VERIFY_FAILED" in await error_of(runtime, send(), items(1))
        await json_of(runtime, send(options={"allowUnauthorizedCerts": True}), items(1))
        assert [(each.is_encrypted, each.is_signed_in) for each in postbox.envelopes] == [(True, True)]


async def test_failures_name_their_cause_and_never_the_password(runtime, postbox):
    refused = await error_of(using(runtime, postbox, password="not the password"), send(), items(1))
    assert refused == "cannot sign in to the mail server: 535 not [redacted]"
    assert "550 no such user" in await error_of(using(runtime, postbox), send(toEmail="nobody@x.org"), items(1))
    async with HttpClient(guard=AddressGuard(deny=[ip_network("127.0.0.0/8")])) as http:
        guarded = dataclasses.replace(using(runtime, postbox), http=http)
        assert "calls to 127.0.0.1 are not allowed" in await error_of(guarded, send(), items(1))
    assert postbox.envelopes == []


async def test_a_crash_after_any_event_repeats_only_the_mail_in_flight_and_to_the_byte(runtime, postbox):
    runtime = using(runtime, postbox)
    document = chain(webhook(), send(html="={{ $json.v }} at {{ $now }}"), onceward={"idempotencyKeys": False})
    whole = MemoryJournal([created(document, [{"v": "a"}, {"v": "b"}])])
    ids = [each["messageId"] for each in outputs_of(await finish(runtime, document, whole))[0]]
    first = [each.content for each in postbox.envelopes]
    assert len(set(ids)) == 2
    assert "sesame" not in str([row.data for row in whole.log()])
    for length in range(1, len(whole.history)):
        history = whole.history[:length]
        started, finished = (sum(name == each.TYPE for each in history) for name in ("call.started", "call.finished"))
        postbox.envelopes.clear()
        runtime.clock.moment += 60
        await finish(runtime, document, MemoryJournal(history))
        assert [each["Message-ID"] for each in postbox.mails] == ids[finished:]
        assert [each.content for each in postbox.envelopes][: started - finished] == first[finished:started]


async def test_a_retry_repeats_only_the_unconfirmed_mail_and_under_its_id(runtime, postbox):
    postbox.answers = ["250 queued", None]
    await json_of(using(runtime, postbox), send(subject=V, flags={"retryOnFail": True}), items("a", "b"))
    assert [each["Subject"] for each in postbox.mails] == ["a", "b", "b"]
    assert postbox.mails[1]["Message-ID"] == postbox.mails[2]["Message-ID"]

    postbox.answers = [None]
    strict = send(options={"failOnUnknownOutcome": True}, flags={"retryOnFail": True})
    assert "may or may not have taken effect" in await error_of(using(runtime, postbox), strict, items(1))
    assert len(postbox.envelopes) == 4
