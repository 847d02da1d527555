"""An OAuth2 provider with one API, which rotates refresh tokens and takes each code and each of them only once."""

import asyncio
import base64
import hashlib
from contextlib import contextmanager
from urllib.parse import parse_qsl

from aiohttp import web
from yarl import URL

from tests.support.servers import serving
from tests.support.workflows import chain, node, webhook

SIGNED_IN = {"access_token": "access-0", "refresh_token": "refresh-0"}


class Provider:
    def __init__(self, **token_fields):
        self.token_fields = token_fields
        self.issued = 0
        self.access, self.refresh = SIGNED_IN.values()
        self.answering = asyncio.Event()
        self.answering.set()
        self._codes = {}

    def expire(self):
        self.access = None

    def revoke(self):
        self.access = self.refresh = None

    async def __call__(self, request):
        if request.path.endswith("/authorize"):
            self._codes[code := f"code-{request.query['state'][:8]}"] = request.query
            answer = {"code": code, "state": request.query["state"]}
            return web.Response(status=302, headers={"location": str(URL(request.query["redirect_uri"]) % answer)})
        if request.path.endswith("/token"):
            answer = self._token(dict(parse_qsl(await request.text())))
            await self.answering.wait()
            return answer
        return {"with": self.issued} if request.headers["authorization"] == f"Bearer {self.access}" else _no(401)

    def _token(self, form):
        if form["grant_type"] == "refresh_token" and form["refresh_token"] != self.refresh:
            return _no(400, error="invalid_grant")
        if form["grant_type"] == "authorization_code" and not self._takes_code(form):
            return _no(400, error="invalid_grant")
        self.issued += 1
        self.access, self.refresh = f"access-{self.issued}", f"refresh-{self.issued}"
        return {"access_token": self.access, "refresh_token": self.refresh, **self.token_fields}

    def _takes_code(self, form):
        asked = self._codes.pop(form["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        return (asked.get("code_challenge"), asked.get("redirect_uri")) == (challenge.decode(), form["redirect_uri"])


@contextmanager
def provider_beside(cluster):
    """For a test that has no event loop of its own."""
    running = serving(provider := Provider())
    provider.server = cluster.wait(running.__aenter__())
    try:
        yield provider
    finally:
        cluster.wait(running.__aexit__(None, None, None))


def publish_user(server, provider, name, **data):
    """Gives the id of a new credential, with which the webhook `name` calls the provider's API."""
    credential = {"name": name, "type": "oAuth2Api", "data": client_of(provider.server.url, **data)}
    credential_id = server.api("POST", "/credentials", credential).json["id"]
    parameters = {"authentication": "genericCredentialType", "genericAuthType": "oAuth2Api"}
    named = {"oAuth2Api": {"id": credential_id}}
    call = node("Call", "httpRequest", {"url": f"{provider.server.url}/api", **parameters}, credentials=named)
    server.publish(chain(webhook(name), call))
    return credential_id


def client_of(url, **data):
    return {
        "authUrl": f"{url}/authorize",
        "accessTokenUrl": f"{url}/token",
        "clientId": "id",
        "clientSecret": "hush-secret",
        **data,
    }


def _no(status, **fields):
    return web.json_response(fields, status=status)
