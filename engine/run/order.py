"""Decides what runs after a node. The decision goes into the log, so a change here leaves stored executions alone.

Under `v1` the agenda is a stack, so a branch runs to its end first; under `v0` it is a queue. What is delivered to a
node with several inputs is held until each input has something, or nothing else is left.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice

from engine.history.agenda import BLANK, Agenda, Move, Source
from engine.history.state import NodeRun
from engine.model.values import Outputs
from engine.nodes.mcp.trigger import McpTrigger
from engine.nodes.registry import find_node_type


def moves_after(agenda: Agenda, node: str, outputs: Outputs, runs: Mapping[str, Sequence[NodeRun]]) -> list[Move]:
    """`node` is the trigger, or the next on the agenda. The agenda is left as it is."""
    workflow = agenda.workflow
    if not runs and workflow.nodes[node].type == McpTrigger.TYPE:  # it runs once more, to use the tool
        return [["first", node, 0]]
    if not (workflow.input_counts or agenda.held):  # most workflows, in which nothing waits for another input
        end = "first" if workflow.settings.execution_order == "v1" else "last"
        edges, count = workflow.edges_in_order.get(node, ()), len(outputs)
        return [[end, target, output] for output, target, _ in edges if output < count and outputs[output]]
    return _Planner(agenda, node, outputs, runs).plan()


class _Planner:
    def __init__(self, agenda: Agenda, node: str, outputs: Outputs, runs: Mapping[str, Sequence[NodeRun]]) -> None:
        self._agenda = agenda
        self._workflow = agenda.workflow
        self._node = node
        self._outputs = outputs
        self._runs = runs
        self._depth_first = agenda.workflow.settings.execution_order == "v1"
        self._held = {target: list(map(deque.copy, inputs)) for target, inputs in agenda.held.items()}
        self._moves: list[Move] = []

    def plan(self) -> list[Move]:
        """Every connection that carries items is a delivery of its own."""
        outputs = self._outputs
        for output, target, input_ in self._workflow.edges_in_order.get(self._node, ()):
            # Under `v0`, any input but the first also hears of an empty output.
            if output < len(outputs) and (outputs[output] or (input_ and not self._depth_first)):
                self._deliver(output, target, input_)
        if self._held and len(self._agenda.pending) <= 1 and not self._pending():
            self._release_incomplete()
        return self._moves

    def _deliver(self, output: int, target: str, input_: int) -> None:
        end = "first" if self._depth_first else "last"
        if not (inputs := self._workflow.input_counts.get(target)):
            self._moves.append([end, target, output])
            return
        is_first = target not in self._held
        held = self._held.setdefault(target, [deque() for _ in range(inputs)])
        held[input_].append(Source(self._node, len(self._runs.get(self._node, ())), output))
        self._moves.append(["hold", target, output, input_, inputs])
        if all(held):
            self._moves.append([end, target])
            for queue in held:
                queue.popleft()
            if not any(held):
                del self._held[target]
        elif is_first and not self._depth_first:
            self._start_other_inputs(target, input_)

    def _pending(self) -> set[str]:
        """The nodes that have a run pending, once the moves so far are made."""
        planned = (move[1] for move in self._moves if move[0] != "hold")
        return {*planned, *(pending.node for pending in islice(self._agenda.pending, 1, None))}

    def _has_run(self, node: str) -> bool:
        return node == self._node or node in self._runs

    def _has_items(self, source: Source) -> bool:
        runs = self._runs.get(source.node, ())
        return bool((runs[source.run].outputs if source.run < len(runs) else self._outputs)[source.output])

    def _release_incomplete(self) -> None:
        """One node at a time, upstream first, since its output may complete another."""
        able = list(filter(self._can_run_incomplete, self._held))
        downstream = self._workflow.downstream
        unfed = (node for node in able if not any(node in downstream(other) for other in able if other != node))
        if able:
            self._moves.append(["last", next(unfed, able[0])])

    def _can_run_incomplete(self, node: str) -> bool:
        held = self._held[node]
        if not self._depth_first:
            return bool(held[0] or self._has_run(node)) and any(self._has_items(queue[0]) for queue in held if queue)
        waiting = self._workflow.nodes[node]
        node_type = find_node_type(waiting)  # a disabled node may be of any type
        return node_type is None or all(held[: node_type.required_inputs(waiting)])

    def _start_other_inputs(self, node: str, fed: int) -> None:
        """Under `v0`, a branch that leads to an empty input and is not under way is started from its top."""
        for number, predecessors in sorted(self._workflow.predecessors[node].items()):
            for feeder in predecessors if number != fed else ():
                if top := self._idle_top_of(feeder):
                    self._moves.append(["last", top, BLANK])

    def _idle_top_of(self, node: str) -> str | None:
        under_way = {self._node, *self._pending()}
        branch: list[str] = []
        while node not in under_way:
            if self._has_run(node) or node in branch:
                return branch[-1] if branch else None
            branch.append(node)
            if not (predecessors := self._workflow.predecessors.get(node)):
                return node
            # The way up leads out of a loop, and not around it.
            candidates, looped = predecessors[max(predecessors)], self._workflow.downstream(node)
            node = ([each for each in candidates if each not in looped] or candidates)[-1]
        return None
