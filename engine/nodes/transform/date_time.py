"""Date & Time: formats dates and calculates with them. Luxon does the work, in the sandbox."""

from collections.abc import Callable, Iterator, Mapping

from engine.context.itemwise import ScriptedNode, with_json
from engine.context.node_context import NodeContext
from engine.context.parameters import check_choice, choice, in_use, needed_by, require, unsupported_options
from engine.context.scripts import Scripts, script
from engine.expressions import DateText
from engine.model.conversion import as_text
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow

# Each operation of version 2, and the field that takes its result unless another is named.
_OPERATIONS = {
    "getCurrentDate": "currentDate",
    "addToDate": "newDate",
    "subtractFromDate": "newDate",
    "formatDate": "formattedDate",
    "roundDate": "roundedDate",
    "getTimeBetweenDates": "timeDifference",
    "extractDate": "datePart",
}
# The parameters of each, besides that field and the options.
_NEEDS: Mapping[str, tuple[str, ...]] = {
    "getCurrentDate": ("includeTime",),
    "addToDate": ("magnitude", "timeUnit", "duration"),
    "subtractFromDate": ("magnitude", "timeUnit", "duration"),
    "formatDate": ("date", "format"),
    "roundDate": ("date", "mode", "toNearest", "to"),
    "getTimeBetweenDates": ("startDate", "endDate", "units"),
    "extractDate": ("date", "part"),
}
_OLD_NEEDS: Mapping[str, tuple[str, ...]] = {
    "format": ("custom", "toFormat"),
    "calculate": ("operation", "duration", "timeUnit"),
}


class DateTime(ScriptedNode):
    TYPE = "n8n-nodes-base.dateTime"
    VERSIONS = (1, 2)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters, options = self.parameters_in_use(node), node.parameters.get("options", {})
        if node.type_version == 1:
            check_choice(parameters, "operation", "add", "subtract")
            require(parameters, "value")
            yield from unsupported_options(options, ("fromFormat", "fromTimezone", "toTimezone"))
        else:
            if "magnitude" in _NEEDS[choice(parameters, "operation", *_OPERATIONS)]:
                require({"timeUnit": "days"} | parameters, "magnitude", "timeUnit")
            check_choice(parameters, "mode", "roundDown", "roundUp")
            yield from unsupported_options(options, ("includeInputFields", "timezone", "fromFormat", "isoString"))

    def parameters_in_use(self, node: Node) -> dict[str, Json]:
        if node.type_version == 1:
            needed = _OLD_NEEDS[choice(node.parameters, "action", *_OLD_NEEDS)]
            return in_use(node.parameters, "action", "value", "dataPropertyName", "options", *needed)
        needed = _NEEDS[choice(node.parameters, "operation", *_OPERATIONS)]
        if "format" in needed:
            needed = (*needed, *needed_by(node.parameters, "format", {"custom": ["customFormat"]}))
        return in_use(node.parameters, "operation", "outputFieldName", "options", *needed)

    def keeps_files(self, node: Node) -> bool:
        return node.type_version == 1 or bool(node.parameters.get("options", {}).get("includeInputFields"))

    async def resolve(self, context):
        return await context.resolve(self.parameters_in_use(context.node))

    def plan(
        self, context: NodeContext, parameters: dict[str, Json], item: Item, scripts: Scripts
    ) -> Callable[[], dict[str, Json]]:
        if context.node.type_version == 1:
            call = scripts.call(script("date_time_1", "read_date", "read_loosely"), parameters)
            kept, name = item["json"], parameters.get("dataPropertyName", "data")
        else:
            operation = choice(parameters, "operation", *_OPERATIONS)
            dates = [name for name, value in parameters.items() if isinstance(value, DateText)]
            now = round(context.now() * 1000)
            call = scripts.call(script("date_time_2", "read_date", "read_loosely"), operation, parameters, dates, now)
            kept = item["json"] if parameters.get("options", {}).get("includeInputFields") else {}
            name = parameters.get("outputFieldName", _OPERATIONS[operation])
        return lambda: with_json(item if self.keeps_files(context.node) else {}, {**kept, as_text(name): call.result()})


NODE_TYPES = [DateTime()]
