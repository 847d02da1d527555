"""Publishes an app's functions, and runs them for a server that it stays connected to."""

import asyncio
import logging
import os
import random
import socket
from contextlib import suppress

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from onceward import protocol
from onceward.address import Address
from onceward.app import App, Function
from onceward.connection import Connection, Orphans

DEFAULT_CONCURRENCY = 100

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 3.0
_REFUSALS = (400, 401, 403, 404, 409, 413, 422)

_logger = logging.getLogger("onceward")


class Refused(Exception):
    """The server will not have this worker, so trying again would not help."""


class Worker:
    def __init__(self, app: App, concurrency: int = DEFAULT_CONCURRENCY) -> None:
        """`concurrency` is how many executions it works on at a time. One that only waits does not count."""
        self._app = app
        self._address = Address.of(app.url, app.api_key)
        self._concurrency = concurrency
        self._name = f"{socket.gethostname()}-{os.getpid()}"
        self._orphans = Orphans()
        self._connection: Connection | None = None
        self._draining = asyncio.Event()
        self._failures = 0

    def drain(self) -> None:
        """Lets the steps that are running finish, and hands their executions to other workers. Then `run` returns."""
        _logger.info("draining")
        self._draining.set()
        if self._connection:
            self._connection.drain()

    async def run(self) -> None:
        """Raises `Refused`."""
        is_published = False
        while not self._draining.is_set():
            try:
                if not is_published:  # only once, or two releases of the app would take turns at it
                    await self._publish()
                    is_published = True
                await self._serve()
                cause = "the server closed the connection"
            except InvalidStatus as error:
                if (status := error.response.status_code) in _REFUSALS:
                    raise Refused(f"{self._address.url} refuses the worker's WebSocket with status {status}") from None
                cause = str(error)
            except (OSError, httpx.HTTPError, WebSocketException) as error:
                cause = str(error) or type(error).__name__
            await self._pause(cause)

    async def _publish(self) -> None:
        functions = self._app.functions.values()
        handlers = (each.options.get("error_workflow") for each in functions)
        handler_names = {each.name if isinstance(each, Function) else each for each in handlers}
        described = [
            {"name": each.name, "handlesErrors": each.name in handler_names, **each.describe()} for each in functions
        ]
        async with httpx.AsyncClient(headers=self._address.headers, timeout=60) as client:
            answer = await client.put(f"{self._address.api}/functions", json={"functions": described})
        if answer.status_code in _REFUSALS:
            raise Refused(
                f"{self._address.url} refuses the functions with status {answer.status_code}: {answer.text:.2000}"
            )
        answer.raise_for_status()

    async def _serve(self) -> None:
        url = f"{self._address.api.replace('http', 'ws', 1)}/workers/connect"
        async with connect(url, additional_headers=self._address.headers, max_size=None, compression=None) as opened:
            if self._draining.is_set():
                return
            self._connection = connection = Connection(opened, self._app.functions, self._orphans)
            hello = {"protocol": protocol.VERSION, "name": self._name, "concurrency": self._concurrency}
            connection.send({"type": "hello", **hello, "functions": list(self._app.functions)})
            self._failures = 0
            _logger.info("connected to %s with %s", self._address.url, ", ".join(self._app.functions))
            try:
                await connection.serve()
            finally:
                self._connection = None

    async def _pause(self, cause: str) -> None:
        if not (self._failures or self._draining.is_set()):
            _logger.warning("no connection to %s (%s); trying again", self._address.url, cause)
        longest = min(_FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 10), _LONGEST_PAUSE_SECONDS)
        self._failures += 1
        with suppress(TimeoutError):
            await asyncio.wait_for(self._draining.wait(), random.uniform(longest / 2, longest))
