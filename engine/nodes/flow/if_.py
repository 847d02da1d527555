"""If and Filter: send each item to the first output if it meets the conditions, and to the second if not."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, in_use, unsupported_options
from engine.context.scripts import Scripts
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.conditions import Router, route, typed, untyped

# What counts is the copy of each that the conditions hold.
_OPTIONS = ("ignoreCase", "caseSensitive", "looseTypeValidation")


class If(NodeType):
    TYPE = "n8n-nodes-base.if"
    VERSIONS = (1, 2, 2.1, 2.2, 2.3)
    # Version 1's parameter that combines conditions, and its values for all of them and for any.
    COMBINATOR = ("combineOperation", "all", "any")

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters = self._parameters_in_use(node)
        if node.type_version == 1:
            check_choice(node.parameters, *self.COMBINATOR)
            yield from untyped.problems(parameters)
        else:
            yield from unsupported_options(parameters.get("options", {}), _OPTIONS)
            yield from typed.problems(parameters.get("conditions", {}))

    def output_count(self, node: Node) -> int:
        return 2

    async def execute(self, context: NodeContext) -> Outputs:
        def prepare(parameters: dict[str, Json], scripts: Scripts) -> Router:
            if context.node.type_version == 1:
                test = untyped.prepare(parameters, choice(parameters, *self.COMBINATOR) == self.COMBINATOR[1], scripts)
            else:
                test = typed.prepare(parameters.get("conditions", {}), scripts)
            return lambda: [0 if test() else 1]

        return await route(context, self._parameters_in_use(context.node), 2, prepare, failures_to=1)

    def _parameters_in_use(self, node: Node) -> dict[str, Json]:
        return in_use(node.parameters, "conditions", self.COMBINATOR[0] if node.type_version == 1 else "options")


class Filter(If):
    """Its second output only records what was dropped: nothing can be connected to it."""

    TYPE = "n8n-nodes-base.filter"
    COMBINATOR = ("combineConditions", "AND", "OR")

    def output_count(self, node: Node) -> int:
        return 1


NODE_TYPES = [If(), Filter()]
