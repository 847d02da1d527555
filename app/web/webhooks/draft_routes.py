"""Finds the draft that waits for a test call."""

import json

from app.web.webhooks.routes import Routes, Target, Test
from engine.inbound.triggers import Route
from scheduler.database import Row


class ArmedRoutes(Routes):
    _FIND = "test_routes.find"
    _MISSING = 'No draft waits for "{}". A test takes one call within two minutes; `onceward test` arms it.'

    def remembered(self, route: Route) -> Target | None:
        """Never, since no append would tell that a test's time has run out."""
        super().remembered(route)  # it also keeps the memory small
        return None

    def _test_of(self, row: Row) -> Test:
        return Test(str(row["execution_id"]), json.loads(row["trial"]))
