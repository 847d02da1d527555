"""Runs one workflow on a private instance with a temporary database, so that it cannot affect a server's work."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from app.platform.settings import Settings
from app.server.instance import Instance, Role, open_instance
from app.services.drafts.manual import Draft, ManualOptions, manual_cause
from app.services.executions.journal import execution_stream, replay
from app.services.variables import NewVariable, editing_variables
from app.services.workflow_tests.comparing import unmet
from app.services.workflow_tests.credentials import StandInCredentials
from app.services.workflow_tests.mocks import MockedNetwork
from app.services.workflow_tests.skipping import SkippingClock
from app.services.workflow_tests.spec import WorkflowTest
from app.services.workflows import listing
from app.services.workflows.files import WorkflowFile, prefixing_errors
from app.services.workflows.references import sub_workflows_of
from engine.context.runtime import Runtime
from engine.history.state import Execution
from engine.model.credentials import Credentials
from engine.model.parsing import parse_workflow
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.database.migrate import migrate

_POLL_SECONDS = 0.02


async def run_once(
    settings: Settings,
    files: Sequence[WorkflowFile],
    options: ManualOptions,
    credentials: Credentials,
    variables: Mapping[str, str],
) -> Execution:
    """Runs the first of `files`, which may call the others. Returns once nothing more can happen."""
    async with open_instance(settings, Role.WORKER, credentials) as instance:
        return await _run(instance, files, options, variables)


async def run_test(
    settings: Settings, files: Sequence[WorkflowFile], test: WorkflowTest, until: str | None
) -> tuple[Execution, list[str]]:
    """The same with the test's stand-ins. Also gives all that differs from what the test expects."""
    network = MockedNetwork(test.http)
    credentials = StandInCredentials(test.credentials, settings.workflow_environment)

    def stand_in(runtime: Runtime, clock: DatabaseClock, database: Database) -> Runtime:
        return replace(runtime, http=network, clock=SkippingClock(clock, database))

    if test.now:
        await _set_clock(settings.database_url, test.now)
    async with open_instance(settings, Role.WORKER, credentials, stand_in=stand_in) as instance:
        options = ManualOptions(test.trigger, test.input, test.pins, until)
        execution = await _run(instance, files, options, test.variables)
    return execution, [*network.problems(), *unmet(test.expect, execution)]


async def _run(
    instance: Instance, files: Sequence[WorkflowFile], options: ManualOptions, variables: Mapping[str, str]
) -> Execution:
    await _make_callable(instance, files)
    async with editing_variables(instance.log) as edit:
        for key, value in variables.items():
            await edit.create(NewVariable.read({"key": key, "value": value}, "variables"))
    published = await instance.catalog.published(files[0].id)
    assert published is not None
    draft = Draft(published.workflow, files[0].document)
    with prefixing_errors(files[0].where):
        cause = manual_cause(draft, options, None, instance.clock.datetime(), instance.settings.timezone)
    execution_id = await instance.executor.ids.next()
    stream = execution_stream(execution_id)
    async with instance.working():
        await instance.executor.start(execution_id, cause)
        await _wait(instance, until_end_of=stream)
        history = await instance.log.read(stream)  # it may be erased while its sub-workflows run on
        await _wait(instance)
    return await replay(instance.catalog, history)


async def _set_clock(database_url: str, now: datetime) -> None:
    async with Database(database_url) as database:
        await migrate(database)
        await database.fetch("workflow_tests.create_clock")
        await database.fetch("workflow_tests.set_clock", now.timestamp())
        await database.fetch("workflow_tests.use_clock")


def missing_sub_workflows(files: Iterable[WorkflowFile]) -> set[str]:
    """The ids of the sub-workflows that `files` call and do not hold."""
    files = list(files)
    return {each.id for file in files for each in sub_workflows_of(file.workflow)} - {file.id for file in files}


async def with_stored_children(database: Database, files: Sequence[WorkflowFile]) -> list[WorkflowFile]:
    found, asked = list(files), set[str]()
    while wanted := missing_sub_workflows(found) - asked:
        asked |= wanted
        for workflow_id in wanted:
            if row := await listing.look_up(database, workflow_id, published=True):
                document = json.loads(row["published"])
                workflow = parse_workflow(document, workflow_id=workflow_id)
                found.append(WorkflowFile(f"workflow {workflow_id}", document, workflow))
    return found


async def _wait(instance: Instance, until_end_of: str | None = None) -> None:
    database, clock = instance.database, instance.runtime.clock
    while await database.fetchval("executions.any_can_go_on"):
        if until_end_of and not await database.fetchval("executions.is_unfinished", until_end_of):
            return
        if isinstance(clock, SkippingClock):
            await clock.skip_if_idle()
            instance.executor.worker.wake()
        await asyncio.sleep(_POLL_SECONDS)


async def _make_callable(instance: Instance, files: Sequence[WorkflowFile]) -> None:
    """Publishes them without switching on their schedules, which would start executions of their own."""
    for file in files:
        with prefixing_errors(file.where):
            async with instance.editor.edit() as edit:
                await edit.save(file.id, file.document)
                version_id = (await edit.lock(file.id))["draft_version_id"]
        await instance.database.fetch("workflows.set_published_version", file.id, version_id)
