"""Carries out a deployment in one transaction. A dry run is the same transaction, rolled back."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from app.platform.errors import Conflict
from app.services.deploying.checking import Problems, Wanted
from app.services.deploying.diffs import diff
from app.services.deploying.shapes import Change, Deployment, Kind
from app.services.schedules import editing as schedules
from app.services.schedules.references import check_error_workflow, check_start, fault_of_error_workflow, publish_target
from app.services.schedules.spec import Spec, written
from app.services.schedules.targets import ERROR_WORKFLOW
from app.services.variables import VariableEdit
from app.services.workflows.editing import Edit, Editor
from app.services.workflows.files import WorkflowFile
from app.services.workflows.importing import KEPT_OWN_SETTINGS, Imported, draft_text_of, import_locked
from app.services.workflows.references import sub_workflows_of, workflows_of
from engine.model.values import Json
from engine.nodes.triggers.error import ErrorTrigger
from scheduler.clock import database_time
from scheduler.database import Row
from scheduler.schedules import Changes, Schedule

_DEFAULT = "the server's ONCEWARD_ERROR_WORKFLOW"


class _DryRun(Exception):
    pass


async def apply(editor: Editor, wanted: Wanted, deployment: Deployment, default_error_workflow: str) -> list[Change]:
    with suppress(_DryRun):
        async with editor.edit() as edit:
            changes = await _Application(edit, wanted, deployment, default_error_workflow).carry_out()
            if deployment.dry_run:
                raise _DryRun
    return changes


def is_within(origin: str, folders: Sequence[str]) -> bool:
    """Whether applying one of `folders` would read that file. Hidden folders are passed over."""
    return any(f"{origin}/".startswith(f"{each}/") and "/." not in origin.removeprefix(each) for each in folders)


class _Application:
    def __init__(self, edit: Edit, wanted: Wanted, deployment: Deployment, default_error_workflow: str) -> None:
        self._edit = edit
        self._session = edit.transaction.session
        self._wanted = wanted
        self._deployment = deployment
        self._default_error_workflow = default_error_workflow
        self._origins: dict[tuple[Kind, str], str] = {}  # by kind and id, as earlier deployments left them
        self._applied: dict[tuple[Kind, str], str] = {}
        self._changes: list[Change] = []
        self._problems = Problems()

    async def carry_out(self) -> list[Change]:
        await self._session.execute("workflows.take_turn_to_import")
        self._origins = {(row["kind"], row["id"]): row["origin"] for row in await self._session.fetch("applied.all")}
        variables = await VariableEdit.begin(self._edit.transaction)
        await self._apply_variables(variables)
        before, imported = await self._apply_workflows()
        await self._apply_schedules()
        for each in imported:  # only now, since a schedule publishes a workflow that nothing else starts
            await self._report_workflow(each, before[each.file.id])
            await self._check_needs(each.file, variables)
            await self._check_still_hears(each.file, before[each.file.id])
        await self._check_retired_are_unused()
        self._problems.refuse()
        await self._session.execute("applied.note", *_columns(list(self._applied)), list(self._applied.values()))
        await self._session.execute("applied.forget", *_columns(self._left_out()))
        return sorted(self._changes, key=lambda each: (each["kind"], each["name"]))

    def _left_out(self) -> list[tuple[Kind, str]]:
        prune = self._deployment.prune
        return [key for key, origin in self._origins.items() if key not in self._applied and is_within(origin, prune)]

    def _to_retire(self, kind: Kind) -> list[str]:
        return [each for of_kind, each in self._left_out() if of_kind == kind]

    def _keep(self, kind: Kind, name: str, stored_id: str) -> None:
        self._applied[kind, stored_id] = self._wanted.sources[kind, name].origin

    def _report(self, kind: Kind, name: str, stored_id: str, before: Json, after: Json, *notes: str) -> None:
        self._keep(kind, name, stored_id)
        origin, lines = self._origins.get((kind, stored_id)), diff(before, after)
        if before and origin != self._applied[kind, stored_id]:
            notes += (f"taken over from {origin}" if origin else "taken over, and was not made by an apply",)
        change: Literal["created", "updated", "unchanged"] = "updated" if lines else "unchanged"
        if not before:
            change, lines = "created", [] if kind == "workflow" else lines
        self._changes.append({"kind": kind, "name": name, "change": change, "diff": lines, "notes": list(notes)})

    def _report_retired(self, kind: Kind, name: str) -> None:
        self._changes.append({"kind": kind, "name": name, "change": "retired", "diff": [], "notes": []})

    async def _apply_variables(self, variables: VariableEdit) -> None:
        for new in self._wanted.variables:
            variable_id, value = variables.stored.get(new.key) or (await variables.create(new), None)
            if value not in (None, new.value):
                await variables.replace(variable_id, new)
            before = None if value is None else {"value": value}
            self._report("variable", new.key, variable_id, before, {"value": new.value})
        for key in map(variables.key_of, self._to_retire("variable")):
            await variables.delete(key)
            self._report_retired("variable", key)

    async def _apply_workflows(self) -> tuple[dict[str, Row | None], list[Imported]]:
        edit, files = self._edit, self._wanted.workflows
        for file in files:
            self._keep("workflow", file.id, file.id)
        retired = self._to_retire("workflow")
        await edit.lock_several(dict.fromkeys(retired, "") | {file.id: draft_text_of(file) for file in files})
        for workflow_id in retired:
            if await edit.find(workflow_id):
                await edit.set_archived(workflow_id, True)
                self._report_retired("workflow", workflow_id)
        before = {file.id: await edit.find(file.id) for file in files}
        for row in filter(None, before.values()):
            await edit.set_archived(row["id"], False)
            await self._session.execute("routes.free", row["id"])  # so that a path can move to another workflow
        ours = {name for (kind, name), origin in self._applied.items() if self._origins.get((kind, name)) == origin}
        replaceable = before.keys() if self._deployment.replace else ours
        return before, await import_locked(edit, files, publish=True, replaceable=replaceable)

    async def _report_workflow(self, imported: Imported, before: Row | None) -> None:
        after = await self._edit.find(imported.file.id)
        assert after is not None
        notes = [KEPT_OWN_SETTINGS] if imported.kept_own_settings else []
        if not after["published"]:
            notes.append("it stays a draft, since nothing would start it")
        if after["paused"]:
            notes.append("it stays paused")
        self._report("workflow", after["id"], after["id"], before and _running(before), _running(after), *notes)

    async def _apply_schedules(self) -> None:
        specs, problems = self._wanted.schedules, self._problems
        for spec in specs:
            with problems.of(self._wanted.sources["schedule", spec.name].file):
                await self._check_target(spec)
        problems.refuse()
        changes = Changes(self._edit.transaction, await database_time(self._session))
        keys = [spec.name for spec in specs] + self._to_retire("schedule")
        stored = {each.name: each for each in await changes.lock("schedules.lock_by_keys", keys)}
        for spec in specs:
            with problems.of(self._wanted.sources["schedule", spec.name].file):
                await self._apply_schedule(changes, spec, stored.pop(spec.name, None))
        problems.refuse()
        await changes.remove(list(stored.values()))
        await changes.save()
        for name in stored:
            self._report_retired("schedule", name)

    async def _check_target(self, spec: Spec) -> None:
        if workflow_id := spec.target.get("workflowId"):
            await publish_target(self._edit, workflow_id, "target.workflowId")
            check_start(await self._edit.published(workflow_id), "target.workflowId")
        await check_error_workflow(self._edit, spec)

    async def _apply_schedule(self, changes: Changes, spec: Spec, schedule: Schedule | None) -> None:
        before = schedule and written(schedule)
        if schedule:
            await schedules.redefine(changes, schedule, spec)
        else:
            schedule = schedules.new_schedule(spec, changes.now)
            if schedule.next_at is None:
                raise schedules.never_runs(spec, changes.now)
            if schedule.next_at < changes.now - timedelta(seconds=spec.definition.grace_seconds):
                # Retention removes a schedule that has finished, and the next apply must not run it again.
                raise Conflict("schedule: its time has passed; remove it from the folder")
            if not await changes.add([schedule]):
                raise Conflict("name: a schedule of that name has just been created; apply again")
        notes = ["it stays paused"] if schedule.paused else []
        self._report("schedule", spec.name, schedule.id, before, written(schedule), *notes)

    async def _check_needs(self, file: WorkflowFile, variables: VariableEdit) -> None:
        for name in sorted(file.workflow.variables_used.names - variables.stored.keys()):
            self._problems.append(f"{file.where}: reads $vars.{name}, which is not set")
        for reference in sub_workflows_of(file.workflow):
            if not await self._edit.published(reference.id):
                self._problems.append(f"{file.where}: {reference} is missing, or not published")
        handler = file.workflow.settings.error_workflow_id
        if handler and (fault := await fault_of_error_workflow(self._edit, handler)):
            self._problems.append(f"{file.where}: the error workflow {handler} {fault}")

    async def _check_still_hears(self, file: WorkflowFile, before: Row | None) -> None:
        """What is not in the folder may report its failures to this workflow."""
        if not (before and ErrorTrigger.TYPE in (before["published"] or "")):
            return
        if (fault := await fault_of_error_workflow(self._edit, file.id)) and (user := await self._reporter_to(file.id)):
            self._problems.append(f"{file.where}: it {fault}, and is the error workflow of {user}")

    async def _reporter_to(self, workflow_id: str) -> str | None:
        if workflow_id == self._default_error_workflow:
            return _DEFAULT
        for workflow in await self._edit.published_mentioning(workflow_id):
            if workflow.settings.error_workflow_id == workflow_id:
                return f"the workflow {workflow.id}"
        name = await self._session.fetchval("applied.schedule_that_needs", workflow_id)
        schedule = await self._session.fetchrow("schedules.by_names", [name])
        is_named = (
            schedule and json.loads(schedule["target"]).get(ERROR_WORKFLOW) == workflow_id
        )  # it may only start it
        return f"the schedule {name}" if is_named else None

    async def _check_retired_are_unused(self) -> None:
        for change in self._changes:
            if change["change"] == "retired" and (user := await self._user_of(change["kind"], change["name"])):
                self._problems.append(f"the {change['kind']} {change['name']} cannot be retired: {user} needs it")

    async def _user_of(self, kind: Kind, name: str) -> str | None:
        if kind == "schedule":
            return None
        if (kind, name) == ("workflow", self._default_error_workflow):
            return _DEFAULT
        for workflow in await self._edit.published_mentioning(name):
            needed = workflow.variables_used.names if kind == "variable" else {it.id for it in workflows_of(workflow)}
            if name in needed:
                return f"the workflow {workflow.id}"
        schedule = kind == "workflow" and await self._session.fetchval("applied.schedule_that_needs", name)
        return f"the schedule {schedule}" if schedule else None


def _running(row: Row) -> Json:
    document: dict[str, Json] = json.loads(row["published"] or row["draft"])
    return document | {"published": bool(row["published"]), "archived": bool(row["archived_at"])}


def _columns(keys: Sequence[tuple[Kind, str]]) -> tuple[list[Kind], list[str]]:
    return [kind for kind, _ in keys], [each for _, each in keys]
