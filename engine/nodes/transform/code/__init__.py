"""Code, and the older Function and Function Item: run a user's JavaScript, once for all items or once for each."""

import functools
import re
from collections.abc import Iterable

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.errors import NodeError
from engine.model.values import Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.transform.code.parameters import (
    EACH_ITEM,
    Code1,
    Code2,
    FunctionItemParameters,
    FunctionParameters,
)
from engine.nodes.transform.code.results import output_of
from engine.nodes.transform.code.run import run_script
from engine.nodes.transform.code.script import UserScript
from engine.threads import compute_on

_WHOLE_INPUT = re.compile(r"^(?![ \t]*(?://|/\*|\*)).*?(\$input\.(?:all|first|last|itemMatching))\b", re.MULTILINE)


class Code(NodeType[Code1]):
    """Runs JavaScript, once for all items or once for each, and gives the items that it returns."""

    TYPE = "n8n-nodes-base.code"
    TITLE = "Code"
    VERSIONS = versions(Code1, 1) | versions(Code2, 2)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        if "jsCode" not in node.parameters:  # version 1 has no choice of language, but some exports hold Python in it
            Code2.language.__get__(Code2.as_written(node.parameters))
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = self.parameters(context.node)
        code, per_item = parameters.js_code, parameters.mode == EACH_ITEM
        if per_item and (method := _use_of_whole_input(code)):
            raise NodeError(f'{method}() works only in the mode "Run Once for All Items": use $input.item')
        return await _run(context, UserScript(code, parameters.options, per_item, legacy=False))


class Function(NodeType[FunctionParameters]):
    """The forerunner of Code. It runs JavaScript once for all items."""

    TYPE = "n8n-nodes-base.function"
    TITLE = "Function"
    VERSIONS = versions(FunctionParameters, 1)
    PER_ITEM = False

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = self.parameters(context.node)
        return await _run(context, UserScript(parameters.function_code, parameters.options, self.PER_ITEM, legacy=True))


class FunctionItem(Function):
    """The forerunner of Code. It runs JavaScript once for each item."""

    TYPE = "n8n-nodes-base.functionItem"
    TITLE = "Function Item"
    VERSIONS = versions(FunctionItemParameters, 1)
    PER_ITEM = True


async def _run(context: NodeContext, script: UserScript) -> Outputs:
    outcome = await run_script(context, script)
    return [await compute_on(outcome, output_of, context, script, outcome)]


@functools.lru_cache(maxsize=1024)
def _use_of_whole_input(code: str) -> str | None:
    found = _WHOLE_INPUT.search(code)
    return found[1] if found else None


NODE_TYPES = [Code(), Function(), FunctionItem()]
