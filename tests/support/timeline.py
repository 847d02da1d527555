"""Instances in this process, on a real database whose clock stands still until a test moves it."""

import json
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from prometheus_client import REGISTRY

from app.platform.settings import Settings
from app.server.instance import Role, open_instance
from app.services import integrity
from app.services.schedules import listing
from app.services.schedules.spec import NewSchedule
from app.services.workflows.editing import new_workflow_id
from scheduler.clock import format_instant
from scheduler.schedules import Planner
from scheduler.schedules.metrics import count_misses
from scheduler.wakeups import Wakeups
from tests.support.waiting import soon
from tests.support.workflows import chain, node, webhook

NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)  # a Monday
_BUSY = """
    select exists (select from onceward.schedules where plan_at <= onceward.now())
        or exists (select from onceward.tasks where state = 'running' or due_at <= onceward.now())
"""


def at(seconds):
    """Tests count in seconds from noon."""
    return format_instant(NOON + timedelta(seconds=seconds))


def second_of(instant):
    return (datetime.fromisoformat(instant) - NOON).total_seconds()


def cron(expression, timezone="UTC"):
    return {"kind": "cron", "expression": expression, "timezone": timezone}


def once(seconds):
    return {"kind": "one_off", "at": at(seconds)}


def trigger(*expressions, name="Timer", **parameters):
    rules = [{"field": "cronExpression", "expression": expression} for expression in expressions]
    return node(name, "scheduleTrigger", {"rule": {"interval": rules}, **parameters})


def _misses_counted():
    (family,) = (each for each in REGISTRY.collect() if each.name == "onceward_runs_missed")
    return Counter({each.labels["reason"]: each.value for each in family.samples if each.name.endswith("_total")})


class Timeline:
    """Nothing runs except during `live`, so the time between two calls of it is an outage."""

    def __init__(self, settings, desk, connection):
        self.settings = settings
        self.desk = desk  # an instance that only edits
        self.schedules = desk.schedules
        self.connection = connection
        self._counted_before = _misses_counted()

    async def move_to(self, seconds):
        """A little past the second, so that the next whole one is too far off to be claimed ahead."""
        body = f"select timestamptz '{at(seconds + 0.25)}'"
        await self.connection.execute(
            f"create or replace function onceward.now() returns timestamptz language sql stable as $${body}$$"
        )
        await self.desk.clock.sync()

    async def live(self, *moments, instances=1):
        """Has new instances do all that is due at each moment."""
        for moment in moments:
            await self.move_to(moment)
            async with self.serving(instances):
                await soon(self.is_idle)

    @asynccontextmanager
    async def serving(self, count=1):
        async with AsyncExitStack() as stack:
            instances = [await stack.enter_async_context(open_instance(self.settings, Role.ALL)) for _ in range(count)]
            for instance in instances:
                await stack.enter_async_context(instance.working())
            yield instances

    async def plan(self):
        """A pass of the planner, with nobody to start what it plans."""
        await Planner(self.desk.log, Wakeups(self.desk.database, "test")).one_pass()

    async def until_started(self, count):
        statement = "select count(*) >= $1 from onceward.events where type = 'run.started'"
        await soon(lambda: self.connection.fetchval(statement, count))

    async def is_idle(self):
        return not await self.connection.fetchval(_BUSY)

    async def publish(self, *nodes, workflow_id=None, **settings):
        workflow_id = workflow_id or new_workflow_id()
        document = chain(*nodes or [webhook(workflow_id)], **settings)
        async with self.desk.editor.edit() as edit:
            await edit.save(workflow_id, document)
            await edit.publish(workflow_id)
        return workflow_id

    async def unpublish(self, workflow_id):
        async with self.desk.editor.edit() as edit:
            await edit.unpublish(workflow_id)

    async def create(self, schedule, name="job", target=None, **fields):
        target = target or {"workflowId": await self.publish()}
        new = NewSchedule.read({"name": name, "schedule": schedule, "target": target, **fields})
        return (await self.schedules.create(new))["id"]

    async def edit(self, key="job", **fields):
        await self.schedules.update(key, fields, keep_the_rest=True)

    async def show(self, key="job"):
        return await listing.find(self.desk.database, key)

    async def column(self, statement, *args):
        return [row[0] for row in await self.connection.fetch(statement, *args)]

    async def facts(self, event_type, schedule_id=None):
        statement = "select facts from onceward.events where type = $1 and schedule_id = coalesce($2, schedule_id)"
        return [json.loads(each) for each in await self.column(f"{statement} order by id", event_type, schedule_id)]

    async def started(self, schedule_id=None):
        """The instants that got an execution, in the order in which they did."""
        started = await self.facts("run.started", schedule_id)
        assert len(started) == len(await self.facts("execution.created", schedule_id))
        return [second_of(each["instant"]) for each in started]

    async def missed(self, schedule_id=None):
        """(reason, first, last, count), oldest first."""
        misses = await self.facts("run.missed", schedule_id)
        described = [(each["reason"], second_of(each["from"]), second_of(each["to"]), each["count"]) for each in misses]
        return sorted(described, key=lambda each: each[1])

    async def counted(self):
        """How far the metric of misses has risen during the test, by reason."""
        await count_misses(self.desk.database)
        return _misses_counted() - self._counted_before

    async def inputs(self):
        """The items that each execution began with."""
        created = await self.column("select data from onceward.events where type = 'execution.created' order by id")
        return [[item["json"] for item in json.loads(data)["outputs"][0]] for data in created]


@asynccontextmanager
async def open_timeline(database_url):
    # Instances come and go here, and most of what one costs is warming up its connections.
    settings = Settings(
        database_url=database_url, encryption_key="k" * 43 + "=", lease_seconds=120, database_pool_size=3
    )
    async with open_instance(settings, Role.WEBHOOK) as desk:
        connection = await asyncpg.connect(database_url)
        try:
            timeline = Timeline(settings, desk, connection)
            await timeline.move_to(0)
            yield timeline
            assert (await integrity.verify(desk.database, desk.log.blobs)).problems == []
        finally:
            await connection.close()


@pytest.fixture
async def timeline(migrated_url):
    async with open_timeline(migrated_url) as timeline:
        yield timeline
