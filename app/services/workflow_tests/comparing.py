"""Compares what a run came to with what its test expects. Pure."""

from collections.abc import Iterator
from functools import partial

from app.platform.fields import shown
from app.services.workflow_tests.spec import Expectation
from engine.history.state import Execution
from engine.model.values import Json

ANY = "<any>"

_shown = partial(shown, length=200)


def output_of(execution: Execution) -> list[Json]:
    return [item["json"] for item in next(filter(None, execution.last_run.outputs), [])]


def unmet(expected: Expectation, execution: Execution) -> Iterator[str]:
    status, message = execution.ending or "unfinished", execution.error["message"] if execution.error else ""
    wanted = expected.status or ("success" if expected.error is None else "error")
    if status != wanted:
        cause = f": {message}" if message else ""
        if not execution.ending and (pending := execution.agenda.next):
            cause = f': node "{pending.node}" cannot go on by itself; pin it'
        yield f"status: expected {wanted}, but got {status}{cause}"
    if expected.error and expected.error != ANY and expected.error not in message:
        yield f"error: expected it to hold {_shown(expected.error)}, but got {_shown(message)}"
    if expected.output is not None:
        yield from differences(expected.output, output_of(execution), "output")
    for name, items in expected.nodes.items():
        if name not in execution.workflow.nodes:
            yield f"nodes: the workflow has no node {_shown(name)}"
        runs = execution.runs_by_node.get(name, ())
        given = [item["json"] for run in runs for output in run.outputs for item in output]
        yield from differences(items, given, f"nodes[{_shown(name)}]")


def differences(expected: Json, actual: Json, path: str, *, partly: bool = False) -> Iterator[str]:
    """With `partly`, an object may have more fields than are expected."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name, each in expected.items():
            if name in actual:
                yield from differences(each, actual[name], f"{path}.{name}", partly=partly)
            else:
                yield f"{path}.{name}: expected {_shown(each)}, but it is missing"
        if not partly:
            yield from (
                f"{path}.{name}: not expected, but is {_shown(actual[name])}" for name in actual if name not in expected
            )
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path}: expected a list of {len(expected):,}, but got one of {len(actual):,}"
        for index, (each, other) in enumerate(zip(expected, actual, strict=False)):
            yield from differences(each, other, f"{path}[{index}]", partly=partly)
    elif expected != ANY and (expected != actual or isinstance(expected, bool) != isinstance(actual, bool)):
        yield f"{path}: expected {_shown(expected)}, but got {_shown(actual)}"
