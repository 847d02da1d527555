"""What a workflow needs beside itself: credentials, and other workflows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app.services.credentials.kinds import KINDS
from app.services.workflows.files import WorkflowFile
from engine.context.node_type import WorkflowCaller
from engine.inbound.guards import signing_of
from engine.model.credentials import Reference, reference_of
from engine.model.workflow import Workflow
from engine.nodes.network.http_request.authentication import GENERIC_TYPES
from engine.nodes.registry import nodes_of_kind


class WorkflowReference(NamedTuple):
    role: str
    id: str

    def __str__(self) -> str:
        return f"the {self.role} {self.id}"


def credentials_of(workflow: Workflow) -> dict[Reference, str | None]:
    """Each with the first node that names it."""
    found: dict[Reference, str | None] = {}
    for node in workflow.nodes.values():
        for type_name, given in node.credentials.items():
            if given and not node.disabled:
                found.setdefault(reference_of(node, type_name), node.name)
    if signature := workflow.settings.onceward.webhook_signature:
        found.setdefault(signing_of(signature).credential, None)
    return found


def types_for(reference: Reference) -> Sequence[str]:
    """In HTTP Request, a generic credential stands in for the type of a service."""
    return [reference.type] if reference.type in KINDS else [reference.type, *GENERIC_TYPES]


def sub_workflows_of(workflow: Workflow) -> dict[WorkflowReference, str | None]:
    """Each with the first node that calls it. Those that an expression chooses are known only when it runs."""
    found: dict[WorkflowReference, str | None] = {}
    for node, caller in nodes_of_kind(workflow, WorkflowCaller):
        if workflow_id := caller.fixed_workflow_id(node):
            found.setdefault(WorkflowReference("sub-workflow", workflow_id), node.name)
    return found


def workflows_of(workflow: Workflow) -> dict[WorkflowReference, str | None]:
    handler = workflow.settings.error_workflow_id
    return sub_workflows_of(workflow) | ({WorkflowReference("error workflow", handler): None} if handler else {})


def children_first(files: Iterable[WorkflowFile]) -> list[WorkflowFile]:
    """Orders sub-workflows before their callers. A cycle is broken at an arbitrary point."""
    unvisited = {file.id: file for file in files}
    ordered = []
    while unvisited:
        path = [unvisited.pop(next(iter(unvisited)))]
        while path:
            if child := next((each.id for each in workflows_of(path[-1].workflow) if each.id in unvisited), None):
                path.append(unvisited.pop(child))
            else:
                ordered.append(path.pop())
    return ordered
