import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from aiohttp import web

from engine.http import Secrets
from engine.http.encoding import basic_authorization
from engine.http.messages import content_of, text_of_answer
from engine.http.redaction import redacted
from engine.model.credentials import Credential
from tests.support.raw_servers import answering
from tests.support.servers import serving

SECRET = 'hush/pä ss+"0123\\<x>'
BASIC = Secrets(basic_authorization("ada", SECRET))


def shown(body, secrets=BASIC, content_type="text/plain", status=401):
    answer = {"status": status, "reason": "", "headers": {"content-type": content_type}, **content_of(body)}
    return text_of_answer(redacted(answer, [secrets]))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.upper,
        quote,
        quote_plus,
        lambda text: quote(quote(text, safe=""), safe="").lower(),
        lambda text: quote(text, encoding="latin-1"),
        lambda text: json.dumps(text)[1:-1].replace("/", "\\/").replace("<", "\\u003c"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        lambda text: html.escape(text).replace("ä", "&auml;").replace("/", "&#x2F;"),
        lambda text: repr(text.encode())[2:-1],
        lambda text: text.encode().decode("latin-1"),
        lambda text: text.encode().hex(),
        lambda text: base64.b64encode(text.encode()).decode().rstrip("="),
    ],
)
def test_every_spelling_of_a_basic_password_is_hidden(spell):
    assert shown(f"bad: {spell(SECRET)}.".encode()) == "bad: [redacted]."


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_inside_a_longer_base64_text_is_hidden(before):
    assert "[redacted]" in shown(base64.urlsafe_b64encode(f"{before}{SECRET} is wrong".encode()))


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("latin-1", "iso-8859-1"), ("latin-1", ""), ("utf-16", ""), ("utf-16-be", "utf-16be"), ("cp850", "cp850")],
)
def test_a_body_in_any_charset_is_cleaned_and_stays_readable(encoding, label):
    body = f"Accès refusé à {SECRET}, désolé".encode(encoding)
    assert shown(body, content_type=f"text/plain; charset={label}") == "Accès refusé à [redacted], désolé"


@pytest.mark.parametrize(("encoding", "label"), [("utf-8", "utf-16"), ("utf-16-le", ""), ("latin-1", "utf-8")])
def test_a_body_whose_charset_is_misnamed_is_cleaned(encoding, label):
    answer = {"status": 401, "reason": "", "headers": {"content-type": f"text/plain; charset={label}"}}
    cleaned = redacted(answer | content_of(f"no {SECRET}".encode(encoding)), [BASIC])
    assert "[redacted]" in cleaned["body"]


@pytest.mark.parametrize(
    ("secrets", "part"),
    [
        (Secrets(basic_authorization("sk_test_0123", "")), "sk_test_0123"),
        (Secrets(basic_authorization("ada", "hunter2")), "hunter2"),
        (Secrets({"cookie": "theme=dark; session=hush-0123"}), "hush-0123"),
        (Secrets({"authorization": 'Token token="hush-0123", v=2'}), "hush-0123"),
        (Secrets(body={"auth": {"keys": ["hush-0123"]}}), "hush-0123"),
        (Secrets(query={"pin": 12345678}), "12345678"),
    ],
)
def test_each_part_of_a_credential_is_hidden(secrets, part):
    assert shown(f"bad: {part}.".encode(), secrets) == "bad: [redacted]."


def test_what_is_no_secret_stays():
    secrets = Secrets({"accept": "application/json"}, {"format": "json"}, keys=["pass"])
    text = "the password is not application/json"
    assert shown(text.encode(), secrets) == text
    assert shown(SECRET.encode(), status=200) == SECRET


async def test_the_head_of_an_answer_is_cleaned(client):
    secret = b"hush-0123"
    headers = [b"set-cookie: a=1", b"set-cookie: last=" + secret, b"x-" + secret + b": \xe9 " + secret]
    async with answering(b"401 Bad " + secret, headers) as url:
        answer = await client.send({"method": "GET", "url": url}, Secrets({"x-key": secret.decode()}))
    assert (answer["reason"], answer["headers"]["set-cookie"]) == ("Bad [redacted]", ["a=1", "last=[redacted]"])
    assert answer["headers"]["x-[redacted]"] == "é [redacted]"


async def test_the_url_that_a_redirect_leads_to_is_cleaned(client):
    async def answer(request):
        return web.Response(status=302, headers={"location": "/for/hush-0123?a=1"}) if request.path == "/" else {}

    async with serving(answer) as server:
        result = await client.send({"method": "GET", "url": server.url}, Secrets({"x-key": "hush-0123"}))
    assert (result["status"], result["url"]) == (200, f"{server.url}/for/[redacted]")


def test_an_error_that_names_a_host_made_of_the_secret_is_cleaned():
    result = {"error": "the address of hush-0123.example was not found", "code": "ENOTFOUND", "unsent": False}
    assert "hush" not in redacted(result, [Secrets({"x-key": "HUSH-0123"})])["error"]


async def test_oauth2_hides_the_clients_secret_and_the_token_before(client):
    tokens = iter(["hush-first", "hush-second"])

    async def answer(request):
        if request.path == "/token":
            return {"access_token": next(tokens)}
        return web.Response(status=401, text="hush-first hush-second hush-client")

    async with serving(answer) as server:
        credential = {"accessTokenUrl": f"{server.url}/token", "clientId": "id", "clientSecret": "hush-client"}
        result = await client.oauth2.send(
            {"method": "GET", "url": server.url}, Credential("1", "C", "oAuth2Api", credential)
        )
    assert result["body"] == "[redacted] [redacted] [redacted]"
