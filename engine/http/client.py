"""Sends a request once, and turns whatever happens into a result."""

import os
from collections.abc import Awaitable, Mapping
from contextvars import ContextVar
from typing import Self

from engine.http.connections import ConnectionRoom, Wait
from engine.http.guard import AddressGuard
from engine.http.hops import BadRequest, Hop, first_hop, redirected
from engine.http.messages import Answer, Request, Result, Secrets
from engine.http.oauth2 import OAuth2
from engine.http.proxies import Proxies
from engine.http.redaction import redacted
from engine.http.timeouts import CallTimeout, timeouts_paused
from engine.http.transport import Failed, Transport
from engine.model.budget import UNLIMITED, Budget

DEFAULT_TIMEOUT_SECONDS = 300
DEFAULT_MAX_REDIRECTS = 21
DEFAULT_MAX_RESPONSE_BYTES = 32 * 2**20

_REDIRECTS = frozenset({301, 302, 303, 307, 308})

# The trace context of the call that this task is sending. It is kept apart from the request, and so out of the log.
trace_headers = ContextVar[Mapping[str, str] | None]("trace_headers", default=None)


class HttpClient:
    """Shared by all executions; an asynchronous context manager."""

    def __init__(
        self,
        guard: AddressGuard | None = None,
        max_response_bytes: int = DEFAULT_MAX_RESPONSE_BYTES,
        connections: Budget = UNLIMITED,
        spare_sockets: int = 256,
        answers: Budget = UNLIMITED,
    ) -> None:
        self.guard = guard or AddressGuard()
        self.max_response_bytes = max_response_bytes
        self.oauth2 = OAuth2(self.send, self.guard.confirm_ownership)
        self._proxies = Proxies(os.environ)
        self._connections = connections
        self._answers = answers
        self._spare_sockets = spare_sockets

    async def __aenter__(self) -> Self:
        self._transport = Transport(self.guard, self._proxies, self.max_response_bytes, self._spare_sockets)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.oauth2.finish_renewals()
        await self._transport.close()

    def connection(self, holder: str, wait: Wait = lambda take, _: take()) -> ConnectionRoom:
        """Lets this task have one connection open at a time."""
        return ConnectionRoom(self._connections, self._answers, holder, wait)

    async def send(self, request: Request, secrets: Secrets | None = None) -> Result:
        """Raises nothing: a timeout, a refused address or a malformed request is a result too."""
        result = await self._attempt(request, secrets)
        known = [secrets, *self._proxies.secrets] if secrets else self._proxies.secrets
        return redacted(result, known) if known else result

    def exchange(self, hop: Hop, verify_tls: bool) -> Awaitable[Answer]:
        """The only way to the network, which the test of a workflow replaces. Raises `Failed`."""
        return self._transport.exchange(hop, verify_tls)

    async def _attempt(self, request: Request, secrets: Secrets | None) -> Result:
        seconds = request.get("timeout", DEFAULT_TIMEOUT_SECONDS)
        await self.guard.confirm_ownership()
        try:
            async with CallTimeout(seconds):
                return await self._follow(first_hop(request, secrets), request)
        except TimeoutError:
            return Failed("ECONNABORTED", f"timeout of {seconds * 1000:.0f}ms exceeded").result
        except BadRequest as error:
            return Failed("ERR_INVALID_REQUEST", str(error), unsent=True).result
        except Failed as failed:
            return failed.result

    async def _follow(self, hop: Hop, request: Request) -> Answer:
        """aiohttp would follow redirects too, but it would take a credential's headers along to any host."""
        limit = request.get("max_redirects", DEFAULT_MAX_REDIRECTS)
        verify_tls = request.get("verify_tls", True)
        if (tracing := trace_headers.get()) and not any(name in hop.headers for name in tracing):
            hop.headers.update(tracing)
        answer = await self.exchange(hop, verify_tls)
        followed = 0
        while limit and answer["status"] in _REDIRECTS and "location" in answer["headers"]:
            if (followed := followed + 1) > limit:
                raise Failed("ERR_TOO_MANY_REDIRECTS", f"the request was redirected more than {limit} times")
            with timeouts_paused():
                await self.guard.confirm_ownership()
            try:
                hop = redirected(hop, answer["status"], answer["headers"]["location"])
                answer = await self.exchange(hop, verify_tls)
                answer["url"] = f"{hop.url.origin()}{hop.url.raw_path}"
            except BadRequest as error:
                raise Failed("ERR_BAD_REDIRECT", str(error)) from None
            except Failed as failed:
                failed.result["unsent"] = False  # the server that redirected may have acted
                raise
        return answer
