"""A module here is a command. Its `scenario` takes the flags, after the `stage` if it needs that, and returns rows.

A row maps columns to text, numbers or `Figure`s. Rows with the same first column form a table, and a table whose
first column is "minute" is drawn as lines.
"""

import importlib
import inspect
import pkgutil
from typing import Annotated

import typer

FOR_ANY_DEPLOYMENT = ("greeting", "one-caller", "fixed-rate", "expression", "code", "ten-nodes")
# Memory comes first because it needs an n8n that has done nothing yet.
WITH_N8N = ("memory", *FOR_ANY_DEPLOYMENT, "agent-turn", "first-token")
WITH_PEERS = (*WITH_N8N, "telegram", "http-steps", "function-steps", "drain")

_COUNT = Annotated[int, typer.Option(min=1)]


def by_name():
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}").scenario for name in names}


def flags(scenario):
    """A plain `int` counts something, so it is at least 1."""
    declared = (each for each in inspect.signature(scenario).parameters.values() if each.name != "stage")
    return [each.replace(annotation=_COUNT) if each.annotation is int else each for each in declared]


def defaults(scenario):
    return {each.name: each.default for each in flags(scenario)}
