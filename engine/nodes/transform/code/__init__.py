"""Code, and the older Function and Function Item: run a user's JavaScript, once for all items or once for each."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import choice
from engine.model.errors import NodeError
from engine.model.values import Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.transform.code.results import output_of
from engine.nodes.transform.code.run import run_script
from engine.nodes.transform.code.script import Script

_ALL_ITEMS, _EACH_ITEM = "runOnceForAllItems", "runOnceForEachItem"
_WHOLE_INPUT = re.compile(r"^(?![ \t]*(?://|/\*|\*)).*?(\$input\.(?:all|first|last|itemMatching))\b", re.MULTILINE)


class _ScriptNode(NodeType, ABC):
    @abstractmethod
    def script(self, node: Node) -> Script: ...

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        self.script(node)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        script = self.script(context.node)
        if script.per_item and not script.legacy and (method := _use_of_whole_input(script.code)):
            raise NodeError(f'{method}() works only in the mode "Run Once for All Items": use $input.item')
        return [output_of(context, script, await run_script(context, script))]


class Code(_ScriptNode):
    TYPE = "n8n-nodes-base.code"
    VERSIONS = (1, 2)

    def script(self, node: Node) -> Script:
        if node.type_version > 1 or "jsCode" not in node.parameters:  # version 1 has no choice of language
            if "python" in str(node.parameters.get("language")):
                raise NodeError("Python is not supported in the Code node, only JavaScript")
            choice(node.parameters, "language", "javaScript")
        mode = choice(node.parameters, "mode", _ALL_ITEMS, _EACH_ITEM)
        return Script(_code(node, "jsCode", ""), per_item=mode == _EACH_ITEM, legacy=False)


class Function(_ScriptNode):
    TYPE = "n8n-nodes-base.function"
    VERSIONS = (1,)

    def script(self, node: Node) -> Script:
        default = "items.forEach((item) => item.json.myNewField = 1); return items;"
        return Script(_code(node, "functionCode", default), per_item=False, legacy=True)


class FunctionItem(_ScriptNode):
    TYPE = "n8n-nodes-base.functionItem"
    VERSIONS = (1,)

    def script(self, node: Node) -> Script:
        return Script(_code(node, "functionCode", "return { ...item, myNewField: 1 };"), per_item=True, legacy=True)


def _code(node: Node, name: str, default: str) -> str:
    """Never an expression, even with a `=` in front."""
    code = node.parameters.get(name, default)
    if not isinstance(code, str):
        raise NodeError(f'"{name}" must be text')
    return code.removeprefix("=")


@functools.lru_cache(maxsize=1024)
def _use_of_whole_input(code: str) -> str | None:
    found = _WHOLE_INPUT.search(code)
    return found[1] if found else None


NODE_TYPES = [Code(), Function(), FunctionItem()]
