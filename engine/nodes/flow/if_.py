"""If and Filter."""

from collections.abc import Iterator, Sequence

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.scripts import Scripts
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Group, Options, Parameters
from engine.model.values import Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.conditions import Router, route, typed, untyped


class ConditionOptions(Parameters):
    IGNORED = ("ignoreCase", "caseSensitive", "looseTypeValidation")  # what counts is the conditions' own copy


class IfParameters(Parameters):
    IGNORED = ("looseTypeValidation",)

    conditions = Group("What an item is tested for.", typed.Conditions)
    options = Options(ConditionOptions, fixed=True)


class OldIfParameters(Parameters):
    conditions = Group("What an item is tested for, by type.", untyped.Conditions)
    combinator = Choice("Whether all conditions must hold, or one.", "all", "any", name="combineOperation")


class OldFilterParameters(OldIfParameters):
    combinator = Choice("Whether all conditions must hold, or one.", "AND", "OR", name="combineConditions")


class If(NodeType[IfParameters | OldIfParameters]):
    """Sends each item to the first output if it meets the conditions, and to the second if it does not."""

    TYPE = "n8n-nodes-base.if"
    TITLE = "If"
    VERSIONS = versions(OldIfParameters, 1) | versions(IfParameters, 2, 2.1, 2.2, 2.3)
    OUTPUTS: Sequence[str] = ("true", "false")

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        parameters, written = self.parameters(node), node.parameters.get("conditions")
        if isinstance(parameters, IfParameters):
            return typed.problems(parameters.conditions, written)
        return untyped.problems(written)

    async def execute(self, context: NodeContext) -> Outputs:
        return await route(context, self, 2, _router, failures_to=1)


class Filter(If):
    """Keeps the items that meet the conditions."""

    TYPE = "n8n-nodes-base.filter"
    TITLE = "Filter"
    VERSIONS = versions(OldFilterParameters, 1) | versions(IfParameters, 2, 2.1, 2.2, 2.3)
    OUTPUTS = ("kept",)  # a second only records what was dropped, and nothing can be connected to it


def _router(parameters: IfParameters | OldIfParameters, scripts: Scripts) -> Router:
    if isinstance(parameters, IfParameters):
        test = typed.prepare(parameters.conditions, scripts)
    else:
        test = untyped.prepare(parameters.conditions, parameters.combinator in ("all", "AND"), scripts)
    return lambda: [0 if test() else 1]


NODE_TYPES = [If(), Filter()]
