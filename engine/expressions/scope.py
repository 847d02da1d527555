"""What an expression can see of its execution."""

import itertools
from typing import ClassVar

from msgspec import Struct, field

from engine.history.agenda import PendingRun, Source
from engine.history.lineage import ItemAddress, Lineage
from engine.history.state import Execution, NodeRun
from engine.model.errors import NodeError
from engine.model.labels import Labels
from engine.model.values import Item, Json
from engine.model.workflow import Node


class Memo:
    """Caches that outlast a node run. They live for as long as one `Execution` object."""

    _numbers: ClassVar = itertools.count()

    def __init__(self) -> None:
        self.number = next(self._numbers)  # the sandbox caches items under it
        self.lineage = Lineage()


class Scope(Struct):
    """The execution so far, and the node run that is under way."""

    execution: Execution
    pending: PendingRun
    timezone: str
    now: float
    memo: Memo = field(default_factory=Memo)
    public_url: str = ""
    labels: Labels = field(default_factory=lambda: Labels({}))
    tool_arguments: Json = None  # what `$fromAI` reads

    @property
    def source(self) -> Source | None:
        """Where the items of the node's first input are."""
        return self.pending.sources[0] if self.pending.sources else None

    @property
    def items(self) -> list[Item]:
        return self.execution.items_at(self.source)

    def node(self, name: str) -> Node:
        if node := self.execution.workflow.nodes.get(name):
            return node
        raise NodeError(f'an expression refers to the node "{name}", which does not exist')

    def runs_of(self, name: str) -> list[NodeRun]:
        if runs := self.execution.runs_by_node.get(self.node(name).name):
            return runs
        raise NodeError(f'an expression reads the node "{name}", which has not run')

    def output_of(self, name: str, output: int | None = None, run: int = -1) -> Source:
        """By default, the latest run of the output that leads to the current node."""
        runs = self.runs_of(name)
        if not -1 <= run < len(runs):
            raise NodeError(f'the node "{name}" has no run {run}')
        if output is None:
            output = self.connected_output(name)
        elif output and not 0 < output < len(runs[run].outputs):
            raise NodeError(f'the node "{name}" has no output {output}')
        return Source(name, run % len(runs), output)

    def items_of(self, source: Source) -> list[Item]:
        outputs = self.runs_of(source.node)[source.run].outputs
        return self.execution.items_at(source) if source.output < len(outputs) else []

    def origin(self, name: str, index: int, source: Source | None = None) -> ItemAddress:
        """The item of the node `name` that an item was made from: by default, an input item."""
        self.runs_of(name)
        source = source or self.source
        if not source or not 0 <= index < len(self.items_of(source)):
            raise NodeError(f'there is no item {index} to follow back to "{name}"')
        return self.memo.lineage.origin(self.execution, ItemAddress(*source, index), name)

    def connected_output(self, name: str) -> int:
        return self.execution.workflow.output_towards(name, self.pending.node)
