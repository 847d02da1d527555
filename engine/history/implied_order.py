"""The moves that a node run implies if its event holds none, as in the logs of release 0.1.0.

This is part of the stored format, mistakes included, and must never change. `engine/run/order.py` decides for new runs.
"""

from collections.abc import Container, Iterator

from engine.history.agenda import BLANK, Agenda, Move
from engine.model.values import Outputs


def implied_moves(agenda: Agenda, node: str, outputs: Outputs, have_run: Container[str]) -> Iterator[Move]:
    """The run is off the agenda and among `have_run`. Each move must be made before the next is asked for."""
    workflow = agenda.workflow
    edges, is_v0 = workflow.edges.get(node, []), workflow.settings.execution_order == "v0"
    if not is_v0:
        edges = sorted(edges, key=lambda edge: workflow.nodes[edge.target].position[::-1], reverse=True)
    end = "last" if is_v0 else "first"
    for output, target, input_ in edges:
        if output >= len(outputs) or not (outputs[output] or (input_ and is_v0)):
            continue
        if target not in workflow.input_counts:
            yield [end, target, output]
            continue
        was_held = target in agenda.held
        yield ["hold", target, output, input_, workflow.input_counts[target]]
        if all(agenda.held[target]):
            yield [end, target]
        elif is_v0 and not was_held:
            predecessors = sorted(workflow.predecessors[target].items())
            others = (each for number, fed in predecessors if number != input_ for each in fed)
            yield from (["last", top, BLANK] for each in others if (top := _idle_top(agenda, each, node, have_run)))
    if not agenda.pending and (able := [each for each in agenda.held if _can_run(agenda, each, have_run)]):
        fed = {each for other in able for each in workflow.downstream(other) - {other}}
        yield ["last", next((each for each in able if each not in fed), able[0])]


def _can_run(agenda: Agenda, node: str, have_run: Container[str]) -> bool:
    first, second, *_ = agenda.held[node]
    if agenda.workflow.settings.execution_order == "v0":
        return bool(first) or node in have_run
    chooses = agenda.workflow.nodes[node].parameters.get("mode") in ("chooseBranch", "=chooseBranch")
    return bool(first and second) or not chooses


def _idle_top(agenda: Agenda, node: str, ended: str, have_run: Container[str]) -> str | None:
    branch: list[str] = []
    while node != ended and all(pending.node != node for pending in agenda.pending):
        if node in have_run or node in branch:
            return branch[-1] if branch else None
        branch.append(node)
        if not (predecessors := agenda.workflow.predecessors.get(node)):
            return node
        node = predecessors[max(predecessors)][-1]
    return None
