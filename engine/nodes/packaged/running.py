"""One try of one packaged node."""

from engine import protocol
from engine.context.asks import Answer
from engine.context.node_context import NodeContext
from engine.context.static_data import Kind
from engine.expressions.volatile import is_volatile
from engine.history.calls import digest_of
from engine.hosting.secrets import KnownSecrets
from engine.hosting.start import workflow_for_host
from engine.hosting.tasks import error_of
from engine.hosting.values import expressions_of, outcomes_of
from engine.model.errors import NodeError
from engine.model.values import MAX_NESTING, Json, Outputs, fields_of, is_too_deep
from engine.nodes.packaged.recording import RecordingGateway
from engine.nodes.remote.conversation import run_remotely

MOST_FOUND_EXPRESSIONS = 200  # that are not parameters, such as those inside an HTML template

_KINDS: tuple[Kind, ...] = ("global", "node")


class NodeRun:
    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._secrets = KnownSecrets()
        self._values: dict[str, list[Json]] = {}
        self._unrecorded: dict[str, tuple[str, Json]] = {}  # by key: a name and a value
        self._static_data: dict[Kind, Json] | None = None

    async def outputs(self) -> Outputs:
        """A node that will get another try must stop at its first error, even if it is set to go on."""
        context = self._context
        goes_on = context.node.error_policy != "stopWorkflow"
        await self._evaluate(expressions_of([context.node]))
        try:
            return await self._run(goes_on and context.attempt.number >= context.node.tries)
        except NodeError as error:
            if context.attempt.number >= context.node.tries or context.fails_node(error):
                raise
        return await self._run(goes_on)

    async def _run(self, goes_on: bool) -> Outputs:
        for _ in range(MOST_FOUND_EXPRESSIONS):
            context, start = self._context, self._start(goes_on)
            ending = await run_remotely(context, context.open_host, start, new_answer=self._new_answer)
            if isinstance(ending, protocol.Failed):
                raise error_of(ending.error, self._secrets.hide)
            match ending.result.get("missing"):
                case {"expression": expression}:
                    await self._evaluate([expression])
                case {"staticData": _}:
                    self._static_data = {kind: await context.static_data(kind) for kind in _KINDS}
                case _:
                    return self._finish(ending.result)
        raise NodeError(f"the node evaluates more than {MOST_FOUND_EXPRESSIONS} different expressions of its own")

    def _start(self, goes_on: bool) -> dict[str, Json]:
        context = self._context
        workflow = workflow_for_host(context.workflow, context.timezone, [context.node])
        workflow["nodes"][0]["onError"] = "continueRegularOutput" if goes_on else "stopWorkflow"
        return {
            "task": "execute",
            "workflow": {**workflow, "staticData": self._static_data},
            "node": context.node.name,
            "inputs": [context.items, *map(context.items_at, context.sources[1:])],
            "values": self._values,
            "now": self._pinned("clock", "the time", int(context.now() * 1000)),
            "executionId": context.execution_id,
            "publicUrl": context.public_url,
        }

    def _new_answer(self) -> Answer:
        return RecordingGateway(self._context, self._secrets, self._record_pinned).answer

    async def _evaluate(self, expressions: list[str]) -> None:
        for expression in expressions:
            outcomes = await outcomes_of(self._context, expression, max(len(self._context.items), 1))
            if is_volatile(expression):
                outcomes = self._pinned(digest_of(expression)[:32], "an expression", outcomes)
            self._values[expression] = outcomes

    def _pinned(self, key: str, name: str, value: Json) -> Json:
        """What a request may depend on must come out the same after a crash, and in a retry."""
        if record := self._context.steps.records.get(key):
            return record["outcome"]["result"]
        return self._unrecorded.setdefault(key, (name, value))[1]

    def _record_pinned(self) -> None:
        """Only once there is an effect, so a node that merely computes logs nothing but its output."""
        while self._unrecorded:
            key, (name, value) = self._unrecorded.popitem()
            self._context.steps.finish(key, name, "value", {"result": value})

    def _finish(self, result: Json) -> Outputs:
        if result.get("waitsUntil"):
            raise NodeError("this node waits in a way that is not supported")
        if is_too_deep(result):
            raise NodeError(f"the node's output is nested more than {MAX_NESTING} levels deep")
        for kind in _KINDS if self._static_data else ():
            self._context.save_static_data(kind, result["staticData"][kind])
        outputs: Outputs = result["outputs"]
        for item in (each for items in outputs for each in items if "error" in fields_of(each)):
            item["json"] = self._secrets.hide(item["json"])  # an error may quote the request
        return outputs
