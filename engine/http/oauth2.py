"""Calls with an OAuth2 token. The calls that get a token are never journalled, since their answers are secrets."""

import asyncio
import contextvars
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.http.encoding import text_of
from engine.http.messages import NoAnswer, Request, Result, Secrets
from engine.http.token_requests import access_token, client_grant, is_due, read_token, token_request
from engine.model.credentials import TOKEN_FIELD, Credential, NoToken, Token, TokenKeeper, TokenRefused, signs_in
from engine.model.values import Json, dump_json

_MOST_IN_MEMORY = 1000
_FINISH_SECONDS = 10


class _Habits(NamedTuple):
    header: str = "authorization"
    prefix: str = "Bearer "
    token_path: str = ""  # in the answer of the token URL
    expired_status: int | None = None


# By the type of credential, whose description does not tell.
_HABITS = {
    "clickUpOAuth2Api": _Habits(prefix=""),
    "goToWebinarOAuth2Api": _Habits(expired_status=403),
    "microsoftAzureMonitorOAuth2Api": _Habits(expired_status=403),
    "shopifyOAuth2Api": _Habits(header="x-shopify-access-token", prefix=""),
    "slackOAuth2Api": _Habits(token_path="authed_user.access_token"),
}


@dataclass(repr=False)
class _InMemory:
    token: Token
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def replace(self, renew: Callable[[Token], Awaitable[Token]]) -> Token:
        async with self.lock:
            self.token = await renew(self.token)
            return self.token

    async def report(self, problem: str | None) -> None:
        """The node's error says it all."""


class OAuth2:
    def __init__(
        self,
        send: Callable[[Request, Secrets | None], Awaitable[Result]],
        confirm_ownership: Callable[[], Awaitable[None]],
    ) -> None:
        self._send = send
        self._confirm_ownership = confirm_ownership
        self._in_memory: dict[bytes, _InMemory] = {}
        self._renewals: dict[bytes, asyncio.Task[Token]] = {}

    async def send(self, request: Request, credential: Credential) -> Result:
        """With a bearer token. The server that refuses one has often issued it too, and so knows the other secrets."""
        keys, habits = [text_of(credential.data.get("clientSecret"))], _habits(credential)

        def send(token: str) -> Awaitable[Result]:
            keys.extend([token, text_of(self._keeper(credential).token.get("refresh_token"))])
            return self._send(request, Secrets({habits.header: habits.prefix + token}, keys=keys))

        return await self.send_with_token(credential, send)

    async def send_with_token(self, credential: Credential, send: Callable[[str], Awaitable[Result]]) -> Result:
        """Calls `send` with an access token, and once more with a new one if the service turns that down."""
        keeper, (_, _, token_path, expired_status) = self._keeper(credential), _habits(credential)
        turned_down = expired_status or credential.data.get("tokenExpiredStatusCode") or 401
        try:
            token = keeper.token
            if not access_token(token) or (is_due(token) and _can_renew(credential, token)):
                token = await self._renewed(credential, keeper, token)
            result = await send(access_token(token, token_path))
            # Without a refresh token, only a 401 is plain enough to say that the sign-in has ended.
            if (status := result.get("status")) == turned_down and (status == 401 or _can_renew(credential, token)):
                result = await send(access_token(await self._renewed(credential, keeper, token), token_path))
        except NoToken as error:
            return NoAnswer(error=f'the credential "{credential.name}" {error}', code="ERR_OAUTH2", unsent=True)
        if "error" not in result and result["status"] < 400:
            await keeper.report(None)
        return result

    async def finish_renewals(self) -> None:
        """Before the process ends, since a refresh token that has been sent may be good for no second try."""
        if renewals := list(self._renewals.values()):
            await asyncio.wait(renewals, timeout=_FINISH_SECONDS)
            for renewal in renewals:
                renewal.cancel()

    async def _renewed(self, credential: Credential, keeper: TokenKeeper, stale: Token) -> Token:
        """Calls that need a token at the same time share one renewal, and its failure too.

        It runs apart from them, their time limits and their leases, so that its token is kept even if they all end.
        """
        await self._confirm_ownership()  # the renewal has no lease of its own to confirm
        key = _digest(credential.id, {**credential.data, TOKEN_FIELD: stale})

        def forget(ended: asyncio.Task[Token]) -> None:
            del self._renewals[key]
            if not ended.cancelled():
                ended.exception()  # its callers may all have left, and asyncio would log it

        if key not in self._renewals:
            renewal = keeper.replace(lambda current: self._renew(credential, stale, current))
            self._renewals[key] = asyncio.create_task(renewal, context=contextvars.Context())
            self._renewals[key].add_done_callback(forget)
        keeper.token = await asyncio.shield(self._renewals[key])
        return keeper.token

    async def _renew(self, credential: Credential, stale: Token, current: Token) -> Token:
        client, renewable = credential.data, _can_renew(credential, current)
        if current != stale and access_token(current) and not (is_due(current) and renewable):
            return current  # another call has seen to it
        sign_in = f"run `onceward credentials sign-in {credential.id}`, or sign in from the console"
        if not renewable:
            why = "the service turned its token down, and it has no refresh token" if current else "it has no token yet"
            raise TokenRefused(f"needs a sign-in, as {why}; {sign_in}")
        try:
            if not signs_in(client):
                return await self.ask_for_token(client, client_grant(client))
            new = await self.ask_for_token(
                client, {"grant_type": "refresh_token", "refresh_token": current["refresh_token"]}
            )
        except TokenRefused as error:
            if signs_in(client) and "client" not in str(error):  # as in invalid_client
                raise TokenRefused(f"was revoked or has expired: {error}; {sign_in}") from None
            update = f"correct it with `onceward credentials update {credential.id} --data FILE`"
            raise TokenRefused(f"was refused: {error}; {update}") from None
        except NoToken as error:
            raise NoToken(f"got no OAuth2 token: {error}") from None
        # A provider leaves out what stays as it is, such as a refresh token that it does not rotate.
        return {**current, **new, "refresh_token": new.get("refresh_token") or current["refresh_token"]}

    async def ask_for_token(self, client: Mapping[str, Json], grant: Mapping[str, Json]) -> Token:
        return read_token(client, await self._send(*token_request(client, grant)))

    def _keeper(self, credential: Credential) -> TokenKeeper:
        """Memory is keyed by content, so a changed credential gets a new token. The least recently used is evicted."""
        if credential.tokens:
            return credential.tokens
        key = _digest(credential.id, credential.data)
        given = credential.data.get(TOKEN_FIELD) if signs_in(credential.data) else None
        keeper = self._in_memory[key] = self._in_memory.pop(key, _InMemory(given or {}))
        if len(self._in_memory) > _MOST_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]
        return keeper


def _habits(credential: Credential) -> _Habits:
    return _HABITS.get(credential.type, _Habits())


def _can_renew(credential: Credential, token: Token) -> bool:
    return not signs_in(credential.data) or bool(token.get("refresh_token"))


def _digest(credential_id: str, data: Mapping[str, Json]) -> bytes:
    return hashlib.sha256(dump_json([credential_id, dict(data)]).encode()).digest()
