"""The HTTP routes of an instance."""

import functools

from litestar import Litestar
from litestar.datastructures import State
from litestar.di import Provide
from litestar.types import ASGIApp, ControllerRouterHandler

from app.server.instance import Instance, Role
from app.services.drafts.arming import FORM_TEST_PATH, MCP_TEST_PATH, TEST_PATH
from app.web.api import health, metrics
from app.web.api.errors import answer_failure
from app.web.api.reference.routes import reference_of
from app.web.api.routes import api_router
from app.web.console.logins import Logins
from app.web.console.mount import console_routes
from app.web.forms.presenting import FormEndpoint
from app.web.forms.waiting import WaitingForms
from app.web.inbound import Endpoint, with_webhooks
from app.web.mcp.loading import LazyEndpoint
from app.web.mcp.sessions import Sessions
from app.web.webhooks.draft_routes import ArmedRoutes
from app.web.webhooks.endpoint import WEBHOOK_PATH, WebhookEndpoint
from app.web.webhooks.intake import Intake
from app.web.webhooks.resuming import ResumeEndpoint
from app.web.webhooks.routes import Routes
from engine.history.derived import FORM_PATH, FORM_WAITING_PATH, MCP_PATH, RESUME_PATH


def web_app(instance: Instance, metrics_port: int | None = None) -> ASGIApp:
    """With a `metrics_port`, no other port serves the metrics."""
    routed = routed_app(instance, metrics_port)
    if instance.role == Role.WORKER:
        return routed
    settings = instance.settings
    return with_webhooks(routed, _endpoints(instance), instance.callers, settings.max_callers, instance.body_limits)


def routed_app(instance: Instance, metrics_port: int | None = None) -> Litestar:
    handlers: list[ControllerRouterHandler] = [health.alive, health.ready, metrics.scrape]
    dependencies = _dependencies(instance)
    if instance.role != Role.WORKER:
        handlers.append(api_router(instance.database, instance.keys, instance.settings))
        handlers += [
            reference_of(tuple(handlers), dependencies),
            *console_routes(functools.partial(_console, instance)),
        ]
    return Litestar(
        handlers,
        state=State({"metrics_port": metrics_port}),
        dependencies=dependencies,
        exception_handlers={Exception: answer_failure},
        request_max_body_size=instance.settings.max_body_bytes,
        logging_config=None,
        openapi_config=None,
    )


def _endpoints(instance: Instance) -> dict[str, Endpoint]:
    url, runtime, log, catalog = instance.settings.public_url, instance.runtime, instance.log, instance.catalog
    intake = Intake(runtime, instance.settings.trusted_proxies)

    def webhooks(path: str, routes: Routes) -> WebhookEndpoint:
        return WebhookEndpoint(url + path, routes, intake, instance.backlog, instance.executor, runtime, log, catalog)

    def mcp(path: str, routes: Routes) -> Endpoint:
        from app.web.mcp.server import McpServer, Services

        services = Services(
            runtime, instance.database, intake, instance.callers, Sessions(instance.wakeups), instance.stopping
        )
        return McpServer(path, routes, webhooks(path, routes), services)

    routes, armed = Routes(instance.database, catalog), ArmedRoutes(instance.database, catalog)
    published, drafts = webhooks(WEBHOOK_PATH, routes), webhooks(TEST_PATH, armed)
    return {
        WEBHOOK_PATH: published,
        TEST_PATH: drafts,
        RESUME_PATH: ResumeEndpoint(url + RESUME_PATH, intake, runtime, log, catalog),
        FORM_PATH: FormEndpoint(published, log, catalog),
        FORM_TEST_PATH: FormEndpoint(drafts, log, catalog),
        MCP_PATH: LazyEndpoint(lambda: mcp(MCP_PATH, routes)),
        MCP_TEST_PATH: LazyEndpoint(lambda: mcp(MCP_TEST_PATH, armed)),
        FORM_WAITING_PATH: FormEndpoint(WaitingForms(intake, runtime, log, catalog), log, catalog),
    }


def _console(instance: Instance) -> ASGIApp:
    from app.web.console.site import console_app  # importing it compiles every template

    logins = Logins(instance.database, instance.keys, instance.settings.api_key)
    dependencies = _dependencies(instance) | {"logins": _provide(logins), "instance_name": _provide(instance.name)}
    return console_app(dependencies, instance.database, logins, instance.clock, instance.settings.timezone)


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
        "credential_store": instance.credential_store,
        "sign_ins": instance.sign_ins,
        "keys": instance.keys,
        "executor": instance.executor,
        "starter": instance.starter,
        "courier": instance.courier,
        "endings": instance.endings,
        "retrier": instance.retrier,
        "workers": instance.function_workers,
        "readings": instance.readings,
        "commit_probe": instance.commit_probe,
        "stopping": instance.stopping,
    }
    return {name: _provide(service) for name, service in services.items()}


def _provide(service: object) -> Provide:
    return Provide(lambda: service, sync_to_thread=False)
