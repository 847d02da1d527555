"""Luxon does the work, in the sandbox."""

from collections.abc import Callable

from engine.context.itemwise import ScriptedNode, with_json
from engine.context.node_context import NodeContext
from engine.context.node_type import versions
from engine.context.scripts import Scripts, script
from engine.expressions import DateText
from engine.model.conversion import as_text
from engine.model.parameters import Parameters
from engine.model.values import Item, Json
from engine.nodes.transform.date_time.parameters import OUTPUT_FIELDS, Version1, Version2


class DateTime1(ScriptedNode[Version1]):
    """Formats a date, or moves it by some time, and adds the result to each item."""

    TYPE = "n8n-nodes-base.dateTime"
    TITLE = "Date & Time"
    VERSIONS = versions(Version1, 1)

    def plan(self, context: NodeContext, parameters: Version1, item: Item, scripts: Scripts) -> Callable[[], Item]:
        call = scripts.call(_script("version_1"), _with_defaults(parameters))
        return lambda: with_json(item, {**item["json"], parameters.data_property_name: call.result()})


class DateTime2(ScriptedNode[Version2]):
    """Gives the current date, or formats, moves, rounds, compares or takes apart the dates of each item."""

    TYPE = DateTime1.TYPE
    TITLE = DateTime1.TITLE
    VERSIONS = versions(Version2, 2)

    def plan(self, context: NodeContext, parameters: Version2, item: Item, scripts: Scripts) -> Callable[[], Item]:
        dates = [name for name, value in parameters.json.items() if isinstance(value, DateText)]
        call = scripts.call(_script("version_2"), _with_defaults(parameters), dates, round(context.now() * 1000))
        named = parameters.output_field_name
        name = OUTPUT_FIELDS[parameters.operation] if named is None else as_text(named)
        kept: Item = item if parameters.options.include_input_fields else {"json": {}}
        return lambda: with_json(kept, {**kept["json"], name: call.result()})


def _script(name: str) -> str:
    return script(name, "read_date", "read_loosely", beside=__file__)


def _with_defaults(parameters: Parameters) -> dict[str, Json]:
    return {name: each.default for name, each in parameters.DECLARED.items()} | parameters.json


NODE_TYPES = [DateTime1(), DateTime2()]
