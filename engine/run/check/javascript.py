"""Checks a workflow's expressions and scripts. This is the only check that needs the sandbox, and it runs no code."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from engine.expressions import Evaluator
from engine.expressions.inspection import Code, Inspection, expressions_in
from engine.model.errors import NodeError
from engine.model.parameters import Script, is_expression
from engine.model.problems import Kind, Problem
from engine.model.spelling import Speller
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import find_node_type
from engine.run.check.parameters import texts_in_use


class _Source(NamedTuple):
    node: str | None
    path: str
    code: Code
    if_unparsable: Kind = "warning"


async def javascript_problems(workflow: Workflow, evaluator: Evaluator, environment: Collection[str]) -> list[Problem]:
    """`environment` holds the names that `$env` may read."""
    sources = list(dict.fromkeys(_sources(workflow)))
    try:
        inspections = await evaluator.inspect([source.code for source in sources])
    except NodeError as error:
        return [Problem("warning", f"its expressions and scripts could not be checked: {error}")]
    nodes, variables = Speller(workflow.nodes), Speller(environment)
    found = (_problems(*pair, nodes, variables) for pair in zip(sources, inspections, strict=True))
    return list(dict.fromkeys(problem for problems in found for problem in problems))


def _sources(workflow: Workflow) -> Iterator[_Source]:
    own = workflow.settings.onceward
    for code in expressions_in(own.concurrency and own.concurrency.key):
        yield _Source(None, "settings.onceward.concurrency.key", code, "invalid")  # publishing refuses it
    for code in expressions_in(own.webhook_key):
        yield _Source(None, "settings.onceward.webhookKey", code)
    for node in workflow.nodes.values():
        if not node.disabled:
            yield from _sources_of(node)


def _sources_of(node: Node) -> Iterator[_Source]:
    node_type = find_node_type(node)
    if not node_type:
        return
    for path, text, parameter in texts_in_use(node_type.parameters(node), node.parameters):
        if isinstance(parameter, Script) and (parameter.verbatim or not is_expression(text)):
            yield _Source(node.name, path, Code("script", text.removeprefix("=")))
        else:
            yield from (_Source(node.name, path, code) for code in expressions_in(text))


def _problems(source: _Source, inspection: Inspection, nodes: Speller, variables: Speller) -> Iterator[Problem]:
    if inspection.error:
        yield Problem(source.if_unparsable, f'"{source.path}": {inspection.error}', source.node)
    for name in inspection.nodes:
        if name not in nodes:
            missing = f'the node "{name}", which does not exist{nodes.suggestion(name)}'
            yield Problem("warning", f'"{source.path}" refers to {missing}', source.node)
    for name in inspection.environment:
        if name not in variables:
            unlisted = f"$env.{name}, which ONCEWARD_ENV_ALLOW does not list{variables.suggestion(name)}"
            yield Problem("warning", f'"{source.path}" reads {unlisted}', source.node)
