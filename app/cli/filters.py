"""The options that choose executions and events."""

from typing import Annotated, TypeAlias

import typer

from app.platform.errors import BadInput, NotFound
from app.platform.fields import shown
from app.platform.times import Calendar
from app.services.executions.ids import LARGEST_ID
from app.services.queries.executions import ExecutionSearch, Filter
from engine.model.values import Json
from scheduler.database import Database


def _option(name: str, metavar: str, help_text: str) -> object:
    def not_empty(given: object) -> object:
        """Refuses an empty filter, such as an unset shell variable, which would match everything."""
        if "" in (given if isinstance(given, list | tuple) else [given]):
            raise BadInput(f"{name}: is empty")
        return given

    return typer.Option(
        name, metavar=metavar, help=help_text, callback=not_empty, rich_help_panel="Filters", show_default=False
    )


ExecutionId: TypeAlias = Annotated[int, typer.Argument(metavar="ID", min=0, max=LARGEST_ID, help="An execution's id.")]
Since: TypeAlias = Annotated[str | None, _option("--since", "TIME", "Such as 2h, 09:00, yesterday or 2030-01-31.")]
Until: TypeAlias = Annotated[str | None, _option("--until", "TIME", "Before this time.")]
CreatedSince: TypeAlias = Annotated[
    str | None, _option("--since", "TIME", "Created since then; failures go by when they failed. Such as 2h or 09:00.")
]
CreatedUntil: TypeAlias = Annotated[str | None, _option("--until", "TIME", "Created, or failed, before this time.")]
Workflow: TypeAlias = Annotated[str | None, _option("--workflow", "WORKFLOW", "Its id or name.")]
Schedule: TypeAlias = Annotated[str | None, _option("--schedule", "SCHEDULE", "Its id or name.")]
Statuses: TypeAlias = Annotated[list[str] | None, _option("--status", "STATUS", "Such as error,timedOut or waiting.")]
Modes: TypeAlias = Annotated[list[str] | None, _option("--mode", "MODE", "Such as webhook, trigger or retry.")]
Labels: TypeAlias = Annotated[list[str] | None, _option("--label", "[KEY=]VALUE", "Set by the workflow. Repeatable.")]
SentKey: TypeAlias = Annotated[str | None, _option("--idempotency-key", "KEY", "Of its caller, or of a call it made.")]
Types: TypeAlias = Annotated[list[str] | None, _option("--type", "TYPE", "Such as call.repeated or 'run.*'.")]
Execution: TypeAlias = Annotated[str | None, _option("--execution", "ID", "Only this execution's.")]
Limit: TypeAlias = Annotated[int, typer.Option(min=1, max=100_000, help="Show at most this many.")]


async def workflow_id(database: Database, key: str) -> str:
    """A misspelt name is refused, so that it does not look like a workflow with nothing to show."""
    rows = await database.fetch("overview.workflows_called", key.encode(errors="replace").decode().strip())
    if not rows:
        raise NotFound(f"there is no workflow {shown(key)}; `onceward workflows` lists them")
    if len(rows) > 1:
        raise BadInput(f"several workflows are called {shown(key)}; give one of {', '.join(row['id'] for row in rows)}")
    return str(rows[0]["id"])


async def shared(database: Database, calendar: Calendar, given: dict[str, Json]) -> dict[str, Json]:
    """The fields that searches for executions and for events both have, from a command's parameters."""
    return {
        "workflowId": given["workflow"] and await workflow_id(database, given["workflow"]),
        "scheduleId": given["schedule"],
        "since": calendar.iso(given["since"], "--since"),
        "until": calendar.iso(given["until"], "--until"),
    }


async def of_executions(database: Database, calendar: Calendar, given: dict[str, Json]) -> Filter:
    own = {"status": given["statuses"], "mode": given["modes"], "label": given["labels"]}
    search = await shared(database, calendar, given) | {name: list(each or ()) for name, each in own.items()}
    return await ExecutionSearch.read(search | {"idempotencyKey": given.get("sent_key")}).filter(database)
