"""Reads a deployment, and finds all that is wrong with it before anything is locked."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.services.credentials.store import CredentialStore
from app.services.deploying.shapes import Definition, Deployment, Kind
from app.services.schedules.references import check_credentials
from app.services.schedules.spec import NewSchedule, Spec
from app.services.variables import NewVariable
from app.services.workflows.checking import problems_in
from app.services.workflows.editing import name_of
from app.services.workflows.files import WorkflowFile, prefixing_errors
from app.services.workflows.importing import missing_credentials
from app.services.workflows.listing import WORKFLOW_ID
from engine.expressions import Evaluator
from engine.model.parsing import parse_workflow
from scheduler.database import Database


@dataclass
class Wanted:
    workflows: list[WorkflowFile] = field(default_factory=list)
    schedules: list[Spec] = field(default_factory=list)
    variables: list[NewVariable] = field(default_factory=list)
    sources: dict[tuple[Kind, str], Definition] = field(default_factory=dict)  # by kind and name

    def add(self, definition: Definition) -> None:
        document = definition.document
        if definition.kind == "workflow":
            if not (isinstance(name := document.get("id"), str) and WORKFLOW_ID.fullmatch(name)):
                raise BadInput("id: must be 1 to 64 letters, digits, hyphens and underscores")
            workflow = parse_workflow(document, workflow_id=name)
            self.workflows.append(WorkflowFile(definition.file, document, replace(workflow, name=name_of(workflow))))
        elif definition.kind == "schedule":
            self.schedules.append(NewSchedule.read(document).spec())
            name = self.schedules[-1].name
        else:
            self.variables.append(NewVariable.read(document))
            name = self.variables[-1].key
        if (other := self.sources.setdefault((definition.kind, name), definition)) is not definition:
            raise BadInput(f"the {definition.kind} {name} is also in {other.file}")


class Problems(list[str]):
    """Collects refusals, so that one run names them all."""

    @contextmanager
    def of(self, file: str) -> Iterator[None]:
        try:
            with prefixing_errors(file):
                yield
        except BadInput as problem:
            self.append(str(problem))

    def refuse(self) -> None:
        if self:
            raise BadInput("\n".join(self))


async def checked(
    deployment: Deployment, database: Database, credentials: CredentialStore, settings: Settings
) -> Wanted:
    wanted, problems = Wanted(), Problems()
    for definition in deployment.definitions:
        with problems.of(definition.file):
            wanted.add(definition)
    problems += [each async for each in _problems_of_workflows(wanted, credentials, settings)]
    for spec in wanted.schedules:
        with problems.of(wanted.sources["schedule", spec.name].file):
            await check_credentials(database, {"": spec.target})
    problems.refuse()
    return wanted


async def _problems_of_workflows(
    wanted: Wanted, credentials: CredentialStore, settings: Settings
) -> AsyncIterator[str]:
    async with Evaluator() as evaluator:
        for file in wanted.workflows:
            for problem in await problems_in(file, evaluator, settings):
                yield f"{file.where}: {'warning: ' if problem.kind == 'warning' else ''}{problem}"
            for missing in await missing_credentials(file, credentials):
                yield f"{file.where}: {missing}"
