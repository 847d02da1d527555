"""What can be done with schedules, by the API and the command line alike. A `key` is an id or a name."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Annotated, cast

from asyncpg import UniqueViolationError
from pydantic import SkipValidation
from typing_extensions import TypedDict

from app.platform.errors import BadInput, Conflict
from app.platform.fields import Input, Time, TimeText, doc, shown
from app.platform.settings import Settings
from app.services.schedules.listing import no_such_schedule
from app.services.schedules.references import check_error_workflow, check_references, publish_target
from app.services.schedules.spec import KEY, MAX_RUNS_AT_ONCE, ChangedTarget, NewSchedule, Spec, written
from app.services.schedules.targets import owner_of_runs, start_key
from app.services.workflows.catalog import Catalog
from app.services.workflows.editing import Edit, Editor
from engine.model.values import Json
from scheduler.clock import database_time, format_instant
from scheduler.database import Database
from scheduler.schedules import Changes, Schedule
from scheduler.schedules.timetable import to_millisecond

MAX_BATCH = 5000

_SPECS_BETWEEN_YIELDS = 20


class ScheduleBatch(Input):
    # They are read one by one, so that other work gets a turn in between.
    schedules: Annotated[list[SkipValidation[NewSchedule]], doc("The schedules to create.", max_length=MAX_BATCH)]


class Cancellation(Input):
    names: Annotated[list[str], doc("The names or ids of the schedules.", max_length=MAX_BATCH)]


class Backfill(Input):
    start: Annotated[Time, doc("The start of the range, which is included.", alias="from")]
    end: Annotated[Time, doc("The end of the range, which is included.", alias="to")]
    force: Annotated[bool, doc("Allows a range older than retention, whose runs might be repeated.")] = False


class CreatedSchedule(TypedDict):
    id: Annotated[str, doc("The schedule's id.")]
    name: Annotated[str, doc("Its name.")]
    created: Annotated[bool, doc("False if the same schedule was there already.")]


class Cancelled(TypedDict):
    cancelled: Annotated[list[str], doc("Those that were deleted in time.")]
    finished: Annotated[list[str], doc("Those that had no run left.")]
    notFound: Annotated[list[str], doc("Those that do not exist.")]


class ExtraRun(TypedDict):
    scheduleId: Annotated[str, doc("The schedule's id.")]
    instant: Annotated[TimeText, doc("The instant of the new run.")]


class Backfilled(TypedDict):
    scheduleId: Annotated[str, doc("The schedule's id.")]
    instants: Annotated[list[TimeText], doc("The instants of the range. One that has run does not run again.")]
    starting: Annotated[int, doc("How many of them have not run, and start now.")]


class ScheduleEditor:
    def __init__(self, database: Database, editor: Editor, catalog: Catalog, settings: Settings) -> None:
        self._database = database
        self._editor = editor
        self._catalog = catalog
        self._dedup_lifetime = min(settings.retain_succeeded, settings.retain_failed)

    async def create(self, new: NewSchedule) -> CreatedSchedule:
        return (await self.create_all([new.spec()]))[0]

    async def create_many(self, batch: ScheduleBatch) -> list[CreatedSchedule]:
        specs = []
        for index, each in enumerate(batch.schedules):
            specs.append(NewSchedule.read(each, f"schedules[{index}]").spec(f"schedules[{index}]."))
            if index % _SPECS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)  # timers share this event loop
        return await self.create_all(specs)

    async def create_all(self, specs: Sequence[Spec]) -> list[CreatedSchedule]:
        """All or none."""
        drafts = await check_references(self._database, self._catalog, {spec.path: spec.target for spec in specs})
        async with self._editor.edit() as edit, _changes_in(edit, drafts) as changes:
            for spec in {spec.error_workflow: spec for spec in specs}.values():
                await check_error_workflow(edit, spec)
            new = [new_schedule(spec, changes.now) for spec in specs]
            added = await changes.add(new)
            taken = [schedule.name for schedule in new if schedule.id not in added]
            holders = {each.name: each for each in await changes.lock("schedules.by_names", taken)} if taken else {}
            outcomes = []
            for spec, schedule in zip(specs, new, strict=True):
                holder = schedule if schedule.id in added else holders.get(spec.name)
                if holder is not schedule and not (holder and holder.definition.same_as(spec.definition)):
                    raise Conflict(
                        f"{spec.path}name: a different schedule is called {shown(spec.name)}; edit or delete it"
                    )
                if holder is schedule and schedule.next_at is None:
                    raise never_runs(spec, changes.now)
                outcomes.append(CreatedSchedule(id=holder.id, name=spec.name, created=holder is schedule))
        return outcomes

    async def update(self, key: str, body: dict[str, Json], *, keep_the_rest: bool) -> str:
        """Returns its id, since its name may change."""
        target = ChangedTarget.read(body).target
        drafts = await check_references(self._database, self._catalog, {"": target} if target else {})
        async with self._editor.edit() as edit, _changes_in(edit, drafts) as changes:
            schedule = await _lock_own(changes, key)
            spec = NewSchedule.read((written(schedule) if keep_the_rest else {"name": schedule.name}) | body).spec()
            if spec.error_workflow != written(schedule)["errorWorkflow"]:
                await check_error_workflow(edit, spec)
            await redefine(changes, schedule, spec)
        return schedule.id

    async def delete(self, key: str) -> None:
        async with self._changing() as changes:
            await changes.remove([await _lock_own(changes, key)])

    async def cancel(self, asked: Cancellation) -> Cancelled:
        """Deletes the schedules that still have a run to come, and reports those that have finished or do not exist."""
        names = asked.names
        async with self._changing() as changes:
            found = await changes.lock(
                "schedules.lock_by_keys", [name.strip() for name in names if KEY.fullmatch(name)]
            )
            for schedule in found:
                _refuse_if_owned(schedule)
            planned = {run.schedule_id for run in await changes.lock_runs(found)}
            in_time = [schedule for schedule in found if schedule.next_at or schedule.id in planned]
            await changes.remove(in_time)
        verdicts = {key: "finished" for each in found for key in (each.id, each.name)}
        verdicts |= {key: "cancelled" for each in in_time for key in (each.id, each.name)}
        outcome: dict[str, list[str]] = {"cancelled": [], "finished": [], "notFound": []}
        for name in dict.fromkeys(names):
            outcome[verdicts.get(name.strip(), "notFound")].append(name)
        return cast(Cancelled, outcome)

    async def pause(self, key: str) -> None:
        async with self._changing() as changes:
            await changes.pause(await _lock_own(changes, key))

    async def resume(self, key: str) -> None:
        async with self._changing() as changes:
            changes.resume(await _lock_own(changes, key))

    async def run_now(self, key: str) -> ExtraRun:
        async with self._changing() as changes:
            schedule, instant = await _lock_startable(changes, key), to_millisecond(changes.now)
            changes.start_extra_runs(schedule, [instant], "manual")
        return {"scheduleId": schedule.id, "instant": format_instant(instant)}

    async def backfill(self, key: str, asked: Backfill) -> Backfilled:
        start, end = asked.start, asked.end
        if end < start:
            raise BadInput("to: must not be before from")
        async with self._changing() as changes:
            schedule = await _lock_startable(changes, key)
            if start > changes.now:  # a series that counts periods would be walked all the way there
                raise BadInput("from: must lie in the past")
            timetable, origin = schedule.definition.timetable, schedule.origin or schedule.created_at
            try:
                instants = list(islice(timetable.between(start, end, origin), MAX_RUNS_AT_ONCE + 1))
            except ValueError as error:
                raise BadInput(f"from: {error} than {format_instant(origin)}") from None
            if len(instants) > MAX_RUNS_AT_ONCE:
                limit = f"a backfill takes at most {MAX_RUNS_AT_ONCE:,} runs"
                raise BadInput(f"to: {limit}; the last that fits is {format_instant(instants[-2])}")
            if instants and instants[-1] > changes.now:
                raise BadInput(f"to: the run of {format_instant(instants[-1])} is not due yet")
            if instants and instants[0] < changes.now - self._dedup_lifetime and not asked.force:
                known_since = format_instant(changes.now - self._dedup_lifetime)
                risk = "may have been removed by retention, and would run again"
                raise BadInput(f"from: executions before {known_since} {risk}; force the backfill to accept that")
            owner = owner_of_runs(json.loads(schedule.definition.target), schedule.id)
            keys = [start_key(owner, instant) for instant in instants]
            starting = len(keys) - await changes.session.fetchval("schedules.count_started", keys)
            if instants:
                changes.start_extra_runs(schedule, instants, "backfill")
        return {"scheduleId": schedule.id, "instants": list(map(format_instant, instants)), "starting": starting}

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[Changes]:
        async with self._editor.edit() as edit, _changes_in(edit, {}) as changes:
            yield changes


def backfill_in_words(outcome: Backfilled) -> str:
    total, starting = len(outcome["instants"]), outcome["starting"]
    if not total:
        return "The schedule has no instant in that range, so nothing started."
    before = f" {total - starting:,} of the range had run already." if starting < total else ""
    return f"Started {starting:,} run{'' if starting == 1 else 's'}.{before}"


@asynccontextmanager
async def _changes_in(edit: Edit, drafts: Mapping[str, str]) -> AsyncIterator[Changes]:
    for workflow_id, field in sorted(drafts.items()):
        await publish_target(edit, workflow_id, field)
    changes = Changes(edit.transaction, await database_time(edit.transaction.session))
    yield changes
    await changes.save()


def new_schedule(spec: Spec, now: datetime) -> Schedule:
    return Schedule.new(spec.definition, now, name=spec.name, subject=spec.target.get("workflowId"))


async def redefine(changes: Changes, schedule: Schedule, spec: Spec) -> None:
    end_at = spec.definition.end_at
    if end_at and end_at < changes.now and end_at != schedule.definition.end_at:
        raise BadInput(f"endAt: {format_instant(end_at)} has passed; to stop a schedule, pause or delete it")
    if spec.name != schedule.name or not spec.definition.same_as(schedule.definition) or schedule.problem:
        schedule.name, schedule.subject = spec.name, spec.target.get("workflowId")
        try:
            await changes.redefine(schedule, spec.definition)
        except UniqueViolationError:
            raise Conflict(f"name: another schedule is called {shown(spec.name)}") from None


def never_runs(spec: Spec, now: datetime) -> BadInput:
    end_at, timetable = spec.definition.end_at, spec.definition.timetable
    if end_at and end_at < now:
        return BadInput(f"{spec.path}endAt: {format_instant(end_at)} has passed, so the schedule would never run")
    if replace(timetable, end_at=None).begin(now)[1]:
        return BadInput(f"{spec.path}endAt: comes before the first instant, so the schedule would never run")
    return BadInput(f"{spec.path}startAt: comes after the last instant, so the schedule would never run")


async def _lock(changes: Changes, key: str) -> Schedule:
    found = await changes.lock("schedules.lock_by_keys", [key]) if KEY.fullmatch(key) else []
    if not found:
        raise no_such_schedule(key)
    return found[0]


async def _lock_own(changes: Changes, key: str) -> Schedule:
    schedule = await _lock(changes, key)
    _refuse_if_owned(schedule)
    return schedule


async def _lock_startable(changes: Changes, key: str) -> Schedule:
    schedule = await _lock(changes, key)
    if schedule.quarantined_at or schedule.problem:
        raise Conflict(f"schedule {schedule.id} cannot run: {schedule.problem or 'it has lost its workflow'}")
    return schedule


def _refuse_if_owned(schedule: Schedule) -> None:
    if schedule.owner is not None:
        raise Conflict(f"schedule {schedule.id} is a rule of workflow {schedule.subject}; change the workflow instead")
