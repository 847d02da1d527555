"""Builds the scope of an expression without running any nodes."""

from engine.expressions import Scope
from engine.history import events
from tests.support.engine import NOON, created, replay
from tests.support.workflows import chain, node


def scope_after(document, items, *runs, timezone="UTC", workflow_id="wf"):
    """The scope of the step that follows a first node with these JSON values, and then runs with these outputs."""
    execution = replay(document, [created(document, items)], workflow_id)
    for outputs in runs:
        execution.apply(events.NodeFinished(execution.agenda.next.node, NOON, 0, outputs))
    return Scope(execution, execution.agenda.next, timezone, NOON)


def scope_of(*items, **options):
    """The node Here reads these JSON values from the node Start."""
    return scope_after(chain(node("Start", "noOp"), node("Here", "noOp")), items or [{}], **options)


async def values(evaluator, template, scope, **options):
    """The template's value for each input item."""
    indexes = range(len(scope.items))
    resolved = await evaluator.resolve(template, scope, indexes, **options)
    return [resolved[index] for index in indexes]


async def value(evaluator, code, item=None, workflow_id="wf", **options):
    """The value of one whole expression for one item."""
    scope = scope_of(item or {}, workflow_id=workflow_id)
    return (await values(evaluator, f"={{{{ {code} }}}}", scope, **options))[0]
