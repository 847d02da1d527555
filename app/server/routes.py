"""The HTTP routes of an instance."""

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.di import Provide
from litestar.types import ASGIApp, ControllerRouterHandler

from app.server.instance import Instance, Role
from app.web.api import actions, credentials, drafts, events, executions, health, keys, metrics, schedules, workflows
from app.web.api.auth import conceal_from_readers, require_api_key
from app.web.api.failures import answer_failure
from app.web.api.methods import answer_options
from app.web.api.reference.routes import reference_of
from app.web.api.wire import PREFIX
from app.web.console.mount import console_routes
from app.web.webhooks.mount import with_webhooks


def web_app(instance: Instance, metrics_port: int | None = None) -> ASGIApp:
    """With a `metrics_port`, no other port serves the metrics."""
    routed = routed_app(instance, metrics_port)
    return routed if instance.role == Role.WORKER else with_webhooks(instance, routed)


def routed_app(instance: Instance, metrics_port: int | None = None) -> Litestar:
    handlers: list[ControllerRouterHandler] = [health.alive, health.ready, metrics.scrape]
    if instance.role != Role.WORKER:
        controllers = [
            workflows.Workflows,
            drafts.Drafts,
            executions.Executions,
            credentials.Credentials,
            schedules.Schedules,
            events.Events,
            keys.ApiKeys,
            actions.Actions,
        ]
        handlers.append(
            Router(
                PREFIX,
                route_handlers=controllers,
                guards=[require_api_key],
                before_request=answer_options,
                after_request=conceal_from_readers,
            )
        )
        handlers += [reference_of(tuple(handlers)), *console_routes(instance)]
    return Litestar(
        handlers,
        state=State({"instance": instance, "metrics_port": metrics_port}),
        dependencies={"instance": _provide(instance), **_dependencies(instance)},
        exception_handlers={Exception: answer_failure},
        request_max_body_size=instance.settings.max_body_bytes,
        logging_config=None,
        openapi_config=None,
    )


def _dependencies(instance: Instance) -> dict[str, Provide]:
    """A handler asks for each by its name, as in `editor: NamedDependency[Editor]`."""
    services = {
        "settings": instance.settings,
        "database": instance.database,
        "clock": instance.clock,
        "log": instance.log,
        "catalog": instance.catalog,
        "editor": instance.editor,
        "schedules": instance.schedules,
        "credentials": instance.credentials,
        "keys": instance.keys,
        "executor": instance.executor,
        "retrier": instance.retrier,
        "readings": instance.readings,
        "stopping": instance.stopping,
    }
    return {name: _provide(service) for name, service in services.items()}


def _provide(service: object) -> Provide:
    return Provide(lambda: service, sync_to_thread=False)
