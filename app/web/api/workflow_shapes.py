"""Workflows and their versions as the API takes and gives them, in n8n's shapes."""

import json
from datetime import datetime
from typing import Annotated, NotRequired, Required, cast
from uuid import UUID

from pydantic import with_config
from typing_extensions import TypedDict

from app.platform.fields import TimeText, UuidText, doc
from app.services.workflows import tags
from engine.model.settings import Settings
from engine.model.values import Json
from engine.model.workflow import Node
from scheduler.clock import format_instant
from scheduler.database import Row

_EXAMPLE: Json = {"name": "Greeting", "nodes": [{"name": "Start", "type": "n8n-nodes-base.manualTrigger"}]}


@with_config(extra="allow")
class ConnectedInput(TypedDict):
    node: Annotated[str, doc("The name of the node that the connection leads to.")]
    index: NotRequired[Annotated[int, doc("Which of its inputs, counted from 0.", default=0)]]


@with_config(extra="allow", json_schema_extra={"examples": [_EXAMPLE]})
class WorkflowExport(TypedDict, total=False):
    """A workflow as n8n exports it. Other fields are kept."""

    name: Annotated[str, doc("Its name.")]
    nodes: Required[Annotated[list[Node], doc("Its nodes.")]]
    connections: Annotated[
        dict[str, dict[str, list[list[ConnectedInput] | None]]],
        doc("Where each output leads: by the node's name, then by the kind, such as main, then by the output."),
    ]
    settings: Annotated[Settings, doc("Its settings.")]


@with_config(extra="allow")
class _Saved(TypedDict):
    name: Annotated[str, doc("The workflow's name.")]
    nodes: Annotated[list[dict[str, Json]], doc("Its nodes, as they were saved.")]


class VersionSummary(TypedDict):
    versionId: Annotated[UuidText, doc("The version's id.")]
    workflowId: Annotated[str, doc("Its workflow.")]
    createdAt: Annotated[TimeText, doc("When it was saved.")]


class HistoryEntry(VersionSummary):
    authors: Annotated[str, doc("Who saved it. Empty once retention has removed that event.")]
    name: Annotated[None, doc("Always null, since versions have no names. Clients of n8n expect it.")]
    description: Annotated[None, doc("Always null. Clients of n8n expect it.")]
    updatedAt: Annotated[TimeText, doc("The same as createdAt, since a version never changes.")]


class Version(_Saved, VersionSummary):
    """It also has every other field that it was saved with."""


class Workflow(_Saved):
    """The draft. It also has every other field that it was saved with."""

    id: Annotated[str, doc("The workflow's id.")]
    active: Annotated[bool, doc("Whether a version is published.")]
    paused: Annotated[bool, doc("Whether its executions are held back.")]
    isArchived: Annotated[bool, doc("Whether it is put away, and so is not published and cannot be changed.")]
    tags: Annotated[list[tags.Tag], doc("Its tags.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    updatedAt: Annotated[TimeText, doc("When it last changed.")]
    versionId: Annotated[UuidText, doc("The version that is the draft.")]
    activeVersionId: Annotated[UuidText | None, doc("The id of the published version.")]
    activeVersion: Annotated[Version | None, doc("The published version.")]


def shown_workflow(row: Row, without_pins: bool = False) -> Workflow:
    published = row["published_version_id"]
    shown = {
        "id": row["id"],
        "connections": {},
        "settings": {},
        "staticData": None,
        **json.loads(row["draft"]),
        "active": published is not None,
        "paused": row["paused"],
        "isArchived": row["archived_at"] is not None,
        "tags": [tags.described(each) for each in row["tags"]],
        "createdAt": format_instant(row["created_at"]),
        "updatedAt": format_instant(row["updated_at"]),
        "versionId": str(row["draft_version_id"]),
        "activeVersionId": published and str(published),
        "activeVersion": published
        and shown_version(row["id"], published, row["published_created_at"], row["published"]),
    }
    if without_pins:
        shown.pop("pinData", None)
        (shown["activeVersion"] or {}).pop("pinData", None)
    return cast(Workflow, shown)


def version_summary(workflow_id: str, version_id: UUID, created_at: datetime) -> VersionSummary:
    return {"versionId": str(version_id), "workflowId": workflow_id, "createdAt": format_instant(created_at)}


def history_entry(row: Row) -> HistoryEntry:
    summary, authors = version_summary(row["workflow_id"], row["id"], row["created_at"]), row["actor"] or ""
    return {**summary, "authors": authors, "name": None, "description": None, "updatedAt": summary["createdAt"]}


def shown_version(workflow_id: str, version_id: UUID, created_at: datetime, document: str) -> Version:
    return cast(Version, json.loads(document) | version_summary(workflow_id, version_id, created_at))
