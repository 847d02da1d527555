"""A script, what it starts with, and the answers to what it asks while it runs."""

import base64
import functools

from msgspec import Struct

from engine.context.binary import new_file
from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.context.static_data import Data, Kind
from engine.expressions.prefetch import prefetch
from engine.expressions.variables import without_file_data
from engine.model.errors import NodeError
from engine.model.values import Json, pack_json, pack_large_json

_KINDS: tuple[Kind, ...] = ("global", "node")


class UserScript(Struct, frozen=True):
    code: str
    options: CallOptions
    per_item: bool
    legacy: bool  # it belongs to a Function or Function Item node
    tool: dict[str, Json] | None = None  # for a Code Tool: the agent's `item`, and the `query`


class ScriptHost:
    """Gives a script its input, and answers its questions. The sandbox's side is `js/realm/code/script.js`."""

    def __init__(self, context: NodeContext, script: UserScript) -> None:
        self._context = context
        self._script = script
        self._variables = context.variables()
        self._static_data: dict[str, Data] = {}
        workflow = self._variables.scope.execution.workflow
        self.starts_small = context.has_small_input and not script.tool
        self.owner = str(workflow.id)
        self.realm = f"{workflow.id}/{workflow.version_id}"

    @functools.cached_property
    def start(self) -> dict[str, Json]:
        context, script = self._context, self._script
        items = self._variables.scope.items if script.tool else context.items
        packed = (pack_json if self.starts_small else pack_large_json)([without_file_data(item) for item in items])
        return {
            "code": script.code,
            "perItem": script.per_item,
            "legacy": script.legacy,
            "continues": not context.fails_node(NodeError("any")),
            "facts": self._variables.facts(),
            "tool": script.tool,
            "itemCount": len(items),
            "input": packed.decode(),  # as text, to be parsed only if read
            "prefetched": self._prefetched(),
        }

    async def load_static_data(self) -> None:
        """Loads it before the script starts, because a running script cannot wait for the database."""
        code = self._script.code
        if "etWorkflowStaticData" in code:
            named = [kind for kind in _KINDS if kind in code]
            self._static_data = {kind: await self._context.static_data(kind) for kind in named or _KINDS}

    def save_static_data(self, outcome: dict[str, Json]) -> None:
        for kind in _KINDS:
            if kind in self._static_data and isinstance(value := outcome.get("staticData", {}).get(kind), dict):
                self._context.save_static_data(kind, value)

    def answer(self, question: Json) -> Json:
        match question:
            case ["start"]:
                return self.start
            case ["staticData", kind]:
                if kind not in self._static_data:
                    raise NodeError(f"the script must spell out $getWorkflowStaticData('{kind}')")
                return self._static_data[kind]
            case ["newFile", signature, name, mime_type]:
                return new_file(base64.b64decode(signature), name, mime_type)
        return self._variables.answer(question)

    def _prefetched(self) -> dict[str, Json]:
        """What the script is likely to read of other nodes. It has its input already."""
        code = self._script.code
        if "$(" not in code and "$node[" not in code:
            return {}
        mentions = code.replace("$input", "").replace("$json", "")
        return prefetch((("", mentions, ""),), self._variables, list(range(len(self._context.items))))
