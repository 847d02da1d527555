from collections.abc import Callable

from engine.context.itemwise import ScriptedNode, with_json
from engine.context.node_context import NodeContext
from engine.context.node_type import versions
from engine.context.scripts import Scripts, script
from engine.expressions import UNDEFINED
from engine.model.fields import get_field, remove_field, set_field
from engine.model.parameters import Anything, Flag, Options, Parameters, Rows, Text
from engine.model.values import Item


class Renaming(Parameters):
    current_key = Text("The field to rename. `a.b` names a nested one.")
    new_key = Text("Its new name, which may be nested too.")


class PatternOptions(Parameters):
    case_insensitive = Flag("Matches without regard to case.")
    depth = Anything("How many levels of nested keys to rename too. -1 stands for all.", -1)


class Replacement(Parameters):
    IGNORED = ("regExNotice",)

    search_regex = Anything("A JavaScript regular expression to look for in each key.", "", keeps_null=True)
    replace_regex = Anything("What replaces its first match. `$1` stands for the first group.", "", keeps_null=True)
    options = Options(PatternOptions, fixed=True)


class RenameOptions(Parameters):
    regex_replacement = Rows("Renamings by pattern, made one after the other.", Replacement, "replacements", fixed=True)


class RenameKeysParameters(Parameters):
    keys = Rows("The fields to rename by name.", Renaming, "key", strict=False)
    additional_options = Options(RenameOptions, fixed=True)


class RenameKeys(ScriptedNode[RenameKeysParameters]):
    """Renames fields one by one, and then by regular expressions."""

    TYPE = "n8n-nodes-base.renameKeys"
    TITLE = "Rename Keys"
    VERSIONS = versions(RenameKeysParameters, 1)

    def plan(
        self, context: NodeContext, parameters: RenameKeysParameters, item: Item, scripts: Scripts
    ) -> Callable[[], Item]:
        fields = item["json"].copy()
        for key in parameters.keys:
            old, new = key.current_key, key.new_key
            if old and new and old != new and (value := get_field(item["json"], old)) is not UNDEFINED:
                remove_field(fields, old)
                set_field(fields, new, value)
        replacements = [
            [each.search_regex, each.replace_regex, each.options.case_insensitive, each.options.depth]
            for each in parameters.additional_options.regex_replacement
        ]
        call = scripts.call(script("rename_keys", beside=__file__), fields, replacements) if replacements else None
        return lambda: with_json(item, call.result() if call else fields)


NODE_TYPES = [RenameKeys()]
