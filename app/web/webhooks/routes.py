"""Finds the published node that serves a call."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from app.platform.errors import NotFound
from app.services.workflows.catalog import Catalog, Published
from engine.history.events import Trial
from engine.inbound.paths import has_parameters, matching
from engine.inbound.receiver import Receiver
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.workflow import Workflow
from engine.nodes.registry import node_type_of
from scheduler.database import Database, Row

_CAPACITY = 50_000
# Shorter than any retention of history: once a deleted workflow's stream is gone, its numbers can come round again.
_MEMORY_SECONDS = 3600


class Test(NamedTuple):
    """A draft that waits for one call."""

    execution_id: str
    trial: Trial


class Target(NamedTuple):
    published: Published
    node: str
    receiver: Receiver
    route: Route  # as published, so with a pattern in place of the call's own path
    methods: Sequence[str]  # all that its path takes
    test: Test | None


class Routes:
    """Remembers only routes that exist, so a new one answers at once. A stale one is caught by the append it causes.

    A match of a pattern is never remembered, because another workflow may publish a better one.
    """

    _FIND = "routes.find"
    _MISSING = 'No published workflow listens to "{}".'

    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database = database
        self._catalog = catalog
        self._known: dict[Route, Target] = {}
        self._receivers: dict[tuple[str, str], tuple[Receiver, list[str]]] = {}
        self._forget_at = 0.0

    def remembered(self, route: Route) -> Target | None:
        if (now := time.monotonic()) > self._forget_at or len(self._receivers) > _CAPACITY:
            self._known, self._receivers, self._forget_at = {}, {}, now + _MEMORY_SECONDS
        return self._known.get(route)

    async def look_up(self, route: Route) -> Target:
        """OPTIONS finds a path under any method."""
        rows = await self._rows_for(route.path)
        row = next((row for row in rows if route.method in (row["method"], "OPTIONS")), None)
        methods = sorted({row["method"] for row in rows})
        if row is None:
            self._known.pop(route, None)
            if methods:
                hint = " or ".join(methods)
                raise NotFound(f"This webhook does not take {route.method} requests. Did you mean {hint}?")
            raise NotFound(self._MISSING.format(f"{route.method} {route.path}"))
        published = await self._catalog.published_from(row)
        receiver, own_methods = self._receiver(published.workflow, row["node"])
        methods = list(dict.fromkeys([*own_methods, *methods]))
        target = Target(
            published, row["node"], receiver, Route(row["method"], row["path"]), methods, self._test_of(row)
        )
        if has_parameters(row["path"]):
            self._known.pop(route, None)
        else:
            self._known[route] = target
        return target

    def _test_of(self, row: Row) -> Test | None:
        return None

    async def _rows_for(self, path: str) -> list[Row]:
        """The best match first."""
        rows = [] if "\0" in path else await self._database.fetch(self._FIND, path)
        ranks = {each: rank for rank, each in enumerate(matching({row["path"] for row in rows}, path))}
        return sorted((row for row in rows if row["path"] in ranks), key=lambda row: ranks[row["path"]])

    def _receiver(self, workflow: Workflow, name: str) -> tuple[Receiver, list[str]]:
        if (key := (workflow.version_id, name)) not in self._receivers:
            node = workflow.nodes[name]
            trigger = cast(WebhookTrigger[Any], node_type_of(node))
            self._receivers[key] = trigger.receiver(node, workflow), [route.method for route in trigger.routes(node)]
        return self._receivers[key]
