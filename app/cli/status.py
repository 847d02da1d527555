"""`onceward status`."""

import typer

from app.cli.database import run_on_database
from app.cli.output import AsJson, Styled, print_json, print_styled, print_table, print_text
from app.platform.settings import Settings
from app.platform.times import Calendar, calendar_of
from app.services.budgets import describe_holders
from app.services.queries import status as query
from app.services.queries.executions import TIMED_OUT
from engine.model.values import Json
from scheduler.database import Database

_MOST_ROWS = 30
_REMEDIES = {
    "dead": "For a dead letter: `onceward show ID`, then `requeue ID` or `discard ID`.",
    "unserved": "For a function without a worker: `python -m onceward worker MODULE:APP`.",
    "paused": "For a paused workflow: `onceward workflows resume WORKFLOW`.",
}


def status(as_json: AsJson = False) -> None:
    """Show the instances, the backlog and what is stuck. Exits 1 if a job is failing, or anything needs a person."""

    async def work(database: Database, settings: Settings) -> tuple[dict[str, Json], Calendar]:
        return await query.status(database), await calendar_of(database, settings.timezone)

    found, calendar = run_on_database(work)
    if as_json:
        print_json(found)
    else:
        _print(found, calendar)
    raise typer.Exit(0 if found["healthy"] else 1)


def _print(found: dict[str, Json], calendar: Calendar) -> None:
    print_styled(_verdict(found))
    for problem in found["problems"]:
        print_styled(Styled(problem, "bad"))
    counts = ", ".join(f"{count:,} {standing}" for standing, count in found["executions"].items()) or "none"
    print_text(f"Unfinished executions: {counts}. Failed in the last 24 hours: {found['failedInLastDay']:,}.")
    if found["failedInLastDay"]:
        print_text(f"To list them: `onceward executions --status error,{TIMED_OUT} --since 24h`.")
    if found["countsAreCut"]:
        print_text("There are more: counting stopped early.")
    if stuck := found["stuck"]:
        print()
        headers = ["Count", "Workflow", "Why it does not move", "Example", "For"]
        print_table(headers, (_stuck_row(each, calendar) for each in stuck[:_MOST_ROWS]))
        if len(stuck) > _MOST_ROWS:
            print_text(f"And {len(stuck) - _MOST_ROWS:,} more, which --json lists.")
        print_text(*(remedy for name, remedy in _REMEDIES.items() if any(each["standing"] == name for each in stuck)))
    if exhausted := _exhausted(found):
        print()
        rows = ([each["name"], each["instance"], describe_holders(each)] for each in exhausted[:_MOST_ROWS])
        print_table(["Exhausted budget", "Instance", "Held by"], rows)
        print_text("Work beyond a workflow's share of a budget waits its turn.")
    if found["instances"]:
        print()
        headers = ["Instance", "Role", "Version", "Started", "State", "Tasks"]
        print_table(headers, (_instance_row(each, calendar) for each in found["instances"]))


def _verdict(found: dict[str, Json]) -> Styled:
    if not found["healthy"]:
        return Styled("Something needs attention.", "bad")
    if found["failedInLastDay"]:
        return Styled("Work is moving, but executions have failed.", "warning")
    if _exhausted(found):
        return Styled("Work is moving, but a budget is exhausted.", "warning")
    return Styled("All is well.", "good")


def _exhausted(found: dict[str, Json]) -> list[Json]:
    return [each for each in found["budgets"] if each["exhausted"]]


def _stuck_row(each: Json, calendar: Calendar) -> list[object]:
    reason = Styled(each["reason"], "bad" if each["isProblem"] else "plain")
    count = f"{each['count']:,}{'+' if each['isMore'] else ''}"
    return [count, each["workflowName"], reason, each["example"], calendar.age(each["since"])]


def _instance_row(each: Json, calendar: Calendar) -> list[object]:
    state = Styled("live", "good") if each["live"] else Styled(f"silent for {calendar.age(each['seenAt'])}", "warning")
    return [each["name"], each["role"], each["version"], f"{calendar.age(each['startedAt'])} ago", state, each["tasks"]]
