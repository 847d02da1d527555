"""Stores the workflows of files, all of them or none, and finds what they need that is not stored."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

import structlog

from app.platform.errors import Conflict
from app.services.credentials.store import CredentialStore
from app.services.workflows import merging
from app.services.workflows.activation import Activation, NoTrigger
from app.services.workflows.catalog import Catalog
from app.services.workflows.editing import Edit, Editor, draft_text, name_of
from app.services.workflows.files import WorkflowFile, prefixing_errors
from app.services.workflows.listing import WORKFLOW_ID
from app.services.workflows.references import children_first, credentials_of, types_for, workflows_of
from engine.model.errors import NodeError
from engine.model.parsing import parse_workflow
from scheduler.database import Row

KEPT_OWN_SETTINGS = 'the stored settings.onceward stays, since the file has none; "onceward": {} removes it'

_logger = structlog.get_logger()


@dataclass
class Imported:
    file: WorkflowFile
    change: Literal["created", "updated", "unchanged"]
    was_published: bool
    kept_own_settings: bool = False
    activation: Activation | None = None  # if this import published it


async def import_all(editor: Editor, files: Sequence[WorkflowFile], *, publish: bool, replace: bool) -> list[Imported]:
    async with editor.edit() as edit:
        return await import_into(edit, files, publish=publish, replace=replace)


async def import_into(edit: Edit, files: Sequence[WorkflowFile], *, publish: bool, replace: bool) -> list[Imported]:
    await edit.lock_several({file.id: draft_text_of(file) for file in files})
    return await import_locked(edit, files, publish=publish, replaceable={file.id for file in files if replace})


async def import_locked(
    edit: Edit, files: Sequence[WorkflowFile], *, publish: bool, replaceable: Container[str]
) -> list[Imported]:
    imported = {file.id: await _save(edit, file, file.id in replaceable) for file in files}
    for file in children_first(files) if publish else ():
        await _publish(edit, imported[file.id])
    return list(imported.values())


async def publish_all(editor: Editor, files: Sequence[WorkflowFile]) -> list[Activation]:
    """For a server that starts with files."""
    imported = await import_all(editor, files, publish=True, replace=True)
    for each in imported:
        if each.kept_own_settings:
            _logger.warning(KEPT_OWN_SETTINGS, file=each.file.where)
        if each.activation is None:
            _logger.warning("a workflow stays a draft, since nothing would start it", file=each.file.where)
    return [each.activation for each in imported if each.activation]


async def missing_for(file: WorkflowFile, catalog: Catalog, credentials: CredentialStore) -> list[str]:
    missing = [
        f"{reference} is missing, or not published"
        for reference in workflows_of(file.workflow)
        if not (WORKFLOW_ID.fullmatch(reference.id) and await catalog.published(reference.id))
    ]
    return missing + await missing_credentials(file, credentials)


async def missing_credentials(file: WorkflowFile, credentials: CredentialStore) -> list[str]:
    missing = []
    for credential in credentials_of(file.workflow):
        try:
            await credentials.find(credential, types_for(credential))
        except NodeError as error:
            missing.append(str(error))
    return missing


def draft_text_of(file: WorkflowFile) -> str:
    with prefixing_errors(file.where):
        return draft_text(file.document, name_of(file.workflow))


async def _save(edit: Edit, file: WorkflowFile, replace: bool) -> Imported:
    with prefixing_errors(file.where):
        before = await edit.find(file.id)
        is_another = before is not None and _is_another(before, file)
        if before and is_another and not replace:
            raise Conflict(
                f'its id {file.id} belongs to "{before["name"]}", with which it shares no node; '
                'give the file an "id" of its own, or pass --replace'
            )
        document = merging.imported(json.loads(before["draft"]) if before and not is_another else {}, file.document)
        await edit.save(file.id, document)
    if before is None:
        return Imported(file, "created", False)
    unchanged = (await edit.lock(file.id))["draft_version_id"] == before["draft_version_id"]
    was_published = before["published_version_id"] is not None
    return Imported(file, "unchanged" if unchanged else "updated", was_published, document != file.document)


def _is_another(stored: Row, file: WorkflowFile) -> bool:
    """Whether the stored workflow is a different one. Templates share ids, so the id and the name must both match."""
    if file.document.get("id") and stored["name"] == file.workflow.name:
        return False
    keys = {node.key for node in parse_workflow(json.loads(stored["draft"])).nodes.values()}
    return bool(keys) and keys.isdisjoint(node.key for node in file.workflow.nodes.values())


async def _publish(edit: Edit, imported: Imported) -> None:
    with prefixing_errors(imported.file.where):
        try:
            imported.activation = await edit.publish(imported.file.id)
        except NoTrigger:
            if imported.was_published:  # the old version would go on running
                raise
