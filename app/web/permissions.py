"""The permission that each route needs, in the API and the console alike. A route that is not listed is closed."""

import re
from collections.abc import Mapping
from typing import Any

from app.platform.errors import Forbidden
from app.services.access import Key, Permission, key_in_use
from app.services.queries.executions import find_execution
from app.services.schedules.listing import row_of
from scheduler.database import Database
from scheduler.log.actors import act_as

_ROUTES = {
    Permission.READ: (
        "GET /",
        "GET /credentials",
        "GET /credentials/schema/{type_name}",
        "GET /credentials/{credential_id}",
        "GET /events",
        "GET /events/stream",
        "GET /executions",
        "GET /executions/retried",
        "GET /executions/retry",
        "GET /executions/{execution_id}",
        "GET /executions/{execution_id}/turns",
        "GET /instances",
        "GET /keys",
        "GET /log",
        "GET /node-icon",
        "GET /node-types",
        "GET /node-types/{type_name}",
        "GET /schedules",
        "GET /schedules/{key}",
        "GET /tags",
        "GET /tags/{tag_id}",
        "GET /workflows",
        "GET /workflows/{workflow_id}",
        "GET /workflows/{workflow_id}/history",
        "GET /workflows/{workflow_id}/tags",
        "GET /workflows/{workflow_id}/versions",
        "GET /workflows/{workflow_id}/versions/{version_id}",
        "GET /workflows/{workflow_id}/{version_id}",
        "POST /logout",
        "POST /schedules/preview",
    ),
    Permission.READ_DATA: (
        "GET /executions/{execution_id}/result",
        "GET /variables",
    ),
    Permission.OPERATE: (
        "DELETE /executions/{execution_id}",
        "DELETE /schedules/{key}",
        "GET /schedules/new",
        "GET /schedules/{key}/edit",
        "PATCH /schedules/{key}",
        "POST /executions/retry",
        "POST /executions/stop",
        "POST /executions/{execution_id}/cancel",
        "POST /executions/{execution_id}/discard",
        "POST /executions/{execution_id}/erase",
        "POST /executions/{execution_id}/fork",
        "POST /executions/{execution_id}/requeue",
        "POST /executions/{execution_id}/retry",
        "POST /executions/{execution_id}/stop",
        "POST /instances/requeue",
        "POST /schedules",
        "POST /schedules/batch",
        "POST /schedules/cancel",
        "POST /schedules/new",
        "POST /schedules/{key}/backfill",
        "POST /schedules/{key}/delete",
        "POST /schedules/{key}/edit",
        "POST /schedules/{key}/pause",
        "POST /schedules/{key}/resume",
        "POST /schedules/{key}/run",
        "POST /workflows/{workflow_id}/executions",
        "POST /workflows/{workflow_id}/pause",
        "POST /workflows/{workflow_id}/resume",
        "PUT /schedules/{key}",
    ),
    Permission.SEND: ("POST /messages",),
    Permission.WORK: ("GET /workers/connect", "PUT /functions"),
    Permission.PUBLISH: (
        "DELETE /tags/{tag_id}",
        "DELETE /variables/{variable_id}",
        "DELETE /workflows/{workflow_id}",
        "GET /import",
        "POST /apply",
        "POST /import",
        "POST /tags",
        "POST /variables",
        "POST /workflows",
        "POST /workflows/{workflow_id}/activate",
        "POST /workflows/{workflow_id}/archive",
        "POST /workflows/{workflow_id}/deactivate",
        "POST /workflows/{workflow_id}/publish",
        "POST /workflows/{workflow_id}/rollback",
        "POST /workflows/{workflow_id}/run",
        "POST /workflows/{workflow_id}/test",
        "POST /workflows/{workflow_id}/unarchive",
        "POST /workflows/{workflow_id}/unpublish",
        "PUT /tags/{tag_id}",
        "PUT /variables/{variable_id}",
        "PUT /workflows/{workflow_id}",
        "PUT /workflows/{workflow_id}/tags",
    ),
    Permission.ADMINISTER: (
        "DELETE /credentials/{credential_id}",
        "DELETE /keys/{name}",
        "GET /credentials/new",
        "GET /credentials/{credential_id}/edit",
        "PATCH /credentials/{credential_id}",
        "POST /credentials",
        "POST /credentials/new",
        "POST /credentials/{credential_id}/delete",
        "POST /credentials/{credential_id}/edit",
        "POST /credentials/{credential_id}/sign-in",
        "POST /keys",
    ),
}
NEEDS = {route: permission for permission, routes in _ROUTES.items() for route in routes}

# A key that is limited to some workflows may use a route that names one of them, or its execution or schedule.
_OF_ONE_WORKFLOW = re.compile(r" /(workflows/{workflow_id}|executions/{execution_id}|schedules/{key})")
# Of the others it may use only these, which keep to its workflows by themselves or tell nothing of any.
_FOR_LIMITED_KEYS = {
    "GET /",
    "GET /events",
    "GET /events/stream",
    "GET /executions",
    "GET /executions/retried",
    "GET /executions/retry",
    "GET /log",
    "GET /node-icon",
    "GET /node-types",
    "GET /node-types/{type_name}",
    "GET /schedules",
    "GET /schedules/new",
    "GET /workers/connect",
    "GET /workflows",
    "POST /executions/retry",
    "POST /executions/stop",
    "POST /logout",
    "POST /schedules",
    "POST /schedules/batch",
    "POST /schedules/new",
    "POST /schedules/preview",
    "PUT /functions",
}
_PATTERNS = {route: re.compile(re.sub(r"{\w+}", "[^/]+", route)) for route in NEEDS}


async def admit(database: Database, key: Key, route: str, named: Mapping[str, Any]) -> None:
    """Refuses the request, or makes `key` the one that it acts with. `named` has the parameters of its path."""
    if route not in NEEDS:
        raise Forbidden(f"{route} is closed, since the table of permissions does not have it")
    key.require(NEEDS[route])
    if key.workflows is not None and route not in _FOR_LIMITED_KEYS:
        key.require_workflow(await _workflow_of(database, named) if _OF_ONE_WORKFLOW.search(route) else None)
    key_in_use.set(key)
    act_as(key.actor)


def is_offered(key: Key, request: str) -> bool:
    """Whether a page shows a link or a button for a request such as `POST /executions/7/retry`."""
    route = request if request in NEEDS else next(each for each in NEEDS if _PATTERNS[each].fullmatch(request))
    is_within = key.workflows is None or route in _FOR_LIMITED_KEYS or bool(_OF_ONE_WORKFLOW.search(route))
    return is_within and key.may(NEEDS[route])


async def _workflow_of(database: Database, named: Mapping[str, Any]) -> str | None:
    if "workflow_id" in named:
        return str(named["workflow_id"])
    if "execution_id" in named:
        return str((await find_execution(database, named["execution_id"]))["workflow_id"])
    subject: str | None = (await row_of(database, named["key"]))["subject"]
    return subject
