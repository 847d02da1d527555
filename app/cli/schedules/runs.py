"""`onceward schedules runs`."""

import json
from datetime import timedelta
from typing import Annotated

import typer

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import AsJson, Styled, print_json, print_note, print_table, styled_status
from app.cli.schedules import options
from app.platform.errors import BadInput
from app.platform.settings import Settings
from app.platform.times import Calendar, calendar_of
from app.services.queries.runs import runs_of, schedules_called, why_no_record
from engine.model.values import Json
from scheduler.database import Database


def runs(
    key: Annotated[str, typer.Argument(metavar="SCHEDULE", help="Its name or id, or that of its workflow.")],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only that minute's, such as 09:00. Exits 1 if none started.")
    ] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    timezone: options.Zone = None,
    limit: filters.Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Say whether runs happened, and if not, why. Times are in the schedule's zone."""
    if at is not None and (since or until):
        raise BadInput("give --at, or --since and --until, not both")

    async def work(database: Database, settings: Settings) -> bool:
        schedules = await schedules_called(database, key)
        own_zone = json.loads(schedules[0].definition.recurrence).get("timezone")
        calendar = await calendar_of(database, timezone or own_zone or settings.timezone)
        start = None if since is None else calendar.read(since, "--since")
        end = None if until is None else calendar.read(until, "--until")
        if at is not None:
            start = calendar.read(at, "--at").replace(second=0, microsecond=0)
            end = start + timedelta(minutes=1)
        found = await runs_of(database, schedules, start, end, calendar.now, limit)
        if as_json:
            print_json(found)
        elif found:
            headers = [f"Instant ({calendar.zone})", "Outcome", "Execution", "Status", "Why"]
            print_table(headers, (_row(each, calendar) for each in found))
        if not found and start and end:
            period = f"{calendar.written(start)} {'' if at else f'to {calendar.written(end)} '}{calendar.zone}"
            for why in dict.fromkeys(why_no_record(each, start, end, calendar.now) for each in schedules):
                print_note(f"No run at {period}: {why}.")
        elif not found:
            print_note("No run is recorded.")
        return any(each["executionId"] for each in found)

    started = run_on_database(work)
    raise typer.Exit(0 if started or at is None else 1)


def _row(each: dict[str, Json], calendar: Calendar) -> list[object]:
    instant, outcome = calendar.written(each["instant"]), each["outcome"]
    if each["count"] > 1:
        instant, outcome = f"{instant} to {calendar.written(each['lastInstant'])}", f"{each['count']:,} {outcome}"
    status = each["executionStatus"] and styled_status(each["executionStatus"])
    return [instant, Styled(outcome, "bad" if each["reason"] else "plain"), each["executionId"], status, each["why"]]
