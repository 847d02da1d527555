from typing import NamedTuple, Self

from engine.context.children import NO_ANCESTRY
from engine.context.node_type import versions
from engine.context.triggers.called import CalledTrigger
from engine.history import events
from engine.history.state import Execution
from engine.model.errors import Failure, error_object
from engine.model.javascript import round_trip
from engine.model.parameters import Parameters
from engine.model.values import Outputs
from engine.model.workflow import Workflow


class FailureReport(NamedTuple):
    """An execution that failed, timed out or became a dead letter."""

    execution_id: str
    workflow: Workflow
    mode: events.Mode
    ancestry: events.Ancestry
    retry_of: str | None
    last_node: str
    error: Failure

    @classmethod
    def of(cls, execution: Execution) -> Self | None:
        if execution.error is None or execution.cancel_requested:
            return None
        created, last_node = execution.created, (execution.agenda.next or execution.runs[-1]).node
        ancestry = created.ancestry or NO_ANCESTRY
        return cls(
            execution.id, execution.workflow, created.mode, ancestry, created.retry_of, last_node, execution.error
        )

    def handler_id(self) -> str | None:
        """The error workflow, which by default is the workflow itself. A failure that it caused does not restart it."""
        if self.mode == "manual":
            return None
        workflow = self.workflow
        handler_id = workflow.settings.error_workflow_id
        if handler_id is None:
            if not any(node.type == ErrorTrigger.TYPE and not node.disabled for node in workflow.nodes.values()):
                return None
            handler_id = workflow.id
        return None if handler_id in self.ancestry["handlers"] else handler_id


class ErrorTrigger(CalledTrigger[Parameters]):
    """Begins an error workflow. Its item describes the `execution` that failed, and its `workflow`."""

    TYPE = "n8n-nodes-base.errorTrigger"
    TITLE = "Error Trigger"
    VERSIONS = versions(Parameters, 1)

    def trigger(self, report: FailureReport, url: str) -> Outputs:
        error = error_object(report.error)
        if node := report.workflow.nodes.get(report.last_node):
            error["node"] = {
                "name": node.name,
                "type": node.type,
                "typeVersion": round_trip(node.type_version),
                "id": node.id,
            }
        execution = {
            "id": report.execution_id,
            "url": url,
            "error": error,
            "lastNodeExecuted": report.last_node,
            "mode": report.mode,
            **({"retryOf": report.retry_of} if report.retry_of else {}),
        }
        return [
            [{"json": {"execution": execution, "workflow": {"id": report.workflow.id, "name": report.workflow.name}}}]
        ]


NODE_TYPES = [ErrorTrigger()]
