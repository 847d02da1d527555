"""Finds the misspelt keys of a workflow's document, which reading it passes over."""

from collections.abc import Collection, Iterator

from pydantic import BaseModel

from engine.model.problems import Problem
from engine.model.settings import Settings
from engine.model.spelling import nearest, suggestion
from engine.model.values import Json
from engine.model.workflow import Node, Workflow


def _keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


NODE_SETTINGS = [key for key in _keys_of(Node) if key not in ("name", "type", "id", "position", "parameters")]
_DOCUMENT_KEYS = ("name", "connections", "settings", "staticData", "pinData")

# What n8n and its template gallery store too, to no effect on a run here.
IGNORED_NODE_KEYS = (
    *("notes", "notesInFlow", "color", "customTelemetryTags", "extendsCredential", "rewireOutputLogTo"),
    *("forceCustomOperation", "issues", "cid", "creator"),
)
IGNORED_SETTINGS = (
    *("saveExecutionProgress", "engineType", "binaryMode", "timeSavedPerExecution", "timeSavedMode"),
    *("availableInMCP", "credentialResolverId", "customTelemetryTags"),
)


def misspelt_keys(document: dict[str, Json], workflow: Workflow) -> Iterator[Problem]:
    """`workflow` was read from `document`."""
    for key in document:  # servers and galleries add all sorts of keys here, so only a near miss counts
        if key not in _DOCUMENT_KEYS and (meant := nearest(key, set(_DOCUMENT_KEYS) - document.keys(), closely=True)):
            yield Problem("warning", f'"{key}" is ignored; did you mean "{meant}"?')
    for key, meant in _unknown(document.get("settings") or {}, _keys_of(Settings), IGNORED_SETTINGS):
        yield Problem("warning", f'"settings.{key}" is no setting of a workflow, and is ignored{meant}')
    for exported in document["nodes"]:
        if node := workflow.nodes.get(str(exported.get("name"))):
            for key, meant in _unknown(exported, _keys_of(Node), IGNORED_NODE_KEYS):
                yield Problem("warning", f'"{key}" is no setting of a node, and is ignored{meant}', node.name)


def misspelt_credential_types(node: Node, known: Collection[str]) -> Iterator[Problem]:
    """Exports keep the credentials of other modes, so only a near miss counts."""
    for name in node.credentials:
        if name not in known and (meant := nearest(name, set(known) - node.credentials.keys(), closely=True)):
            yield Problem("warning", f'"credentials.{name}" is no type of credential here; did you mean "{meant}"?')


def _unknown(written: dict[str, Json], known: Collection[str], ignored: Collection[str]) -> Iterator[tuple[str, str]]:
    for key, value in written.items():
        if key not in known and key not in ignored and value not in (None, "", {}, []):
            yield key, suggestion(key, known)
