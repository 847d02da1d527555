"""The workflows and credentials that targets name. One that cannot work is refused now, and not at its first run."""

from collections.abc import Mapping

from app.platform.errors import BadInput
from app.services.access import Permission, key_in_use
from app.services.credentials.store import NAME as CREDENTIAL_KEY
from app.services.schedules.spec import Spec
from app.services.schedules.targets import CREDENTIAL_FIELDS, start_node
from app.services.workflows.catalog import Catalog
from app.services.workflows.editing import Edit
from engine.model.errors import InvalidWorkflow
from engine.model.values import Json
from engine.model.workflow import Workflow
from engine.nodes.network.http_request.authentication import GENERIC_TYPES
from engine.nodes.network.scheduled_call import SIGNING_TYPES
from engine.nodes.registry import nodes_of_kind
from engine.nodes.triggers.error import ErrorTrigger
from scheduler.database import Database

_CREDENTIAL_TYPES = dict(zip(CREDENTIAL_FIELDS, (GENERIC_TYPES, SIGNING_TYPES), strict=True))


async def check_references(database: Database, catalog: Catalog, targets: Mapping[str, Json]) -> dict[str, str]:
    """`targets` are by their paths. Returns the workflows that are not published, each with a field that names it."""
    workflows: dict[str, str] = {}
    for path, target in targets.items():
        key_in_use.get().require_workflow(target.get("workflowId"))
        if "workflowId" in target:
            workflows.setdefault(target["workflowId"], f"{path}target.workflowId")
    await check_credentials(database, targets)
    drafts = {}
    for workflow_id, field in workflows.items():
        if published := await catalog.published(workflow_id):
            check_start(published.workflow, field)
        else:
            drafts[workflow_id] = field
    return drafts


async def check_credentials(database: Database, targets: Mapping[str, Json]) -> None:
    credentials: dict[tuple[str, str], str] = {}
    for path, target in targets.items():
        call = target.get("http", {})
        for name in filter(call.__contains__, CREDENTIAL_FIELDS):
            credentials.setdefault((name, call[name]), f"{path}target.http.{name}")
    for (name, key), field in credentials.items():
        key_in_use.get().require(Permission.PUBLISH, "sending a credential to a URL")
        await check_credential(database, name, key, field)


async def check_credential(database: Database, name: str, key: str, field: str) -> None:
    """`name` is one of `CREDENTIAL_FIELDS`."""
    if problem := await _credential_problem(database, name, key):
        raise BadInput(f"{field}: {problem}")


def check_start(workflow: Workflow | None, field: str) -> None:
    if workflow and start_node(workflow) is None:
        advice = "add an Execute Workflow Trigger or a Manual Trigger to start at"
        raise BadInput(f"{field}: the workflow has several triggers; {advice}")


async def check_error_workflow(edit: Edit, spec: Spec) -> None:
    if spec.error_workflow:
        key_in_use.get().require_workflow(spec.error_workflow)
        if fault := await fault_of_error_workflow(edit, spec.error_workflow):
            raise BadInput(f"{spec.path}errorWorkflow: the workflow {spec.error_workflow} {fault}")


async def fault_of_error_workflow(edit: Edit, workflow_id: str) -> str | None:
    """Why it could not hear of a failure."""
    if not (workflow := await edit.published(workflow_id)):
        return "is missing, or not published"
    return None if any(nodes_of_kind(workflow, ErrorTrigger)) else "has no Error Trigger"


async def publish_target(edit: Edit, workflow_id: str, field: str) -> None:
    key_in_use.get().require(Permission.PUBLISH, f"publishing the workflow {workflow_id}")
    try:
        is_published = await edit.publish_for_first_schedule(workflow_id)
    except InvalidWorkflow as error:
        raise BadInput(f"{field}: {error}") from None
    if not is_published:
        raise BadInput(f"{field}: there is no published workflow {workflow_id}")


async def _credential_problem(database: Database, field: str, key: str) -> str | None:
    types = _CREDENTIAL_TYPES[field]
    rows = await database.fetch("credentials.by_id_or_name", key, key) if CREDENTIAL_KEY.fullmatch(key) else []
    if any(row["type"] in types for row in rows):
        return None
    return f"there is no such credential of the type {' or '.join(types)}"  # it may be a secret, so is not quoted
