"""Data that a workflow keeps from one execution to the next, in named scopes."""

import functools
from collections.abc import Callable
from typing import Literal, TypeAlias

from engine.context.effects import Effects
from engine.history import events
from engine.history.limits import size_of
from engine.history.patches import patch_between
from engine.model.values import Json
from engine.model.workflow import Node

Kind = Literal["global", "node"]
Data: TypeAlias = dict[str, Json]
# From the stored value to the one that replaces it, and whatever the node wants to know.
Change: TypeAlias = Callable[[Data], tuple[Data, Json]]


def scope_of(kind: Kind, node: Node) -> str:
    return f"node:{node.key}" if kind == "node" else kind


async def own_copy(effects: Effects, node: str, scope: str) -> Data:
    """As in n8n, an execution works on a copy, so it sees its own changes and not those of others beside it."""
    copies = effects.execution.static_data
    if scope not in copies:
        value, revision = await effects.journal.read_static_data(scope)
        if not (value or revision):
            value = effects.execution.workflow.static_data.get(scope if scope == "global" else f"node:{node}", {})
        if scope not in copies:
            effects.recorder.record(events.StaticDataRead(node, scope, value, size_of(value)))
    return copies[scope]


def save(effects: Effects, node: str, scope: str, value: Data) -> None:
    """The last writer wins."""
    if patch := patch_between(effects.execution.static_data[scope], value):
        effects.recorder.record(events.StaticDataSaved(node, scope, patch, size_of(patch)))


async def update(effects: Effects, node: str, scope: str, change: Change) -> Json:
    """Compare-and-set: `change` is called again whenever another execution got there first."""
    attempt, journal = effects.execution.attempt, effects.journal
    if effects.execution.created.trial and scope not in attempt.updates:  # it changes only its own copy
        value, result = change(await own_copy(effects, node, scope))
        effects.limits.check_static_data(value)
        save(effects, node, scope, value)
        effects.recorder.record(events.StaticDataUpdated(node, scope, result))
    while scope not in attempt.updates:
        stored, revision = await journal.read_static_data(scope)
        value, result = change(stored)
        updated = events.StaticDataUpdated(node, scope, result)
        if value is stored:
            effects.recorder.record(updated)
        else:
            effects.limits.check_static_data(value)
            await effects.recorder.propose(
                updated, functools.partial(journal.replace_static_data, scope, value, revision)
            )
    return attempt.updates[scope]
