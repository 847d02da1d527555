from collections.abc import Iterable, Sequence

from engine.context.node_type import versions
from engine.context.triggers.called import CalledTrigger
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parameters import Anything, Choice, Parameters, Rows, Text
from engine.model.values import Item, Json, fields_of
from engine.model.workflow import Node, Workflow


class _Input(Parameters):
    IGNORED = ("type",)  # the calling node converts the values

    name = Text("The field's name.", fixed=True)


class EntryParametersV1(Parameters):
    IGNORED = ("events",)

    return_output = Choice(
        "Whether the caller gets the items of the last node's last run, or of all its runs, as it always does from "
        "version 1.2 on.",
        "lastRunOnly",
        "allRuns",
        fixed=True,
        strict=False,
    )

    def field_names(self) -> list[str]:
        """None at all means that it takes whatever it is given."""
        return []


class EntryParameters(EntryParametersV1):
    input_source = Choice(
        "Which fields of the caller's items it keeps: those that are listed, those of an example, or all.",
        *("workflowInputs", "jsonExample", "passthrough"),
        fixed=True,
    )
    workflow_inputs = Rows(
        "The fields. One that an item lacks becomes null.",
        _Input,
        under="values",
        when=input_source.is_("workflowInputs"),
        fixed=True,
    )
    json_example = Anything(
        "An object with the fields, or its JSON.", "{}", when=input_source.is_("jsonExample"), fixed=True
    )

    def field_names(self) -> list[str]:
        if self.input_source == "jsonExample":
            return list(convert(self.json_example, "object", "the JSON example"))
        return [each.name for each in self.workflow_inputs]


class ExecuteWorkflowTrigger(CalledTrigger[EntryParametersV1]):
    """Begins a sub-workflow, with the items that an Execute Workflow node gives it."""

    TYPE = "n8n-nodes-base.executeWorkflowTrigger"
    TITLE = "Execute Workflow Trigger"
    VERSIONS = versions(EntryParametersV1, 1) | versions(EntryParameters, 1.1, 1.2)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        self.parameters(node).field_names()
        return ()


_TRIGGER = ExecuteWorkflowTrigger()


def enter(workflow: Workflow, caller_id: str, items: Sequence[Item]) -> tuple[str, list[Item]]:
    """The trigger's name, and what it makes of the items. A field that is UNDEFINED is left out."""
    if not _may_call(workflow, caller_id):
        raise NodeError(f'the settings of the sub-workflow "{workflow.name}" do not let this workflow call it')
    triggers = (node for node in workflow.nodes.values() if node.type == ExecuteWorkflowTrigger.TYPE)
    trigger = next((node for node in triggers if not node.disabled), None)
    if trigger is None:
        raise NodeError(f'the sub-workflow "{workflow.name}" has no Execute Workflow Trigger')
    return trigger.name, as_declared(trigger, items)


def as_declared(trigger: Node, items: Sequence[Item]) -> list[Item]:
    """With the fields that the trigger lists, if it lists any."""
    declared = _TRIGGER.parameters(trigger).field_names()
    entered: list[Item] = []
    for index, item in enumerate(items):
        fields: Json = {name: fields_of(item).get(name) for name in declared} if declared else item["json"]
        entered.append(without_undefined({**item, "json": fields, "pairedItem": {"item": index}}))
    return entered


def without_undefined(item: Item) -> Item:
    fields = fields_of(item)
    defined = {name: value for name, value in fields.items() if value is not UNDEFINED}
    return item if len(defined) == len(fields) else {**item, "json": defined}


def _may_call(workflow: Workflow, caller_id: str) -> bool:
    settings = workflow.settings
    if caller_id == workflow.id:
        return True
    if settings.caller_policy == "workflowsFromAList":
        return caller_id in map(str.strip, settings.caller_ids.split(","))
    return settings.caller_policy != "none"


NODE_TYPES = [_TRIGGER]
