"""An execution's queue of node runs, and the inputs that wait for a node's other inputs.

It changes only by *moves*, which the log holds, so a replay never has to work out the order again.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from msgspec import Struct, field

from engine.model.errors import CorruptHistory
from engine.model.values import Json
from engine.model.workflow import Workflow

# In place of an output's number: one empty item, on which `v0` runs a branch that was not taken.
BLANK = -1

# What the end of a node run does to the agenda. An `output` is one of that run's.
#   ["first" or "last", node, output]      a run on that output joins that end of the agenda
#   ["hold", node, output, input, inputs]  the output is held at one of the node's inputs
#   ["first" or "last", node]              a run takes the oldest that is held at each input
Move: TypeAlias = list[Json]


class Source(NamedTuple):
    """Where an input's items are: one output of one run of a node."""

    node: str
    run: int
    output: int


class PendingRun(NamedTuple):
    node: str
    sources: tuple[Source | None, ...]  # one for each input


def sources_from(stored: Iterable[Json]) -> tuple[Source | None, ...]:
    return tuple(Source(*each) if each else None for each in stored)


class Agenda(Struct):
    workflow: Workflow
    pending: deque[PendingRun] = field(default_factory=deque)
    held: dict[str, list[deque[Source]]] = field(default_factory=dict)  # by node, then by input

    @property
    def next(self) -> PendingRun | None:
        return self.pending[0] if self.pending else None

    def take(self) -> PendingRun:
        return self.pending.popleft()

    def apply(self, move: Move, ended: str, run: int) -> None:
        """`ended` and `run` name the node run that made the move."""
        match move:
            case [("first" | "last") as end, node, output]:
                self._add(end, PendingRun(node, (Source(ended, run, output),)))
            case ["hold", node, output, input_, inputs]:
                self.held.setdefault(node, [deque() for _ in range(inputs)])[input_].append(Source(ended, run, output))
            case [("first" | "last") as end, node] if node in self.held:
                self._add(end, self._release(node))
            case _:
                raise CorruptHistory(f"the agenda cannot make the move {move}")

    def clear(self) -> None:
        self.pending.clear()
        self.held.clear()

    def nodes_ahead(self) -> set[str]:
        """Every node that may still run."""
        nodes = {*self.held, *(pending.node for pending in self.pending)}
        return nodes.union(*map(self.workflow.downstream, nodes))

    def dump(self) -> Json:
        held = {node: [[list(each) for each in queue] for queue in inputs] for node, inputs in self.held.items()}
        return {
            "steps": [[node, [each and list(each) for each in sources]] for node, sources in self.pending],
            "held": held,
        }

    def restore(self, dumped: Json) -> None:
        """It may come from another version of the workflow, whose nodes and inputs this one lacks."""
        nodes = self.workflow.nodes
        self.pending = deque(
            PendingRun(node, sources_from(sources)) for node, sources in dumped["steps"] if node in nodes
        )
        self.held = {}
        for node, stored in dumped["held"].items():
            count = self.workflow.input_counts.get(node, 0)
            inputs = [deque(Source(*each) for each in queue) for queue in (stored + [[]] * count)[:count]]
            if any(inputs):
                self.held[node] = inputs

    def _add(self, end: str, pending: PendingRun) -> None:
        (self.pending.appendleft if end == "first" else self.pending.append)(pending)

    def _release(self, node: str) -> PendingRun:
        inputs = self.held[node]
        pending = PendingRun(node, tuple(queue.popleft() if queue else None for queue in inputs))
        if not any(inputs):
            del self.held[node]
        return pending
