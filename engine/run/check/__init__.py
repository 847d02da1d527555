"""Whether a workflow can run here. Nothing unsupported is ever skipped in silence."""

from collections.abc import Container, Iterable, Iterator
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from engine.model.errors import NodeError
from engine.model.parameters import DependsOnItem
from engine.model.problems import Problem
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import node_type_of
from engine.run.check.keys import misspelt_credential_types
from engine.run.check.parameters import parameter_problems
from engine.run.check.saving import saving_problems


def problems_of(workflow: Workflow, only: Container[str] | None = None) -> Iterator[str]:
    """What keeps the workflow from running."""
    return (str(problem) for problem in check_workflow(workflow, only) if problem.prevents_running)


def check_workflow(workflow: Workflow, only: Container[str] | None = None) -> Iterator[Problem]:
    timezone = workflow.timezone("UTC")
    if not is_timezone(timezone):
        yield Problem("invalid", f'settings.timezone: "{timezone}" is not an IANA time zone')
    yield from (Problem("invalid", message) for message in saving_problems(workflow.settings))
    for node in workflow.nodes.values():
        if not node.disabled and (only is None or node.name in only):
            yield from (problem._replace(node=node.name) for problem in _problems_of_node(node, workflow))


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _problems_of_node(node: Node, workflow: Workflow) -> Iterable[Problem]:
    """A node type's own check may meet a value that was already warned of. Its verdict then replaces the warning."""
    return {problem.message: problem for problem in _findings(node, workflow)}.values()


def _findings(node: Node, workflow: Workflow) -> Iterator[Problem]:
    try:
        node_type = node_type_of(node)
        yield from misspelt_credential_types(node, node_type.CREDENTIALS)
        found = list(parameter_problems(node_type.parameters(node), node.parameters))
        yield from found
        if not any(problem.prevents_running for problem in found):
            yield from (error.as_problem() for error in node_type.problems(node, workflow))
    except DependsOnItem:
        pass  # only a run can judge the rest
    except NodeError as error:
        yield error.as_problem()
