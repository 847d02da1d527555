"""Switch: sends each item to the output that a rule or an expression picks."""

from collections.abc import Iterator
from itertools import islice

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import choice, fixed, rows, unsupported_options, whole_number
from engine.context.scripts import Scripts
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.conditions import Router, Test, route, typed, untyped

MAX_OUTPUTS = 1000

_OPTIONS = ("fallbackOutput", "renameFallbackOutput", "allMatchingOutputs", "ignoreCase", "looseTypeValidation")
_DATA_TYPES = ("number", "string", "boolean", "dateTime")


class Switch(NodeType):
    TYPE = "n8n-nodes-base.switch"
    VERSIONS = (1, 2, 3, 3.1, 3.2, 3.3, 3.4)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters = node.parameters
        yield from unsupported_options(parameters.get("options", {}), _OPTIONS)
        self.output_count(node)
        if _is_by_expression(parameters):
            return
        filled = [layout for layout, listed in (parameters.get("rules") or {}).items() if listed]
        if filled and ("values" if node.type_version >= 3 else "rules") not in filled:
            yield "its rules do not have the layout of this version"
        for rule in _rules(node.type_version, parameters):
            if node.type_version >= 3:
                yield from typed.problems(rule.get("conditions") or {})
            else:
                yield from untyped.problems_of_one(choice(parameters, "dataType", *_DATA_TYPES), rule)

    def output_count(self, node: Node) -> int:
        version, parameters = node.type_version, node.parameters
        if version == 1:
            return 4
        if _is_by_expression(parameters):
            name = "outputsAmount" if version == 2 else "numberOutputs"
            return whole_number(fixed(parameters.get(name, 4), name), "the number of outputs", 1, MAX_OUTPUTS)
        has_extra = parameters.get("options", {}).get("fallbackOutput") in ("extra", "=extra")
        return len(_rules(version, parameters)) + has_extra

    async def execute(self, context: NodeContext) -> Outputs:
        version, count = context.node.type_version, self.output_count(context.node)

        def prepare(parameters: dict[str, Json], scripts: Scripts) -> Router:
            if _is_by_expression(parameters):
                return lambda: [_output(parameters.get("output", 0), count)]
            return _by_rules(version, count, parameters, scripts)

        return await route(context, _parameters_in_use(context.node), count, prepare)


def _parameters_in_use(node: Node) -> dict[str, Json]:
    unused = ("rules", "value1", "fallbackOutput") if _is_by_expression(node.parameters) else ("output",)
    return {name: value for name, value in node.parameters.items() if name not in unused}


def _is_by_expression(parameters: dict[str, Json]) -> bool:
    return choice(parameters, "mode", "rules", "expression") == "expression"


def _rules(version: float, parameters: dict[str, Json]) -> list[dict[str, Json]]:
    if version < 3:
        return rows(parameters, "rules", "rules")
    return rows(parameters, "rules", "values") if "rules" in parameters else [{}]


def _by_rules(version: float, count: int, parameters: dict[str, Json], scripts: Scripts) -> Router:
    options = parameters.get("options", {})
    tests = [
        (rule.get("output", 0) if version == 1 else position, _test(version, parameters, rule, scripts))
        for position, rule in enumerate(_rules(version, parameters))
    ]
    fallback = (options if version >= 3 else parameters).get("fallbackOutput", "none")
    otherwise = [] if fallback in ("none", -1) else [count - 1 if fallback == "extra" else fallback]

    def outputs() -> list[int]:
        matching = (output for output, test in tests if test())
        chosen = list(islice(matching, None if options.get("allMatchingOutputs") else 1))
        return [_output(output, count) for output in chosen or otherwise]

    return outputs


def _test(version: float, parameters: dict[str, Json], rule: dict[str, Json], scripts: Scripts) -> Test:
    if version >= 3:
        return typed.prepare(rule.get("conditions") or {}, scripts)
    subject = {"value1": parameters["value1"]} if "value1" in parameters else {}
    return untyped.prepare_one(choice(parameters, "dataType", *_DATA_TYPES), rule | subject, scripts)


def _output(value: Json, count: int) -> int:
    return whole_number(value, "the output index", 0, count - 1)


NODE_TYPES = [Switch()]
