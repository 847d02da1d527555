from collections.abc import Iterable

from engine.context.calling import CallOptions
from engine.context.node_type import NodeType, versions
from engine.context.tool_context import ToolContext
from engine.context.tools import Tool, ToolSpec, tool_name
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.parameters import Text
from engine.model.values import Json
from engine.model.workflow import Node, Workflow
from engine.nodes.tool_arguments import WithSchema
from engine.nodes.transform.code.parameters import Code2, Source
from engine.nodes.transform.code.results import value_of
from engine.nodes.transform.code.run import run_script
from engine.nodes.transform.code.script import UserScript


class CodeToolParameters(WithSchema):
    IGNORED = ("pythonCode", "name")

    description = Text("Tells the model what the tool is for.", verbatim=True)
    language = Code2.language
    js_code = Source(
        "The script. It reads the model's text or object from `query`, and returns the answer.",
        "return query.toUpperCase();",
    )


class NamedCodeToolParameters(CodeToolParameters):
    name = Text("The tool's name. From version 1.2 on, it is the node's.", fixed=True)


class CodeTool(NodeType[CodeToolParameters], Tool):
    """Lets an agent run JavaScript, in the same sandbox as the Code node."""

    TYPE = "@n8n/n8n-nodes-langchain.toolCode"
    TITLE = "Code Tool"
    VERSIONS = versions(NamedCodeToolParameters, 1, 1.1) | versions(CodeToolParameters, 1.2, 1.3)
    INPUTS = OUTPUTS = ()

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        self.spec(node)
        return ()

    def spec(self, node: Node) -> ToolSpec:
        parameters = self.parameters(node)
        name = parameters.name if isinstance(parameters, NamedCodeToolParameters) else ""
        schema = parameters.schema(all_required=node.type_version >= 1.3)
        return ToolSpec(name or tool_name(node), parameters.description, schema)

    async def use(self, context: ToolContext) -> Json:
        parameters = self.parameters(context.node)
        query = context.arguments if parameters.specify_input_schema else context.arguments.get("input", "")
        script = UserScript(
            parameters.js_code, CallOptions({}), False, False, {"item": context.item_index, "query": query}
        )
        return as_text(value_of(script, await run_script(context, script)))


NODE_TYPES = [CodeTool()]
