"""Rename Keys: renames fields one by one, and then by regular expressions."""

from collections.abc import Callable, Iterator

from engine.context.itemwise import ScriptedNode, with_json
from engine.context.node_context import NodeContext
from engine.context.parameters import rows, unsupported_options
from engine.context.scripts import Scripts, script
from engine.expressions import UNDEFINED
from engine.model.conversion import as_text
from engine.model.fields import get_field, remove_field, set_field
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow


class RenameKeys(ScriptedNode):
    TYPE = "n8n-nodes-base.renameKeys"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("additionalOptions") or {}, ("regexReplacement",))
        for replacement in _replacements(node.parameters):
            yield from unsupported_options(replacement.get("options", {}), ("caseInsensitive", "depth"))

    async def resolve(self, context):
        return await context.resolve(context.node.parameters)

    def plan(
        self, context: NodeContext, parameters: dict[str, Json], item: Item, scripts: Scripts
    ) -> Callable[[], dict[str, Json]]:
        fields = item["json"].copy()
        for key in rows(parameters, "keys", "key"):
            old, new = as_text(key.get("currentKey")), as_text(key.get("newKey"))
            if old and new and old != new and (value := get_field(item["json"], old)) is not UNDEFINED:
                remove_field(fields, old)
                set_field(fields, new, value)
        if replacements := _replacements(parameters):
            call = scripts.call(script("rename_keys"), fields, replacements)
            return lambda: with_json(item, call.result())
        return lambda: with_json(item, fields)


def _replacements(parameters: dict[str, Json]) -> list[dict[str, Json]]:
    return rows(parameters.get("additionalOptions") or {}, "regexReplacement", "replacements")


NODE_TYPES = [RenameKeys()]
