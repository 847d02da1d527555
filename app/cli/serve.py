"""`onceward serve`."""

import functools
import shlex
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer
import uvloop

from app.cli.database import local_user
from app.platform.data_dir import with_database
from app.platform.logs import configure_logs
from app.platform.settings import Settings, read_settings
from app.server.instance import Role
from app.services.workflows.activation import Activation
from app.services.workflows.files import read_workflows

_EXAMPLES = Path(__file__).parents[2] / "examples"


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 5678,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Also listen on this port, and serve /metrics only there.")
    ] = None,
    role: Annotated[
        Role, typer.Option(help="A webhook instance runs nothing; a worker serves only health and metrics.")
    ] = Role.ALL,
    load: Annotated[
        list[Path] | None, typer.Option(help="Publish the workflows in this file or folder. Repeatable.")
    ] = None,
    examples: Annotated[bool, typer.Option("--examples", help="Publish the examples that come with Onceward.")] = False,
    processes: Annotated[
        int, typer.Option(min=1, help="Run this many supervised instances behind the port, to use as many cores.")
    ] = 1,
) -> None:
    """Run an instance."""
    from app.server import serving as server  # no other command has to wait for the web framework to load
    from app.server.group.messages import Plan
    from app.server.group.supervisor import supervise

    given = read_settings()
    configure_logs(given.log_level)
    files = read_workflows([*(load or []), *([_EXAMPLES] if examples else [])])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # while starting up, so that Postgres is stopped too
    with (
        server.listen(host, port) as listener,
        server.listen(host, metrics_port) if metrics_port else nullcontext() as metrics_listener,
        with_database(given) as settings,
    ):
        settings = settings.model_copy(update={"public_url": settings.public_url or server.url_of(listener)})
        welcome = functools.partial(_welcome, given, settings.public_url, role)
        if processes == 1:
            uvloop.run(server.serve(settings, role, listener, metrics_listener, files, local_user(), welcome))
        else:
            plan = Plan(settings, role, processes, metrics_port, local_user())
            uvloop.run(supervise(plan, [each for each in (listener, metrics_listener) if each], files, welcome))


def _welcome(given: Settings, url: str, role: Role, activations: list[Activation]) -> None:
    if role == Role.WORKER:
        return
    lines = [f"Onceward is serving {url}", f"The console is at {url}/console"]
    if not given.api_key:
        missing = "Set ONCEWARD_API_KEY to open the API."
        lines.append(missing if given.database_url else f"The API key is in {given.data_dir / 'api-key'}")
    routes = [route for activation in activations for route in activation.routes]
    if routes:
        method, path = routes[0]
        body = (
            """ -H 'content-type: application/json' -d '{"name":"Nathan"}'"""
            if method in ("POST", "PUT", "PATCH")
            else ""
        )
        address = shlex.quote(f"{url}/webhook/{quote(path)}")
        lines.append(f"Try it:\n\n  curl -X {method} {address}{body}\n")
    print("\n".join(lines), flush=True)
