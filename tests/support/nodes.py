"""Runs a single node on given items."""

import base64
import copy

from engine.history import events
from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.engine import NOON, MemoryJournal, finish
from tests.support.workflows import chain, node

V = "={{ $json.v }}"


def items(*values):
    """An item for each value, which becomes its field `v`."""
    return [{"json": {"v": value}} for value in values]


def file_item(content, name="data", **fields):
    data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return {"json": fields, "binary": {name: {"data": data, "mimeType": "text/plain"}}}


def condition(kind, operation, right="", left=V):
    return {"leftValue": left, "rightValue": right, "operator": {"type": kind, "operation": operation}}


def conditions(*listed, combinator="and"):
    return {"conditions": {"conditions": list(listed), "combinator": combinator}}


def problems(subject):
    return list(problems_of(parse_workflow(chain(subject))))


async def run_node(runtime, subject, given, **settings):
    """The node's run, once it has been seen to pass the check and to leave its input as it was."""
    assert problems(subject) == []
    before = copy.deepcopy(given)
    created = events.ExecutionCreated("wf", "v1", "manual", "Start", [given], NOON, "secret", None)
    document = chain(node("Start", "manualTrigger"), subject, **settings)
    execution = await finish(runtime, document, MemoryJournal([created]))
    assert given == before
    return execution.runs[-1]


async def json_of(runtime, subject, given, **settings):
    """The JSON on the first output."""
    run = await run_node(runtime, subject, given, **settings)
    assert run.error is None, run.error
    return [item["json"] for item in run.outputs[0]]


async def error_of(runtime, subject, given):
    return (await run_node(runtime, subject, given)).error["message"]


def origins(run):
    """For each output, the input item that each of its items was made from."""
    assert run.error is None, run.error
    return [[item["pairedItem"]["item"] for item in output] for output in run.outputs]
