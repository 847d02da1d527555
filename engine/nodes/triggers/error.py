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
    error_workflow: str | None = None  # the one that its schedule names

    @classmethod
    def of(cls, execution: Execution) -> Self | None:
        if execution.error is None or execution.cancel_requested:
            return None
        created, last_node = execution.created, (execution.agenda.next or execution.runs[-1]).node
        ancestry = created.ancestry or NO_ANCESTRY
        origin = created.mode, ancestry, created.retry_of
        return cls(execution.id, execution.workflow, *origin, last_node, execution.error, created.error_workflow)

    def handler_ids(self, default: str) -> list[str]:
        """The error workflows, of which the first that can start is told. None hears of a failure that it caused.

        A workflow with an Error Trigger is its own. A sub-workflow's failure reaches `default` through its parent.
        """
        if self.mode == "manual":
            return []
        workflow = self.workflow
        has_trigger = any(node.type == ErrorTrigger.TYPE and not node.disabled for node in workflow.nodes.values())
        own = workflow.settings.error_workflow_id or (workflow.id if has_trigger else None)
        ranked = dict.fromkeys([self.error_workflow, own, None if self.ancestry["awaited_by"] else default])
        return [each for each in ranked if each and each not in self.ancestry["handlers"]]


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
