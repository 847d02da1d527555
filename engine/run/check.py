"""Whether a workflow can run here. Nothing unsupported is ever skipped in silence."""

from collections.abc import Container, Iterator
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from engine.model.errors import NodeError
from engine.model.workflow import Node, Workflow
from engine.nodes import node_type_of, node_types
from engine.run.saving import saving_problems

_Kind = TypeVar("_Kind")


def problems_of(workflow: Workflow, only: Container[str] | None = None) -> Iterator[str]:
    timezone = workflow.timezone("UTC")
    if not is_timezone(timezone):
        yield f'settings.timezone: "{timezone}" is not an IANA time zone'
    yield from saving_problems(workflow.settings)
    for node in workflow.nodes.values():
        if not node.disabled and (only is None or node.name in only):
            yield from (f'node "{node.name}": {problem}' for problem in _problems_of_node(node, workflow))


def nodes_of_kind(workflow: Workflow, kind: type[_Kind]) -> Iterator[tuple[Node, _Kind]]:
    """The enabled nodes whose type is a `kind`, such as a kind of trigger."""
    for node in workflow.nodes.values():
        node_type = node_types().get(node.type)
        if isinstance(node_type, kind) and not node.disabled:
            yield node, node_type


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _problems_of_node(node: Node, workflow: Workflow) -> Iterator[str]:
    try:
        yield from node_type_of(node).problems(node, workflow)
    except NodeError as error:
        yield str(error)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        yield f"its parameters do not have the layout of version {node.type_version:g} ({error})"
