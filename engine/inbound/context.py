"""What a node may use while it decides whether to accept a call, before anything is written."""

from msgspec import Struct
from msgspec.structs import replace

from engine.context.runtime import Runtime
from engine.expressions import Scope
from engine.history.agenda import PendingRun, Source
from engine.history.events import ExecutionCreated
from engine.history.state import Execution, NodeRun
from engine.model.values import Json, Outputs
from engine.model.workflow import Workflow


class CallContext(Struct):
    """The id and the secret are those that the execution has, or will have if the call starts it."""

    runtime: Runtime
    workflow: Workflow
    node: str
    execution_id: str
    secret: str
    resumed: Execution | None = None

    async def resolve(self, template: Json, outputs: Outputs) -> Json:
        """Evaluates `template` as the next node would, had this one given `outputs`."""
        runtime, now = self.runtime, self.runtime.clock.now()
        execution = self._as_if_run(outputs, now)
        output = next(number for number, items in enumerate(outputs) if items)
        source = Source(self.node, len(execution.runs_by_node[self.node]) - 1, output)
        timezone = self.workflow.timezone(runtime.timezone)
        scope = Scope(execution, PendingRun(self.node, (source,)), timezone, now, public_url=runtime.public_url)
        return (await runtime.evaluator.resolve(template, scope, [0]))[0]

    def _as_if_run(self, outputs: Outputs, now: float) -> Execution:
        workflow, execution = self.workflow, self.resumed
        if execution is None:
            created = ExecutionCreated(
                workflow.id, workflow.version_id, "webhook", self.node, outputs, now, self.secret
            )
            return Execution.begin(self.execution_id, workflow, created)
        pending = execution.agenda.next
        sources = pending.sources if pending and pending.node == self.node else ()
        paired: Outputs = [[{**item, "pairedItem": {"item": 0}} for item in items] for items in outputs]
        runs = [*execution.runs_by_node.get(self.node, ()), NodeRun(self.node, sources, now, 0, paired)]
        return replace(execution, runs_by_node=execution.runs_by_node | {self.node: runs})
