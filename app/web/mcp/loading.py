"""Loads the protocol's types with the first call. That takes a third of a second, which most instances are spared."""

import importlib
from collections.abc import Callable

from app.services.executions.callers import Waiter
from app.web.inbound import Endpoint
from app.web.webhooks.answers import Answer
from app.web.webhooks.call import Call
from engine.threads import compute


class LazyEndpoint:
    def __init__(self, make: Callable[[], Endpoint]) -> None:
        self._make = make
        self._endpoint: Endpoint | None = None

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        if self._endpoint is None:
            await compute(importlib.import_module, "mcp_types.methods")
            self._endpoint = self._endpoint or self._make()
        return await self._endpoint(call, waiter)
