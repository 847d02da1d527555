from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import DependsOnItem, Parameters
from engine.model.values import Json, Outputs
from engine.model.workflow import MAIN, Node, Workflow
from engine.nodes.packaged.approvals import ask, question_problems, sends_and_waits
from engine.nodes.packaged.connecting import OPEN_SOCKETS, ConnectedRun, likely_mistakes
from engine.nodes.packaged.declaration import declaration_of
from engine.nodes.packaged.running import NodeRun
from engine.packages.catalog import PackagedType, Version


class PackagedNode(NodeType[Parameters]):
    BASE: type[Parameters] | None = None  # the parameters that are ours to read
    IS_SUPPORTED_TRIGGER = False

    def __init__(self, packaged: PackagedType, version: Version) -> None:
        super().__init__()
        self.packaged, self.version = packaged, version
        self.TYPE, self.TITLE, self.__doc__ = packaged.name, packaged.title, packaged.summary
        self.VERSIONS = dict.fromkeys(version.numbers, declaration_of(version, self.BASE))
        self.INPUTS = _main_ports(version.description["inputs"], "input")
        self.OUTPUTS = _main_ports(version.description["outputs"], "output")
        self.CREDENTIALS = [each["name"] for each in version.description.get("credentials", ())]

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        yield from likely_mistakes(node)
        if "trigger" in self.version.description["group"] and not self.IS_SUPPORTED_TRIGGER:
            why = ": it keeps a connection open" if "trigger" in self.version.methods else ""
            yield Unsupported(f'the trigger "{node.type}" is not supported{why}')
        if sends_and_waits(node):
            yield from question_problems(node)

    def purpose(self, node: Node) -> str:
        """Such as "Append a row in Google Sheets"."""
        chosen = {"resource": node.parameters.get("resource"), "operation": node.parameters.get("operation")}
        described: Json = {}
        for name in chosen:
            described = next(
                (each for each in self.version.description["properties"] if _is_shown(each, name, chosen)), {}
            )
            chosen[name] = chosen[name] or described.get("default")
        options = (each for each in described.get("options", ()) if each.get("value") == chosen["operation"])
        action = next((each.get("action") or each["name"] for each in options), None)
        return f"{action} in {self.TITLE}" if action else super().purpose(node)

    def output_count(self, node: Node) -> int:
        if isinstance(self.version.description["outputs"], str):
            raise DependsOnItem("only the package can tell how many outputs the node has")
        return len(self.OUTPUTS)

    async def execute(self, context: NodeContext) -> Outputs:
        context.need_package(self.packaged.package)
        if sends_and_waits(context.node):
            return await ask(context)
        return await (ConnectedRun if self.TYPE in OPEN_SOCKETS else NodeRun)(context).outputs()


def _is_shown(described: Json, name: str, chosen: dict[str, Json]) -> bool:
    resources = described.get("displayOptions", {}).get("show", {}).get("resource")
    return described["name"] == name and (not resources or chosen["resource"] in resources)


def _main_ports(described: Json, word: str) -> list[str]:
    """An expression stands for one."""
    kinds = (
        [MAIN]
        if isinstance(described, str)
        else [each if isinstance(each, str) else each["type"] for each in described]
    )
    count = kinds.count(MAIN)
    return [word] if count == 1 else [f"{word} {number}" for number in range(1, count + 1)]
