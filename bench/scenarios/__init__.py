"""A module here is a command. Its `scenario` takes the flags, after the `stage` if it needs that, and returns rows.

A row maps columns to text, numbers or `Figure`s. Rows with the same first column form a table, and a table whose
first column is "minute" is drawn as lines.
"""

import importlib
import inspect
import pkgutil

FOR_ANY_DEPLOYMENT = ("greeting", "one-caller", "fixed-rate", "expression", "code", "ten-nodes")
# Memory comes first because it needs an n8n that has done nothing yet.
WITH_N8N = ("memory", *FOR_ANY_DEPLOYMENT)
WITH_PEERS = (*WITH_N8N, "http-steps", "drain")


def by_name():
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}").scenario for name in names}


def flags(scenario):
    return [each for each in inspect.signature(scenario).parameters.values() if each.name != "stage"]


def defaults(scenario):
    return {each.name: each.default for each in flags(scenario)}
