"""Finds the connections along which nothing can ever pass."""

from collections.abc import Iterator

from engine.model.errors import NodeError
from engine.model.problems import Problem
from engine.model.spelling import Speller, suggestion
from engine.model.workflow import MAIN, Connection, Node, Workflow
from engine.nodes.registry import node_type_of

_SUB_NODE_PREFIX = "ai_"


def connection_warnings(workflow: Workflow) -> Iterator[Problem]:
    names = Speller(workflow.nodes)
    return iter(dict.fromkeys(found for each in workflow.connections for found in _warnings(each, workflow, names)))


def _warnings(connection: Connection, workflow: Workflow, names: Speller) -> Iterator[Problem]:
    source, target = workflow.nodes.get(connection.source), workflow.nodes.get(connection.target)
    if not source:
        missing = f'"{connection.source}", which does not exist{names.suggestion(connection.source)}'
        yield Problem("warning", f"a connection comes from {missing}", target.name if target else None)
    elif not target:
        missing = f'"{connection.target}", which does not exist{names.suggestion(connection.target)}'
        yield Problem("warning", f"it is connected to {missing}", source.name)
    elif connection.kind == MAIN:
        yield from (Problem("warning", each, source.name) for each in _missing_ends(connection, source, target))
    elif not connection.kind.startswith(_SUB_NODE_PREFIX):
        meant = suggestion(connection.kind, [MAIN])
        yield Problem("warning", f'its connections of the kind "{connection.kind}" are ignored{meant}', source.name)


def _missing_ends(connection: Connection, source: Node, target: Node) -> Iterator[str]:
    try:
        outputs = node_type_of(source).output_count(source) + (source.error_policy == "continueErrorOutput")
        inputs = node_type_of(target).input_count(target)
    except NodeError:
        return  # which is reported with the node
    if connection.output >= outputs:
        yield f'"{target.name}" is connected to its output {connection.output}, but it has {_only("output", outputs)}'
    if connection.input >= inputs:
        yield f'it is connected to input {connection.input} of "{target.name}", which has {_only("input", inputs)}'


def _only(end: str, count: int) -> str:
    return f"no {end}" if not count else f"only {end} 0" if count == 1 else f"only {end}s 0 to {count - 1}"
