import asyncio
import base64
import uuid
from types import SimpleNamespace

import pytest

from app.platform.settings import Settings
from app.services.credentials import tokens
from app.services.credentials.editing import CredentialChanges, CredentialEditor, NewCredential
from app.services.credentials.keyring import Keyring
from app.services.credentials.store import CredentialStore
from app.services.queries.status import status
from engine.http import HttpClient
from engine.model.credentials import Reference
from scheduler.database import Database
from tests.support.oauth2 import SIGNED_IN, Provider, client_of
from tests.support.servers import serving

KEYRING = Keyring(Settings(encryption_key=base64.b64encode(b"k" * 32).decode()))


@pytest.fixture
async def site(world, migrated_url):
    """Two instances, which share a pool of one connection, and a credential that somebody has signed in to."""
    provider, editor = Provider(), CredentialEditor((await world.peer()).log, KEYRING)
    async with serving(provider) as server, Database(migrated_url, 1) as database, HttpClient() as a, HttpClient() as b:

        async def find():
            return await CredentialStore(database, KEYRING).find(Reference("oAuth2Api", "c", ""), ["oAuth2Api"])

        async def call(http=a, credential=None):
            return await http.oauth2.send({"method": "GET", "url": f"{server.url}/api"}, credential or await find())

        async def change(**data):
            await editor.update("c", CredentialChanges.read({"data": data, "isPartialData": True}))

        async def trouble():
            return [each["message"] for each in (await status(database))["credentials"]]

        data = client_of(server.url, oauthTokenData=SIGNED_IN)
        await editor.create(NewCredential.read({"name": "Mail", "type": "oAuth2Api", "data": data}), credential_id="c")
        yield SimpleNamespace(
            provider=provider, server=server, a=a, b=b, find=find, call=call, change=change, trouble=trouble
        )


@pytest.mark.parametrize("grant", ["authorizationCode", "clientCredentials"])
async def test_instances_share_one_refresh(site, grant):
    await site.change(grantType=grant)
    for round_ in (1, 2):
        site.provider.expire()
        answers = await asyncio.gather(*(site.call(http) for http in (site.a, site.b) * 5))
        assert ({each["status"] for each in answers}, site.server.targets.count("/token")) == ({200}, round_)


async def test_a_node_goes_on_with_the_token_that_it_got(site):
    credential = await site.find()
    site.provider.expire()
    for _ in range(2):
        await site.call(credential=credential)
    assert site.server.targets == ["/api", "/token", "/api", "/api"]


async def test_a_token_that_is_known_to_have_expired_is_not_sent(site):
    site.provider.token_fields = {"expires_in": 0}
    site.provider.expire()
    await site.call()
    assert (await site.call(site.b))["status"] == 200
    assert site.server.targets == ["/api", "/token", "/api", "/token", "/api"]


async def test_a_rotated_token_is_stored_before_it_is_used(site):
    async def send(token):
        stored.append((token, (await site.find()).data["oauthTokenData"]["refresh_token"]))
        return {"status": 401}

    stored = []
    await site.a.oauth2.send_with_token(await site.find(), send)
    assert stored == [("access-0", "refresh-0"), ("access-1", "refresh-1")]


async def test_a_slow_refresh_holds_no_connection_and_outlasts_its_caller_and_an_edit(site):
    site.provider.expire()
    site.provider.answering.clear()
    caller = asyncio.create_task(site.call())
    await site.server.has_received(2)
    caller.cancel()
    await site.change(allowedDomains="example.com")
    assert (await site.find()).data["oauthTokenData"] == SIGNED_IN

    site.provider.answering.set()
    await site.a.oauth2.finish_renewals()
    stored = (await site.find()).data
    assert (stored["oauthTokenData"]["refresh_token"], stored["allowedDomains"]) == ("refresh-1", "example.com")


async def test_a_refresh_does_not_overwrite_a_newer_sign_in(site):
    site.provider.expire()
    site.provider.answering.clear()
    caller = asyncio.create_task(site.call())
    await site.server.has_received(2)
    await site.change(oauthTokenData={"access_token": "newer"})
    site.provider.answering.set()
    await caller
    assert (await site.find()).data["oauthTokenData"] == {"access_token": "newer"}


async def test_the_turn_of_an_instance_that_died_is_taken_over(site, world, monkeypatch):
    monkeypatch.setattr(tokens, "_GRACE_SECONDS", 0)
    await world.sql.execute("update onceward.credentials set renewer = $1, renewer_seen_at = now()", uuid.uuid4())
    await world.advance(tokens.SILENT_AFTER.total_seconds())
    site.provider.expire()
    assert (await site.call())["status"] == 200


async def test_a_revoked_token_fails_calls_and_shows_in_the_status_until_it_is_replaced(site):
    site.provider.revoke()
    message = (
        'credential "Mail" was revoked or has expired: the token URL answered 400 (invalid_grant); '
        "run `onceward credentials sign-in c`, or sign in from the console"
    )
    assert await site.call() == {"error": f"the {message}", "code": "ERR_OAUTH2", "unsent": True}
    assert await site.trouble() == [f"The {message}."]
    await site.change(oauthTokenData={"access_token": "newer"})
    assert await site.trouble() == []


async def test_a_token_that_cannot_be_refreshed_shows_until_it_is_accepted_again(site):
    await site.change(oauthTokenData={"access_token": "lasting"})
    assert "has no refresh token" in (await site.call())["error"]
    assert len(await site.trouble()) == 1
    site.provider.access = "lasting"
    assert ((await site.call())["status"], await site.trouble()) == (200, [])


async def test_a_token_url_that_is_down_is_no_revocation(site):
    site.provider.expire()
    await site.change(accessTokenUrl="nowhere", oauthTokenData=SIGNED_IN)
    assert "got no OAuth2 token" in (await site.call())["error"]
    assert await site.trouble() == []


async def test_a_sign_in_is_kept_only_for_the_same_client(site):
    await site.change(clientSecret="rotated")
    found = await site.find()
    assert found.data["oauthTokenData"] == SIGNED_IN
    await site.change(clientId="another")
    assert "needs a sign-in" in (await site.call())["error"]
    site.provider.expire()
    assert "was changed" in (await site.call(credential=found))["error"]
