"""Puts the API's controllers under its prefix, behind its keys."""

from litestar import Response, Router
from litestar.di import Provide

from app.platform.settings import Settings
from app.services.keys.store import Keys
from app.web.api import (
    actions,
    credentials,
    deployments,
    drafts,
    events,
    executions,
    functions,
    keys,
    messages,
    node_types,
    schedules,
    starts,
    tags,
    variables,
    workflows,
)
from app.web.api.auth import PREFIX, api_key_guard, conceal_from_readers
from app.web.api.codec import Answer, JsonRequest, read_query
from app.web.parameters import AnyRequest
from scheduler.database import Database

_CONTROLLERS = (
    workflows.Workflows,
    drafts.Drafts,
    deployments.Deployments,
    tags.Tags,
    variables.Variables,
    starts.Starts,
    messages.Messages,
    executions.Executions,
    actions.Actions,
    credentials.Credentials,
    schedules.Schedules,
    events.Events,
    keys.ApiKeys,
    functions.Functions,
    node_types.NodeTypes,
)


def api_router(database: Database, api_keys: Keys, settings: Settings) -> Router:
    return Router(
        PREFIX,
        route_handlers=_CONTROLLERS,
        guards=[api_key_guard(database, api_keys, settings)],
        dependencies={"params": Provide(read_query, sync_to_thread=False)},
        request_class=JsonRequest,
        response_class=Answer,
        before_request=_answer_options,
        after_request=conceal_from_readers,
    )


async def _answer_options(request: AnyRequest) -> Response[None] | None:
    """Litestar's own answer names only the method of a path that it met first."""
    if request.method != "OPTIONS":
        return None
    routes = (route for route in request.app.routes if route.path_format == request.scope["path_template"])
    allowed = {method for route in routes for method in route.methods}
    return Response(None, status_code=204, headers={"Allow": ", ".join(sorted(allowed))})
