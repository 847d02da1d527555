from collections.abc import Iterator, Sequence
from itertools import islice

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.scripts import Scripts
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.javascript import to_number
from engine.model.parameters import (
    Anything,
    Choice,
    Flag,
    Group,
    Integer,
    Options,
    Parameters,
    Rows,
)
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.conditions import Router, Test, route, typed, untyped

MAX_OUTPUTS = 1000


class SwitchOptions(Parameters):
    IGNORED = ("renameFallbackOutput", "ignoreCase", "looseTypeValidation")

    fallback_output = Anything(
        "Where an item goes that meets no rule: to `none`, to an `extra` output, or to an output's index.", "none"
    )
    all_matching_outputs = Flag("Sends an item to the output of every rule that it meets, and not only the first.")


class AnySwitch(Parameters):
    mode = Choice("Whether rules pick the output, or an expression.", "rules", "expression", fixed=True)
    output = Anything("The output's index, from 0.", 0, when=mode.is_("expression"))
    output_count = Integer(
        "How many outputs there are.", 4, least=1, most=MAX_OUTPUTS, name="numberOutputs", fixed=True, when=output.when
    )
    options = Options(SwitchOptions, fixed=True)


_BY_RULES = AnySwitch.mode.is_("rules")


class Rule(Parameters):
    IGNORED = ("renameOutput", "outputKey")

    conditions = Group("What an item must meet to go to this rule's output.", typed.Conditions)


class SwitchParameters(AnySwitch):
    IGNORED = ("looseTypeValidation",)

    rules = Rows("One rule for each output.", Rule, under="values", when=_BY_RULES).with_default({"values": [{}]})


class OldRule(Parameters):
    IGNORED = ("outputKey",)

    operation = untyped.Comparison.operation
    value2 = untyped.Comparison.value2
    output = Anything("In version 1, the output's index. Later, each rule has its own output.", 0)


class OldSwitchParameters(AnySwitch):
    output_count = Integer(
        "How many outputs there are. Version 1 always has four.",
        4,
        least=1,
        most=MAX_OUTPUTS,
        name="outputsAmount",
        fixed=True,
        when=AnySwitch.output.when,
    )
    data_type = Choice("What the values are.", *untyped.COMPARISONS, fixed=True, when=_BY_RULES)
    value1 = Anything("The value to test.", when=_BY_RULES)
    rules = Rows("The rules, whose defaults are those of If 1.", OldRule, under="rules", when=_BY_RULES)
    fallback_output = Anything("The output for an item that meets no rule, or -1 for none.", -1, when=_BY_RULES)


class Switch(NodeType[SwitchParameters | OldSwitchParameters]):
    """Sends each item to the output that a rule or an expression picks."""

    TYPE = "n8n-nodes-base.switch"
    TITLE = "Switch"
    VERSIONS = versions(OldSwitchParameters, 1, 2) | versions(SwitchParameters, 3, 3.1, 3.2, 3.3, 3.4)
    OUTPUTS = ("one for each rule",)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        parameters, written = self.parameters(node), node.parameters.get("rules")
        if parameters.mode == "expression" or not isinstance(written, dict):
            return
        if any(written.values()) and not parameters.rules:
            yield NodeError("its rules do not have the layout of this version")
        elif isinstance(parameters, SwitchParameters):
            for rule, as_written in zip(parameters.rules, SwitchParameters.rules.listed(written), strict=True):
                yield from typed.problems(rule.conditions, as_written.get("conditions"))

    def output_count(self, node: Node) -> int:
        parameters = self.parameters(node)
        if node.type_version == 1:
            return 4
        if parameters.mode == "expression":
            return parameters.output_count
        return len(parameters.rules) + (parameters.options.json.get("fallbackOutput") in ("extra", "=extra"))

    async def execute(self, context: NodeContext) -> Outputs:
        count, rules_name_outputs = self.output_count(context.node), context.node.type_version == 1

        def prepare(parameters: SwitchParameters | OldSwitchParameters, scripts: Scripts) -> Router:
            if parameters.mode == "expression":
                return lambda: [_index(parameters.output, count)]
            if isinstance(parameters, SwitchParameters):
                tests = list(enumerate(typed.prepare(rule.conditions, scripts) for rule in parameters.rules))
                return _by_rules(tests, parameters.options.fallback_output, parameters.options, count)
            tests = [
                (rule.output if rules_name_outputs else position, _old_test(parameters, rule, scripts))
                for position, rule in enumerate(parameters.rules)
            ]
            return _by_rules(tests, parameters.fallback_output, parameters.options, count)

        return await route(context, self, count, prepare)


def _old_test(parameters: OldSwitchParameters, rule: OldRule, scripts: Scripts) -> Test:
    subject = {name: value for name, value in parameters.json.items() if name == "value1"}
    return untyped.prepare_one(untyped.COMPARISONS[parameters.data_type](rule.json | subject), scripts)


def _by_rules(tests: Sequence[tuple[Json, Test]], fallback: Json, options: SwitchOptions, count: int) -> Router:
    otherwise = [] if fallback in ("none", -1) else [count - 1 if fallback == "extra" else fallback]

    def outputs() -> list[int]:
        matching = (output for output, test in tests if test())
        chosen = list(islice(matching, None if options.all_matching_outputs else 1))
        return [_index(output, count) for output in chosen or otherwise]

    return outputs


def _index(value: Json, count: int) -> int:
    if value in (None, "") or (number := to_number(value)) not in range(count):
        raise NodeError(f"the output index must be a whole number, from 0 to {count - 1:,}, not {shown(value)}")
    return int(number)


NODE_TYPES = [Switch()]
