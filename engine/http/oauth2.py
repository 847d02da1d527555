"""OAuth2's client credentials grant. Tokens live in this process's memory and nowhere else."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import cast

from engine.http.encoding import FORM_TYPE, JSON_TYPE, basic_authorization, text_of, urlencoded
from engine.http.messages import NoAnswer, Request, Result, Secrets, text_of_answer
from engine.model.values import Json, dump_json, parse_json

_MAX_TOKENS = 1000
_TOKEN_TIMEOUT_SECONDS = 30
_DEFAULT_LIFETIME_SECONDS = 3600
_LIFETIME_USED = 0.9
_ERROR_CODE = re.compile(r"(?:invalid|unauthorized|unsupported|access)_[a-z_]{1,20}")


class _NoToken(Exception):
    pass


@dataclass(repr=False)
class _CachedToken:
    token: str = ""
    usable_until: float = 0
    failure: str = ""
    fetches: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class OAuth2:
    def __init__(self, send: Callable[[Request, Secrets | None], Awaitable[Result]]) -> None:
        self._send = send
        self._tokens: dict[bytes, _CachedToken] = {}

    async def send(self, request: Request, client: Mapping[str, Json]) -> Result:
        """`client` is the credential's data. If the server turns the token down, a new one gets one more try."""
        try:
            token = await self._token(client, rejected=None)
            result = await self._send(request, _bearer(token, client))
            if result.get("status") != (client.get("tokenExpiredStatusCode") or 401):
                return result
            return await self._send(request, _bearer(await self._token(client, rejected=token), client, token))
        except _NoToken as error:
            return NoAnswer(error=f"no OAuth2 token: {error}", code="ERR_OAUTH2", unsent=True)

    async def _token(self, client: Mapping[str, Json], rejected: str | None) -> str:
        """Calls that need a token at the same time share one request for it, and its failure too."""
        cached = self._cached(client)
        fetches = cached.fetches
        async with cached.lock:
            if cached.fetches == fetches and (cached.token == rejected or time.monotonic() >= cached.usable_until):
                try:
                    cached.token, lifetime = _read_token(await self._send(*_token_request(client)))
                    cached.failure, cached.usable_until = "", time.monotonic() + lifetime * _LIFETIME_USED
                except _NoToken as error:
                    cached.failure, cached.usable_until = str(error), 0
                cached.fetches += 1
            if cached.failure:
                raise _NoToken(cached.failure)
            return cached.token

    def _cached(self, client: Mapping[str, Json]) -> _CachedToken:
        """Keyed by content, so a changed credential gets a new token. The least recently used one is evicted."""
        key = hashlib.sha256(dump_json(dict(client)).encode()).digest()
        cached = self._tokens[key] = self._tokens.pop(key, _CachedToken())
        if len(self._tokens) > _MAX_TOKENS:
            del self._tokens[next(iter(self._tokens))]
        return cached


def _bearer(token: str, client: Mapping[str, Json], *earlier_tokens: str) -> Secrets:
    """The server that refuses a token has often issued it too, and so knows the client's secret."""
    keys = [token, *earlier_tokens, text_of(client.get("clientSecret"))]
    return Secrets({"authorization": f"Bearer {token}"}, keys=keys)


def _token_request(client: Mapping[str, Json]) -> tuple[Request, Secrets]:
    request: Request = {
        "method": "POST",
        "url": text_of(client.get("accessTokenUrl")),
        "headers": {"content-type": FORM_TYPE, "accept": JSON_TYPE},
        "body": urlencoded({"grant_type": "client_credentials"}),
        "timeout": _TOKEN_TIMEOUT_SECONDS,
        "verify_tls": not client.get("ignoreSSLIssues"),
    }
    fields = {"scope": client["scope"]} if client.get("scope") else {}
    if client.get("sendAdditionalBodyProperties"):
        try:
            fields |= parse_json(text_of(client.get("additionalBodyProperties")) or "{}")
        except (TypeError, ValueError):
            raise _NoToken('"additionalBodyProperties" must be a JSON object') from None
    client_id, secret = text_of(client.get("clientId")), text_of(client.get("clientSecret"))
    if client.get("authentication") == "body":
        return request, Secrets(body={**fields, "client_id": client_id, "client_secret": secret})
    return request, Secrets(basic_authorization(client_id, secret), body=fields)


def _read_token(result: Result) -> tuple[str, float]:
    """The token and its lifetime in seconds. Of a refusal, only the standard error code is passed on."""
    if "error" in result:
        raise _NoToken(cast(NoAnswer, result)["error"])
    try:
        fields = {**parse_json(text_of_answer(result))}
    except (TypeError, ValueError):
        fields = {}
    if result["status"] // 100 != 2 or not fields.get("access_token"):
        code = _ERROR_CODE.fullmatch(text_of(fields.get("error")))
        raise _NoToken(f"the token URL answered {result['status']} {f'({code[0]})' if code else 'without a token'}")
    lifetime = re.fullmatch(r"[0-9]{1,10}", text_of(fields.get("expires_in")))
    return text_of(fields["access_token"]), int(lifetime[0]) if lifetime else _DEFAULT_LIFETIME_SECONDS
