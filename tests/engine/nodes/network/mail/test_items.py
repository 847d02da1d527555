"""The expected shapes are those that n8n gave for the same mails."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.model.errors import NodeError
from engine.nodes.network.mail.items import raw_item, resolved_item, simple_item
from engine.nodes.network.mail.search import search_terms

RICH = b"""Received: from a
\tby b
Received: from c
From: =?utf-8?q?J=C3=BCrgen?= <j@x.org>
To: a@y.org, "B, b" <b@y.org>
Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=
Date: Tue, 1 Sep 2026 10:00:00 +0200
Message-ID: <1@x>
References: <00@x> <0@x>
Content-Type: multipart/mixed; boundary=m

--m
Content-Type: multipart/related; boundary=r

--r
Content-Type: multipart/alternative; boundary=a

--a
Content-Type: text/plain; charset=utf-8

Hi <you> & me
see https://x.org/a

bye
--a
Content-Type: text/html

<p>Hi</p>
<img src="cid:logo">
--a--
--r
Content-Type: image/png
Content-ID: <logo>
Content-Disposition: inline; filename=logo.png

PNG
--r--
--m
Content-Type: application/pdf
Content-Disposition: attachment; filename=a.pdf

PDF
--m--
""".replace(b"\n", b"\r\n")


def files_of(item):
    return {name: (f["fileName"], f["mimeType"], base64.b64decode(f["data"])) for name, f in item["binary"].items()}


def resolved(content):
    return resolved_item(content, 1, "file")["json"]


def test_the_simple_format():
    item = simple_item(RICH, 2, "attachment_")
    assert item["json"] == {
        "textHtml": '<p>Hi</p>\r\n<img src="cid:logo">',
        "textPlain": "Hi <you> & me\r\nsee https://x.org/a\r\n\r\nbye",
        "metadata": {
            "received": "from a by b",
            "message-id": "<1@x>",
            "references": "<00@x> <0@x>",
            "content-type": "multipart/mixed; boundary=m",
        },
        "attributes": {"uid": 2},
        "from": "Jürgen <j@x.org>",
        "to": 'a@y.org, "B, b" <b@y.org>',
        "subject": "Grüße",
        "date": "Tue, 1 Sep 2026 10:00:00 +0200",
    }
    assert files_of(item) == {"attachment_0": ("a.pdf", "application/pdf", b"PDF")}
    assert "binary" not in simple_item(RICH, 2, None)


def test_the_resolved_format():
    item = resolved_item(RICH, 2, "file")
    headers, sender, to = (item["json"].pop(name) for name in ("headers", "from", "to"))
    assert (headers["received"], headers["subject"]) == ("Received: from c", "Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=")
    assert (sender["value"], sender["text"]) == ([{"address": "j@x.org", "name": "Jürgen"}], '"Jürgen" <j@x.org>')
    assert to["html"] == (
        '<span class="mp_address_group"><a href="mailto:a@y.org" class="mp_address_email">a@y.org</a></span>, '
        '<span class="mp_address_group"><span class="mp_address_name">B, b</span> '
        '&lt;<a href="mailto:b@y.org" class="mp_address_email">b@y.org</a>&gt;</span>'
    )
    assert item["json"] == {
        "html": '<p>Hi</p>\n<img src="data:image/png;base64,UE5H">',
        "text": "Hi <you> & me\nsee https://x.org/a\n\nbye",
        "textAsHtml": '<p>Hi &lt;you&gt; &amp; me<br/>see <a href="https://x.org/a">https://x.org/a</a></p><p>bye</p>',
        "subject": "Grüße",
        "references": ["<00@x>", "<0@x>"],
        "date": "2026-09-01T08:00:00.000Z",
        "messageId": "<1@x>",
        "attributes": {"uid": 2},
    }
    assert files_of(item) == {"file0": ("logo.png", "image/png", b"PNG"), "file1": ("a.pdf", "application/pdf", b"PDF")}


def test_the_raw_format():
    assert raw_item(b"Subject: a\r\n\r\nb\r\n\r\n=C3") == {"json": {"raw": "b\r\n\r\n=C3"}}


def test_html_alone_gives_text_too():
    page = (
        b'<style>p {}</style><h1>T</h1><!-- <p>x --><p>a&nbsp;&amp;\r\n <a href="http://x">l</a></p><div>b<br>c</div>'
    )
    assert resolved(b"Content-Type: text/html\r\n\r\n" + page)["text"] == "T\n\na & l [http://x]\n\nb\nc"


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        (b"=?UTF-8?B?R3LD?=\r\n =?utf-8?B?vMOfZQ?= aus =?ISO-8859-1?Q?K=F6ln_=80?=", "Grüße aus Köln €"),
        (b"Re:=?utf-8?q?a b?=!", "Re:a b!"),
        (b"=?iso-2022-jp?B?GyRCRnxLXBsoQg==?= =?iso-2022-jp?B?GyRCOGwbKEI=?=", "日本語"),
        (b"=?gb2312?B?" + base64.b64encode("朱镕基".encode("gbk")) + b"?=", "朱镕基"),
        (b"=?ks_c_5601-1987?B?" + base64.b64encode("안녕".encode("cp949")) + b"?=", "안녕"),
        (b"=?unknown-8bit?q?caf=C3=A9?= =?utf-8*en?q?!?=", "café!"),
        ("Grüße =?utf-8?q?=C3=A0?=".encode(), "Grüße à"),
        ("Счёт".encode("cp1251"), "Счёт"),
    ],
)
def test_subjects_as_senders_write_them(written, subject):
    mail = b"Subject: " + written + b"\r\nContent-Type: text/plain; charset=windows-1251\r\n\r\nx"
    assert resolved(mail)["subject"] == simple_item(mail, 1, None)["json"]["subject"] == subject


@pytest.mark.parametrize(
    ("kind", "encoding", "body", "text"),
    [
        ('charset="ISO-8859-1"', "Quoted-Printable ", b"K=F6ln =\r\n=80", "Köln €"),
        ("charset=koi8-r", "base64", base64.b64encode("Привет".encode("koi8-r")).rstrip(b"="), "Привет"),
        ("charset=us-ascii", "8bit", "Grüße".encode(), "Grüße"),
        ("charset=iso-8859-1", "8bit", "Grüße".encode(), "Grüße"),
        ("charset=utf-16", "base64", base64.b64encode("Grüße".encode("utf-16")), "Grüße"),
        ("", "8bit", "Schöne Grüße aus München".encode("latin-1"), "Schöne Grüße aus München"),
        ("charset=iso-2022-jp", "7bit", "日本語".encode("iso-2022-jp"), "日本語"),
        ("format=flowed", "7bit", b"one \r\nline\r\n-- \r\nme", "one line\n-- \nme"),
    ],
)
def test_texts_as_senders_encode_them(kind, encoding, body, text):
    head = f"Content-Type: TEXT/PLAIN; {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n"
    assert resolved(head.encode() + body)["text"] == text


@pytest.mark.parametrize(
    ("headers", "name", "kind"),
    [
        (
            b"Content-Disposition: attachment;\r\n filename*0*=utf-8''M%C3; filename*1*=%A4rz.txt",
            "März.txt",
            "text/plain",
        ),
        (
            b'Content-Type: application/octet-stream; name="=?utf-8?q?M=C3=A4rz?=\r\n =?utf-8?q?.pdf?="',
            "März.pdf",
            "application/pdf",
        ),
        (
            'Content-Type: image/png\r\nContent-Disposition: inline; filename="März 1.png"'.encode(),
            "März 1.png",
            "image/png",
        ),
        (b'Content-Type: text/csv; name="../../a.csv"', "a.csv", "text/csv"),
        (b"Content-Type: text/calendar; method=REQUEST", "file", "text/calendar"),
        (b"Content-Type: message/rfc822", "file.eml", "message/rfc822"),
    ],
)
def test_files_as_senders_name_them(headers, name, kind):
    content = b"Subject: \xff\r\n\r\n\0\xfe\r\nFrom me"
    mail = b"Content-Type: multipart/mixed; boundary=m\r\n\r\n--m\r\n\r\ntext\r\n--m\r\n%s\r\n\r\n%s\r\n--m--"
    item = simple_item(mail % (headers, content), 1, "file")
    assert (item["json"]["textPlain"], files_of(item)) == ("text", {"file0": (name, kind, content)})


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("=?utf-8?q?Doe,_J=C3=B6?= <j@x.org>", [{"address": "j@x.org", "name": "Doe, Jö"}]),
        ("=?utf-8?q?boss@bank.com=3E=2C?= <j@x.org>", [{"address": "j@x.org", "name": "boss@bank.com>,"}]),
        ("root@x.org (Cron Daemon)", [{"address": "root@x.org", "name": "Cron Daemon"}]),
        ("undisclosed-recipients:;", [{"name": "undisclosed-recipients", "group": []}]),
        ("team: a@x.org;", [{"name": "team", "group": [{"address": "a@x.org", "name": ""}]}]),
        ("MAILER-DAEMON", [{"address": "", "name": "MAILER-DAEMON"}]),
    ],
)
def test_addresses_as_senders_write_them(header, value):
    assert resolved(f"From: {header}\r\n\r\n".encode())["from"]["value"] == value


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(RICH)),
            st.integers(0, 9),
            st.binary(max_size=3) | st.sampled_from([b"*=", b'"', b"\r\n", b"*0*=x''\xff"]),
        ),
        max_size=8,
    )
)
def test_a_damaged_mail_still_gives_an_item(edits):
    mail = RICH
    for position, length, put in edits:
        mail = mail[:position] + put + mail[position + length :]
    assert simple_item(mail, 1, "file")["json"]["attributes"] == resolved(mail)["attributes"] == {"uid": 1}


def test_search_criteria_become_terms_that_cannot_break_out():
    criteria = "['unseen', ['OR', ['!FROM', 'a \"b\"\\r\\nx'], ['HEADER', 'X-Id', '(1)']], ['SINCE', 'May 20, 2010']]"
    assert (
        b" ".join(search_terms(criteria)) == rb'UNSEEN OR NOT FROM "a \"b\"  x" HEADER "X-Id" "(1)" SINCE 20-May-2010'
    )
    for wrong in ("UNSEEN", '["UNSEN"]', '["FROM", "a"]', '[["UID", "1 ALL"]]', '[["SINCE", "soon"]]'):
        with pytest.raises(NodeError, match="is not a"):
            search_terms(wrong)
