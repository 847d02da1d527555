"""`onceward start`."""

from typing import Annotated

import typer

from app.cli import filters
from app.cli.database import run_on_instance
from app.cli.output import AsJson, print_json, print_text
from app.cli.run import read_input
from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.platform.times import calendar_of
from app.services.executions.callbacks import Callback
from app.services.executions.starting import Start, Started, Starter
from app.services.schedules.references import check_credential
from engine.history.events import CallbackRequested
from scheduler.database import Database


def start(
    workflow: Annotated[str, typer.Argument(help="The id or name of a published workflow or function.")],
    given: Annotated[
        str | None, typer.Option("--input", metavar="JSON|@FILE", help="A function's input, or a workflow's items.")
    ] = None,
    key: Annotated[str, typer.Option(help="The workflow starts only once for each key.", show_default=False)] = "",
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to start, such as 2h or 'tomorrow 9:00'.")
    ] = None,
    callback: Annotated[str | None, typer.Option(metavar="URL", help="Call this when the execution ends.")] = None,
    sign_with: Annotated[
        str | None, typer.Option(metavar="CREDENTIAL", help="The crypto credential that signs the callback.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start the published version of a workflow or a function, now or later."""
    value = read_input(given)

    async def work(database: Database, settings: Settings, starter: Starter) -> Started:
        moment = None if at is None else (await calendar_of(database, settings.timezone)).read(at, "--at", ahead=True)
        workflow_id = await filters.workflow_id(database, workflow)
        requested = await _callback(database, callback, sign_with)
        return await starter.start(Start(workflow_id, value, "command", key.strip(), moment, requested))

    execution_id, is_new = run_on_instance(work)
    if as_json:
        print_json({"executionId": execution_id, "isNew": is_new})
    else:
        print_text(
            f"Created execution {execution_id}." if is_new else f"That key has execution {execution_id} already."
        )


async def _callback(database: Database, url: str | None, signer: str | None) -> CallbackRequested | None:
    if url is None and signer is None:
        return None
    if url is None or signer is None:
        raise BadInput("--callback and --sign-with: give both, since a callback is always signed")
    callback = Callback.read({"url": url, "signingCredentialId": signer}, "--callback")
    await check_credential(database, "signingCredentialId", callback.signing_credential_id, "--sign-with")
    return CallbackRequested(callback.url, callback.signing_credential_id)
