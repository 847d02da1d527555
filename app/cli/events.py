"""`onceward events`."""

import sys
from typing import Annotated

import typer

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import print_json_line, print_note, print_text
from app.platform.settings import Settings
from app.platform.times import Calendar, calendar_of
from app.services.queries.events import EventSearch, LoggedEvent, follow_events, read_events, starting_point
from engine.model.values import Json, dump_json
from scheduler.database import Database
from scheduler.log import Log

_LAST = 50
_NOT_SHOWN = frozenset({"version_id", "workflow_id", "started_at", "seconds", "size", "shared", "ancestry"})


def events(
    context: typer.Context,
    types: filters.Types = None,
    execution: filters.Execution = None,
    workflow: filters.Workflow = None,
    schedule: filters.Schedule = None,
    since: filters.Since = None,
    until: filters.Until = None,
    last: Annotated[
        int | None,
        typer.Option(min=0, max=100_000, help=f"Only the newest. {_LAST} unless --since or --execution is given."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on as events come, and miss none.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, with its data.")] = False,
) -> None:
    """Print the log, oldest first."""

    async def work(database: Database, settings: Settings, log: Log) -> None:
        calendar = await calendar_of(database, settings.timezone)
        shared = await filters.shared(database, calendar, context.params)
        only = await EventSearch.read({"executionId": execution, "type": types, **shared}).filter(database)
        count = _LAST if last is None and not (since or execution) else last
        cursor = None if count is None else await starting_point(database, count, only)
        page, found = await read_events(log, only, cursor, include_data=as_json), False
        while page.events:
            _print(page.events, calendar, as_json)
            page, found = await read_events(log, only, page.next_cursor, include_data=as_json), True
        if follow:
            async for more in follow_events(log, only, page.next_cursor, include_data=as_json):
                _print(more.events, calendar, as_json)
        elif not found:
            print_note("No event matches.")

    run_on_database(work)


def _print(found: list[LoggedEvent], calendar: Calendar, as_json: bool) -> None:
    for event in found:
        if as_json:
            print_json_line(event)
        else:
            facts = (f"{name}={_fact(value)}" for name, value in event["facts"].items() if name not in _NOT_SHOWN)
            at = calendar.written(event["at"], precise=True)
            print_text(
                f"{at}  {event['stream']:<16} {event['type']:<20} {' '.join([*facts, 'on', event['instance'] or ''])}"
            )
    sys.stdout.flush()


def _fact(value: Json) -> str:
    return value if isinstance(value, str) and value and " " not in value else dump_json(value)
