import asyncio
from contextvars import ContextVar
from urllib.parse import parse_qsl

import jwt
import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from engine.http import AddressGuard, HttpClient
from engine.model.credentials import Credential
from tests.support.servers import always, self_signed, serving


class Provider:
    """Hands out numbered tokens, and accepts those from `oldest_valid` on."""

    def __init__(self, **token_fields):
        self.token_fields = token_fields
        self.issued = 0
        self.oldest_valid = 1

    async def __call__(self, request):
        if request.path == "/token":
            self.issued += 1
            return {"access_token": str(self.issued), **self.token_fields}
        valid = int(request.headers["authorization"].removeprefix("Bearer ")) >= self.oldest_valid
        return web.Response(status=200 if valid else 401)


def call(client, server, **data):
    credential = {"accessTokenUrl": f"{server.url}/token", "clientId": "id", "clientSecret": "hush", **data}
    return client.oauth2.send(
        {"method": "GET", "url": f"{server.url}/api"}, Credential("1", "C", "oAuth2Api", credential)
    )


async def test_concurrent_calls_share_one_token_and_one_refresh(client):
    provider = Provider()
    async with serving(provider) as server:
        for expected in (1, 2):
            provider.oldest_valid = expected
            answers = await asyncio.gather(*(call(client, server) for _ in range(10)))
            assert ({answer["status"] for answer in answers}, provider.issued) == ({200}, expected)


async def test_a_second_refusal_is_the_answer(client):
    provider = Provider()
    provider.oldest_valid = 99
    async with serving(provider) as server:
        assert (await call(client, server))["status"] == 401
    assert server.targets == ["/token", "/api"] * 2


async def test_an_expired_token_is_not_used(client):
    async with serving(Provider(expires_in=0)) as server:
        for _ in range(2):
            await call(client, server)
    assert server.targets == ["/token", "/api"] * 2


async def test_the_client_is_named_in_the_header_or_in_the_body(client):
    async with serving(Provider()) as server:
        await call(client, server, scope="read write")
        more = {"sendAdditionalBodyProperties": True, "additionalBodyProperties": '{"audience":"api"}'}
        await call(client, server, authentication="body", **more)
    in_header, in_body = server.received[0], server.received[2]
    assert in_header.headers["authorization"] == "Basic aWQ6aHVzaA=="
    assert in_header.body == b"grant_type=client_credentials&scope=read%20write"
    assert "authorization" not in in_body.headers
    assert dict(parse_qsl(in_body.body.decode())) == {
        "grant_type": "client_credentials",
        "audience": "api",
        "client_id": "id",
        "client_secret": "hush",
    }


async def test_a_refused_client_gets_the_error_code_and_no_more(client):
    refusal = always(status=400, text='{"error":"invalid_client","error_description":"hush is wrong"}')
    async with serving(refusal) as server:
        results = await asyncio.gather(call(client, server), call(client, server))
    refused = 'the credential "C" was refused: the token URL answered 400 (invalid_client)'
    assert [each["error"].partition(";")[0] for each in results] == [refused] * 2
    assert server.targets == ["/token"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
async def test_a_token_is_read_like_any_other_answer(client, encoding):
    async def provider(request):
        if request.path == "/token":
            return web.Response(body='{"access_token": "t", "owner": "Müller"}'.encode(encoding))
        return web.Response(text=request.headers["authorization"])

    async with serving(provider) as server:
        assert (await call(client, server))["body"] == "Bearer t"


async def test_a_client_can_prove_itself_with_a_certificate(client, tmp_path):
    self_signed(file := tmp_path / "client.pem", rsa.generate_private_key(65537, 2048))
    key, line, rest = file.read_text().partition("-----BEGIN CERTIFICATE")
    data = {"clientCredentialType": "certificate", "privateKey": key.replace("\n", " "), "certificate": line + rest}
    async with serving(Provider()) as server:
        await call(client, server, **data)
        assert "as PEM" in (await call(client, server, **data | {"privateKey": "none"}))["error"]
    form, certificate = (
        dict(parse_qsl(server.received[0].body.decode())),
        x509.load_pem_x509_certificate(file.read_bytes()),
    )
    claims = jwt.decode(form["client_assertion"], certificate.public_key(), ["RS256"], audience=f"{server.url}/token")
    assert (claims["sub"], "client_secret" in form) == ("id", False)


async def test_a_token_may_come_as_a_form(client):
    async def provider(request):
        return web.Response(
            text="access_token=t&scope=" if request.path == "/token" else request.headers["authorization"]
        )

    async with serving(provider) as server:
        assert (await call(client, server))["body"] == "Bearer t"


@pytest.mark.parametrize(
    ("kind", "header", "value"),
    [("slackOAuth2Api", "authorization", "Bearer user"), ("shopifyOAuth2Api", "x-shopify-access-token", "bot")],
)
async def test_a_token_is_sent_as_its_service_expects(client, kind, header, value):
    token = {"access_token": "bot", "authed_user": {"access_token": "user"}}
    credential = Credential("1", "C", kind, {"grantType": "authorizationCode", "oauthTokenData": token})
    async with serving() as server:
        await client.oauth2.send({"method": "GET", "url": server.url}, credential)
    assert server.received[0].headers[header] == value


async def test_a_task_that_is_not_this_instances_asks_for_no_token():
    async def confirm_ownership():
        if current_task_is_gone.get():
            raise asyncio.CancelledError

    current_task_is_gone = ContextVar("current_task_is_gone", default=False)
    current_task_is_gone.set(True)
    async with serving(Provider()) as server, HttpClient(AddressGuard(confirm_ownership=confirm_ownership)) as client:
        with pytest.raises(asyncio.CancelledError):
            await call(client, server)
    assert server.targets == []
