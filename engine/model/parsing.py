"""Reads a workflow from n8n's export format."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from engine.model.errors import InvalidWorkflow
from engine.model.problems import Problem
from engine.model.settings import Settings
from engine.model.values import Json, parse_json
from engine.model.workflow import MAIN, Connection, Node, Workflow

STICKY_NOTE = "n8n-nodes-base.stickyNote"
MAX_INPUTS = 100

_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


def parse_workflow(document: Json, *, workflow_id: str = "", version_id: str = "") -> Workflow:
    """Checks the document's shape only: a draft may hold nodes that cannot run."""
    if not isinstance(document, dict) or not isinstance(document.get("nodes"), list):
        raise InvalidWorkflow(['a workflow is a JSON object with a list of "nodes"'])
    nodes: dict[str, Node] = {}
    for number, exported in enumerate(document["nodes"], 1):
        if not isinstance(exported, dict):
            raise InvalidWorkflow([f"node {number} is not an object"])
        if exported.get("type") == STICKY_NOTE:
            continue
        node = _validated(Node, exported, node=str(exported.get("name", number)))
        if nodes.setdefault(node.name, node) is not node:
            raise InvalidWorkflow([Problem("invalid", "another node has the same name", node.name)])
    connections = list(_connections(document.get("connections") or {}))
    for kind, source, _, target, input_ in connections:
        if kind == MAIN and source in nodes and target in nodes and not 0 <= input_ < MAX_INPUTS:
            raise InvalidWorkflow([Problem("invalid", f"it is connected to input {input_}, which no node has", source)])
    settings = _validated(Settings, document.get("settings") or {}, prefix="settings: ")
    name, static_data = str(document.get("name") or ""), _static_data(document.get("staticData") or {})
    return Workflow(workflow_id, version_id, name, nodes, connections, settings, static_data)


def _static_data(exported: Json) -> dict[str, Json]:
    """n8n's API also takes it as JSON text."""
    with suppress(ValueError):
        scopes = (parse_json(exported) or {}) if isinstance(exported, str) else exported
        if isinstance(scopes, dict):
            return {scope: value for scope, value in scopes.items() if isinstance(value, dict)}
    raise InvalidWorkflow(["staticData: must be an object"])


_Model = TypeVar("_Model", bound=BaseModel)


def _validated(model: type[_Model], exported: Json, prefix: str = "", node: str | None = None) -> _Model:
    if not isinstance(exported, dict):
        raise InvalidWorkflow([f"{prefix}must be an object"])
    try:
        return model.model_validate({key: value for key, value in exported.items() if value not in (None, "")})
    except ValidationError as error:
        causes = (f"{prefix}{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InvalidWorkflow(Problem("invalid", cause, node) for cause in causes) from None


def _connections(connections: Json) -> Iterator[Connection]:
    if not isinstance(connections, dict):
        raise InvalidWorkflow(["connections: must be an object keyed by node name"])
    for source, kinds in connections.items():
        try:
            yield from _of_kind(MAIN, source, kinds.get(MAIN))
        except _MALFORMED:
            shape = '{"main": [[{"node": "Next", "index": 0}]]}'
            raise InvalidWorkflow([Problem("invalid", f"its connections must look like {shape}", source)]) from None
        for kind, outputs in kinds.items():
            if kind != MAIN:
                with suppress(*_MALFORMED):  # stored versions may hold anything here
                    yield from _of_kind(kind, source, outputs)


def _of_kind(kind: str, source: str, outputs: Json) -> Iterator[Connection]:
    for output, targets in enumerate(outputs or []):
        for target in targets or []:
            yield Connection(kind, source, output, str(target["node"]), int(target.get("index") or 0))
