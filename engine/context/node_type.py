"""What a node type is: its description, and its behaviour. An instance serves all nodes of the type at once."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar, Unpack

from engine.context.node_context import NodeContext
from engine.expressions import EvaluationOptions, Resolved
from engine.expressions.template import Template, parse_template
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.parameters.prepared import VARYING, prepare
from engine.model.values import Json, Outputs, paired
from engine.model.workflow import Node, Workflow, per_node
from engine.threads import collect

Declared = TypeVar("Declared", bound=Parameters, covariant=True)
_Written = TypeVar("_Written", bound=Parameters)


def versions(parameters: type[Declared], *numbers: float) -> dict[float, type[Declared]]:
    return dict.fromkeys(numbers, parameters)


def split_expressions(written: _Written) -> tuple[Template, Callable[[Json], _Written]]:
    """The template to evaluate for each item, and what makes that item's parameters of the result."""
    template = parse_template(written.json)
    return template, prepare(type(written)(template.fill([VARYING] * len(template.strings))))


class Resolver(Protocol):
    """Evaluates a node's expressions: the context of its run, or that of a trigger before any run."""

    @property
    def node(self) -> Node: ...

    async def resolve(
        self, template: Json, indexes: Sequence[int] | None = None, **options: Unpack[EvaluationOptions]
    ) -> Resolved: ...


class PerItem(Generic[Declared]):
    """The parameters for each item. Reading those of an item whose expression failed raises its error."""

    def __init__(self, make: Callable[[Json], Declared], resolved: Resolved | None) -> None:
        self._make = make
        self._resolved = resolved

    def __getitem__(self, position: int) -> Declared:
        return self._make(self._resolved and self._resolved[position])


class NodeType(Generic[Declared]):
    """A subclass's docstring describes the node to users. Versions that differ much are subclasses with one TYPE."""

    TYPE: str
    TITLE: str
    VERSIONS: Mapping[float, type[Declared]]
    INPUTS: Sequence[str] = ("input",)
    OUTPUTS: Sequence[str] = ("output",)  # not counting the error output
    CREDENTIALS: Sequence[str] = ()  # the types that it can use
    INTERNAL = False  # only Onceward's own workflows may use it, so users are not told of it

    def __init__(self) -> None:
        self._as_written = per_node(lambda node: self._declared(node).as_written(node.parameters))
        self._split = per_node(lambda node: split_expressions(self._as_written(node)))

    def _declared(self, node: Node) -> type[Declared]:
        return self.VERSIONS.get(node.type_version) or self.VERSIONS[max(self.VERSIONS)]

    def parameters(self, node: Node) -> Declared:
        """For use before any item exists. Reading one that is an expression raises DependsOnItem."""
        return self._as_written(node)

    async def resolve(
        self, context: Resolver, indexes: Sequence[int] | None = None, **options: Unpack[EvaluationOptions]
    ) -> PerItem[Declared]:
        """For each input item, or for those at `indexes`."""
        template, make = self._split(context.node)
        return PerItem(make, await context.resolve(template, indexes, **options) if template.strings else None)

    async def resolve_once(self, context: Resolver, **options: Unpack[EvaluationOptions]) -> Declared:
        """For the first item."""
        return (await self.resolve(context, [0], **options))[0]

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        """What the declaration cannot say. It is asked only about parameters that fit, and may raise the last one."""
        return ()

    def purpose(self, node: Node) -> str:
        """What the node does, for a model that has it as a tool."""
        return (self.__doc__ or self.TITLE).partition("\n")[0]

    def input_count(self, node: Node) -> int:
        return len(self.INPUTS)

    def output_count(self, node: Node) -> int:
        return len(self.OUTPUTS)

    def required_inputs(self, node: Node) -> int:
        """How many of its first inputs must have items, when nothing is left to run that could give the rest any."""
        return 0

    async def execute(self, context: NodeContext) -> Outputs:
        return [await collect(map(paired, context.items, itertools.count()))]


class WorkflowCaller(ABC):
    """A node type that starts another workflow, which must be published before the one that calls it."""

    @abstractmethod
    def fixed_workflow_id(self, node: Node) -> str | None:
        """None if only a run can tell."""


class Trigger(NodeType[Declared]):
    """A node at which executions begin."""

    INPUTS: Sequence[str] = ()
