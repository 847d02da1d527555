"""All that can be said about a workflow in a file without a database."""

from collections.abc import Iterator

from app.platform.settings import Settings
from app.services.workflows.activation import NoTrigger, activation_of
from app.services.workflows.files import WorkflowFile
from app.services.workflows.references import credentials_of, workflows_of
from engine.expressions import Evaluator
from engine.model.errors import InvalidWorkflow
from engine.model.problems import Problem
from engine.model.workflow import Workflow
from engine.run.check import check_workflow
from engine.run.check.connections import connection_warnings
from engine.run.check.javascript import javascript_problems
from engine.run.check.keys import misspelt_keys
from engine.run.check.saving import memory_warnings


async def problems_in(file: WorkflowFile, evaluator: Evaluator, settings: Settings) -> list[Problem]:
    """Those that keep it from running come first, and then the warnings, node by node."""
    workflow = file.workflow
    found = list(check_workflow(workflow))
    if not any(problem.prevents_running for problem in found):
        found += _trigger_problems(workflow, settings.timezone)
    found += misspelt_keys(file.document, workflow)
    found += connection_warnings(workflow)
    found += memory_warnings(workflow)
    found += await javascript_problems(workflow, evaluator, settings.env_allow)
    positions: dict[str | None, int] = {name: position for position, name in enumerate(workflow.nodes)}
    return sorted(found, key=lambda problem: (not problem.prevents_running, positions.get(problem.node, -1)))


def needs_of(workflow: Workflow) -> Iterator[Problem]:
    for needed, node in (*credentials_of(workflow).items(), *workflows_of(workflow).items()):
        yield Problem("needs", f"needs {needed}", node)


def _trigger_problems(workflow: Workflow, timezone: str) -> list[Problem]:
    try:
        activation_of(workflow, timezone)
    except NoTrigger:
        return [] if workflow.nodes else [Problem("invalid", "it has no nodes that do anything")]
    except InvalidWorkflow as error:
        return error.found
    return []
