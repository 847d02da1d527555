"""One try of one packaged node."""

from collections import deque
from collections.abc import Callable

from engine import protocol
from engine.context.asks import Answer
from engine.context.node_context import NodeContext
from engine.context.static_data import Kind
from engine.context.tools import ToolSpec
from engine.expressions.volatile import is_volatile
from engine.history.calls import digest_of
from engine.hosting.secrets import KnownSecrets
from engine.hosting.start import workflow_for_host
from engine.hosting.tasks import error_of
from engine.hosting.values import expressions_in_use, expressions_of, outcomes_of, until_supplied
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import MAX_NESTING, Json, Outputs, fields_of, is_too_deep
from engine.model.workflow import Node, per_node
from engine.nodes.ai.memory import Remembering
from engine.nodes.packaged.agent import AgentGateway
from engine.nodes.packaged.sub_nodes import stand_in_for, sub_nodes_of
from engine.nodes.remote.conversation import run_remotely

_KINDS: tuple[Kind, ...] = ("global", "node")
# The expressions that a node turned out to need beyond its parameters, so that its next run need not start twice.
_found_before: Callable[[Node], deque[str]] = per_node(lambda _: deque(maxlen=16))


class NodeRun:
    def __init__(self, context: NodeContext, answer_url: str = "") -> None:
        """With an `answer_url` the node may send that link, and ask to wait for the answer."""
        self.asks_to_wait = False
        self._context = context
        self._answer_url = answer_url
        self._secrets = KnownSecrets(answer_url)
        self._values: dict[str, list[Json]] = {}
        self._unrecorded: dict[str, tuple[str, Json]] = {}  # by key: a name and a value
        self._static_data: dict[Kind, Json] | None = None
        self._sub_nodes = sub_nodes_of(context, context.node.name)
        self._remembering = Remembering(context)

    async def outputs(self) -> Outputs:
        with self._remembering:
            return await self._outputs()

    async def _outputs(self) -> Outputs:
        """A node that will get another try must stop at its first error, even if it is set to go on."""
        context = self._context
        goes_on = context.node.error_policy != "stopWorkflow"
        hosted, tools, _ = self._sub_nodes
        for name in tools:
            tools[name] = await self._current_spec(context.workflow.nodes[name]) or tools[name]
        described = (each.description for each in tools.values() if is_expression(each.description))
        own = [*expressions_in_use(context.node), *_found_before(context.node)]
        await self._evaluate(list(dict.fromkeys([*own, *expressions_of(hosted), *described])))
        try:
            return await self._run(goes_on and context.attempt.number >= context.node.tries)
        except NodeError as error:
            if context.attempt.number >= context.node.tries or context.fails_node(error):
                raise
        return await self._run(goes_on)

    async def _current_spec(self, node: Node) -> ToolSpec | None:
        """A function that is published anew meanwhile must not change what the model was told."""
        context = self._context
        if spec := await context.type_of(node).current_spec(node, context.published):
            return ToolSpec(*self._pinned(context, digest_of(node.name)[:32], "a tool's description", list(spec)))
        return None

    async def _run(self, goes_on: bool) -> Outputs:
        return self._finish(await until_supplied(lambda: self._run_once(goes_on), self._supply))

    async def _run_once(self, goes_on: bool) -> Json:
        context = self._context
        ending = await run_remotely(context, context.open_host, self._start(goes_on), new_answer=self._new_answer)
        if isinstance(ending, protocol.Failed):
            raise error_of(ending.error, self._secrets.hide)
        return ending.result

    async def _supply(self, missing: Json) -> None:
        if "expression" in missing:
            _found_before(self._context.node).append(missing["expression"])
            await self._evaluate([missing["expression"]])
        else:
            self._static_data = {kind: await self._context.static_data(kind) for kind in _KINDS}

    def _start(self, goes_on: bool) -> dict[str, Json]:
        context = self._context
        hosted, tools, connections = self._sub_nodes
        workflow = workflow_for_host(context.workflow, context.timezone, [context.node, *hosted], connections)
        workflow["nodes"] += (stand_in_for(context.workflow.nodes[name], spec) for name, spec in tools.items())
        workflow["nodes"][0]["onError"] = "continueRegularOutput" if goes_on else "stopWorkflow"
        return {
            "task": "execute",
            "workflow": {**workflow, "staticData": self._static_data},
            "node": context.node.name,
            "inputs": [context.items, *map(context.items_at, context.sources[1:])],
            "values": self._values,
            "tools": {name: spec._asdict() for name, spec in tools.items()},
            "streams": context.caller_takes_a_stream,
            "salt": context.scoped(""),
            "now": self._pinned(context, "clock", "the time", int(context.now() * 1000)),
            "executionId": context.execution_id,
            "publicUrl": context.public_url,
            "answerUrl": self._answer_url,
        }

    def _new_answer(self) -> Answer:
        gateway = AgentGateway(self._context, self._secrets, self._record_pinned, self._values_of)
        return self._remembering.before(gateway.answer)

    async def _evaluate(self, expressions: list[str]) -> None:
        self._values |= await self._values_of(self._context, expressions)

    async def _values_of(self, context: NodeContext, expressions: list[str]) -> dict[str, list[Json]]:
        values = {}
        for expression in expressions:
            values[expression] = outcomes = await outcomes_of(context, expression, max(len(context.items), 1))
            if is_volatile(expression):
                values[expression] = self._pinned(context, digest_of(expression)[:32], "an expression", outcomes)
        return values

    def _pinned(self, context: NodeContext, key: str, name: str, value: Json) -> Json:
        """What a request may depend on must come out the same after a crash, and in a retry."""
        if record := context.steps.records.get(key := context.scoped(key)):
            return record["outcome"]["result"]
        return self._unrecorded.setdefault(key, (name, value))[1]

    def _record_pinned(self) -> None:
        """Only once there is an effect, so a node that merely computes logs nothing but its output."""
        while self._unrecorded:
            key, (name, value) = self._unrecorded.popitem()
            self._context.steps.finish(key, name, "value", {"result": value})

    def _finish(self, result: Json) -> Outputs:
        self.asks_to_wait = bool(result.get("waitsUntil"))
        if self.asks_to_wait and not self._answer_url:
            raise NodeError("this node waits in a way that is not supported")
        if is_too_deep(result):
            raise NodeError(f"the node's output is nested more than {MAX_NESTING} levels deep")
        for kind in _KINDS if self._static_data else ():
            self._context.save_static_data(kind, result["staticData"][kind])
        outputs: Outputs = result["outputs"]
        for item in (each for items in outputs for each in items if "error" in fields_of(each)):
            item["json"] = self._secrets.hide(item["json"])  # an error may quote the request
        return outputs
