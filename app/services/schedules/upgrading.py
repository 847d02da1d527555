"""Brings schedules that release 0.1.0 stored into line with what their authors wrote.

It runs at each worker's start, before anything is planned, because the start ends an outage whose runs are about to be
judged. A migration would miss what instances of that release store during a rolling upgrade, or after a rollback.
"""

from contextlib import suppress
from dataclasses import replace

from app.services.workflows.catalog import Catalog
from engine.context.triggers.scheduled import ScheduledTrigger
from engine.model.errors import InvalidWorkflow, NodeError
from engine.nodes.registry import nodes_of_kind
from scheduler.clock import database_time
from scheduler.log import Log
from scheduler.recurrence import InvalidRecurrence
from scheduler.schedules import Changes, Misfire, Schedule


async def upgrade_schedules(log: Log, catalog: Catalog) -> None:
    for row in await log.database.fetch("schedules.skipping_workflows"):
        await _adopt_policies(log, catalog, row["id"], str(row["published_version_id"]), row["skipping"])
    for row in await log.database.fetch("schedules.counting_from_start"):
        with suppress(InvalidRecurrence):  # the planner reports it
            if _counts_from_elsewhere(Schedule.of(row)):
                await _count_from_start(log, row["id"])


async def _adopt_policies(log: Log, catalog: Catalog, workflow_id: str, version_id: str, skipping: list[str]) -> None:
    """Release 0.1.0 stored the misfire policy `skip` for a trigger that names none."""
    policies: dict[str | None, Misfire] = {}
    with suppress(InvalidWorkflow, NodeError):
        for node, trigger in nodes_of_kind(await catalog.version(version_id), ScheduledTrigger):
            if node.key in skipping and (policy := trigger.lateness(node).policy) != "skip":
                policies[node.key] = policy
    if not policies:
        return
    async with log.transaction() as transaction:
        changes = Changes(transaction, await database_time(transaction.session))
        rules = await changes.lock("schedules.lock_owned", workflow_id)
        published = await transaction.session.fetchval("workflows.published", workflow_id)
        if str(published) != version_id:  # whoever published since has set the rules
            return
        await changes.lock_runs(rules)  # all at once, which keeps the order of locks
        for rule in rules:
            if rule.owner in policies and rule.definition.misfire == "skip":
                await changes.redefine(rule, replace(rule.definition, misfire=policies[rule.owner]))
        await changes.save()


def _counts_from_elsewhere(schedule: Schedule) -> bool:
    """Release 0.1.0 counted periods from the day on which a schedule was created, if its `startAt` had passed."""
    definition = schedule.definition
    return definition.start_at is not None and schedule.origin != definition.timetable.origin(definition.start_at)


async def _count_from_start(log: Log, schedule_id: str) -> None:
    async with log.transaction() as transaction:
        changes = Changes(transaction, await database_time(transaction.session))
        for schedule in filter(_counts_from_elsewhere, await changes.lock("schedules.lock_by_keys", [schedule_id])):
            await changes.realign(schedule)
        await changes.save()
