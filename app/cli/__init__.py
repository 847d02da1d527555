"""The `onceward` command."""

import functools
import sys

import typer

from app.cli import (
    actions,
    apply,
    credentials,
    drafts,
    events,
    executions,
    files,
    integrity,
    keys,
    nodes,
    packages,
    run,
    schedules,
    send,
    serve,
    start,
    status,
    workflows,
)
from app.cli.database import command_name
from app.cli.output import print_note
from app.platform.embedded import EmbeddedPostgresError
from app.platform.errors import Refusal
from app.platform.settings import read_settings
from engine.model.errors import InvalidWorkflow
from engine.packages.catalog import installed
from scheduler.errors import BadBlob, StoreUnavailable, Unavailable, Unsuitable

cli = typer.Typer(
    name="onceward",
    help="A durable scheduler for n8n-format workflows. Settings come from ONCEWARD_* environment variables.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
cli.command()(serve.serve)
cli.command()(run.run)
cli.command()(run.make_test)
cli.command()(drafts.execute)
cli.command("test")(drafts.await_test_call)
cli.command()(files.check)
cli.command("import")(files.import_)
cli.command()(files.export)
cli.command()(apply.apply)
for looking in (status.status, executions.executions, executions.show, events.events):
    cli.command(rich_help_panel="What happened")(looking)
cli.command(rich_help_panel="Actions")(start.start)
cli.command(rich_help_panel="Actions")(send.send)
for acting in (actions.retry, actions.fork, actions.cancel, actions.requeue, actions.discard, actions.erase):
    cli.command(rich_help_panel="Actions")(acting)
cli.command()(integrity.verify)
cli.command()(integrity.rebuild)
cli.command()(credentials.reencrypt)
cli.add_typer(workflows.cli, name="workflows", rich_help_panel="Definitions")
cli.add_typer(schedules.cli, name="schedules", rich_help_panel="Definitions")
cli.add_typer(credentials.cli, name="credentials", rich_help_panel="Definitions")
cli.add_typer(keys.cli, name="keys", rich_help_panel="Definitions")
cli.add_typer(nodes.cli, name="nodes")
cli.add_typer(packages.cli, name="packages")


@cli.callback()
def _prepare(context: typer.Context) -> None:
    command_name.set(context.invoked_subcommand or "")
    installed.use(functools.cache(lambda: read_settings().packages_directory))


def run_command() -> None:
    try:
        cli(prog_name="onceward")
    except (Refusal, InvalidWorkflow, EmbeddedPostgresError, StoreUnavailable, BadBlob, Unsuitable) as error:
        print_note(*f"onceward: {error}".split("\n"))
    except Unavailable as error:
        print_note(f"onceward: the database is unavailable: {error}")
    sys.exit(1)
