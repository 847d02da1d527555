"""`onceward schedules`."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated

import typer

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import AsJson, list_by_default, print_json, print_note, print_record, print_table, print_text
from app.cli.schedules import options
from app.cli.schedules.runs import runs
from app.platform.errors import BadInput
from app.platform.settings import Settings, read_settings
from app.platform.times import calendar_of
from app.services.queries.names import schedule_names
from app.services.queries.runs import id_of_schedule
from app.services.schedules import listing, spec
from app.services.schedules.editing import MAX_BATCH, Backfill, Cancellation, ScheduleEditor, backfill_in_words
from engine.model.text import decode
from engine.model.values import Json, parse_json
from scheduler.database import Database, Row

cli = typer.Typer(help="Call a URL or start a workflow on a schedule.")
cli.command()(runs)


@cli.command("create", help="Create a schedule. Creating the same one again changes nothing.")
@cli.command("edit", help="Change what the options name, and keep the rest.")
def save(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The schedule's name.")],
    cron: options.Cron = None,
    every: options.Every = None,
    at: options.At = None,
    delay: options.In = None,
    timezone: options.Zone = None,
    start: options.Start = None,
    end: options.End = None,
    jitter: options.Jitter = None,
    url: options.Url = None,
    method: options.Method = None,
    headers: options.Headers = None,
    body: options.Body = None,
    timeout: options.Timeout = None,
    retries: options.Retries = None,
    credential: options.CredentialKey = None,
    sign_with: options.Signer = None,
    workflow: options.WorkflowId = None,
    workflow_input: options.Input = None,
    instant_field: options.InstantField = None,
    misfire: options.Misfire = None,
    grace: options.Grace = None,
    overlap: options.Overlap = None,
    error_workflow: options.ErrorWorkflow = None,
    extra: options.Extra = None,
    as_json: AsJson = False,
) -> None:
    async def work(database: Database, settings: Settings, schedules: ScheduleEditor) -> Json:
        is_new, now = context.info_name == "create", (await calendar_of(database, settings.timezone)).now
        stored: Json = {} if is_new else await listing.find(database, await id_of_schedule(database, name))
        fields = options.described(context.params, stored, now, settings.timezone)
        if not is_new:
            return await listing.find(database, await schedules.update(stored["id"], fields, keep_the_rest=True))
        if not {"schedule", "target"} <= fields.keys():
            raise BadInput("say when (--cron, --every, --at or --in) and what (--url or --workflow)")
        created = await schedules.create(spec.NewSchedule.read({"name": name, **fields}))
        return await listing.find(database, created["id"])

    _print(run_on_database(work), as_json)


@cli.command("list")
def index(
    prefix: Annotated[str, typer.Option(help="Only names that start with this.")] = "",
    workflow: filters.Workflow = None,
    status: listing.Status | None = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 100,
    as_json: AsJson = False,
) -> None:
    """List schedules with their next and last runs, Schedule Triggers' included."""

    async def search(database: Database) -> tuple[list[Row], dict[str, str]]:
        subject = workflow and await filters.workflow_id(database, workflow)
        rows = await listing.search_as_shown(database, "", limit + 1, prefix, subject, status)
        return rows, await schedule_names(database, (row["id"] for row in rows if row["owner"]))

    rows, names = run_on_database(search)
    schedules = [listing.described(row) for row in rows[:limit]]
    if as_json:
        print_json(schedules)
    else:
        print_table(
            ["Name", "When", "Target", "Status", "Next run", "Last run"], (_summary(each, names) for each in schedules)
        )
    if len(rows) > limit:
        print_note("There are more: raise --limit, or narrow the list with --prefix.")


list_by_default(cli, index)


@cli.command()
def show(key: options.Key, as_json: AsJson = False) -> None:
    """Show one schedule, with the counts of its missed runs."""

    async def work(database: Database) -> Json:
        return await listing.find(database, await id_of_schedule(database, key))

    _print(run_on_database(work), as_json)


@cli.command()
def delete(key: options.Key) -> None:
    """Delete a schedule and withdraw its planned runs."""
    _change(ScheduleEditor.delete, key)
    print_text(f"Deleted {key}.")


@cli.command()
def pause(key: options.Key) -> None:
    """Start no more runs. Those that fall due meanwhile are recorded as missed."""
    _change(ScheduleEditor.pause, key)
    print_text(f"Paused {key}.")


@cli.command()
def resume(key: options.Key) -> None:
    """Go on from the next instant."""
    _change(ScheduleEditor.resume, key)
    print_text(f"Resumed {key}.")


@cli.command()
def run(key: options.Key, as_json: AsJson = False) -> None:
    """Start an extra run now."""

    async def work(database: Database, schedules: ScheduleEditor) -> Json:
        return await schedules.run_now(await id_of_schedule(database, key))

    _print(run_on_database(work), as_json)


@cli.command()
def backfill(
    key: options.Key,
    start: Annotated[str, typer.Option("--from", metavar="TIME")],
    end: Annotated[str, typer.Option("--to", metavar="TIME")],
    timezone: options.Zone = None,
    force: Annotated[bool, typer.Option("--force", help="Reach back further than retention does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run the instants of a past range that have not run, oldest first. Both ends are included."""

    async def work(database: Database, settings: Settings, schedules: ScheduleEditor) -> Json:
        schedule_id = await id_of_schedule(database, key)
        zone = timezone or (await listing.find(database, schedule_id))["schedule"].get("timezone", settings.timezone)
        calendar = await calendar_of(database, zone)
        ends = {"from": calendar.iso(start, "--from"), "to": calendar.last_of(end, "--to")}
        return await schedules.backfill(schedule_id, Backfill.read({**ends, "force": force}))

    outcome = run_on_database(work)
    if as_json:
        print_json(outcome)
    else:
        print_text(backfill_in_words(outcome))


@cli.command()
def batch(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="One schedule's JSON a line; - for standard input.")],
    as_json: AsJson = False,
) -> None:
    """Create many schedules. After a failure, mend the file and run it again: nothing is created twice."""

    async def work(schedules: ScheduleEditor) -> Json:
        outcomes, specs = [], []
        for number, line in enumerate(decode(file.read()).split("\n"), 1):
            if line.strip():
                specs.append(_read_line(number, line))
            if len(specs) == MAX_BATCH:
                outcomes += [each["created"] for each in await schedules.create_all(specs)]
                specs = []
        outcomes += [each["created"] for each in await schedules.create_all(specs)]
        return {"created": outcomes.count(True), "unchanged": outcomes.count(False)}

    _print(run_on_database(work), as_json)


@cli.command()
def cancel(names: list[str], as_json: AsJson = False) -> None:
    """Delete schedules that still have a run to come. Exits 1 if any had finished or does not exist."""
    outcome = run_on_database(lambda schedules: schedules.cancel(Cancellation.read({"names": names})))
    if as_json:
        print_json(outcome)
    else:
        print_table(["Name", "Outcome"], ((name, verdict) for verdict, each in outcome.items() for name in each))
    raise typer.Exit(1 if outcome["finished"] or outcome["notFound"] else 0)


@cli.command()
def preview(
    context: typer.Context,
    cron: options.Cron = None,
    every: options.Every = None,
    timezone: options.Zone = None,
    count: int = 10,
    as_json: AsJson = False,
) -> None:
    """List the next instants of a rule, in UTC. Needs no database."""
    now = datetime.now().astimezone()
    schedule = options.recurrence(context.params, {}, now, timezone or read_settings().timezone)
    if schedule is None:
        raise BadInput("give --cron or --every")
    instants = spec.Preview.read({"schedule": schedule, "count": count}).instants(now)
    if as_json:
        print_json({"instants": instants})
    else:
        print(*instants, sep="\n")


def _change(change: Callable[[ScheduleEditor, str], Awaitable[None]], key: str) -> None:
    async def work(database: Database, schedules: ScheduleEditor) -> None:
        await change(schedules, await id_of_schedule(database, key))

    run_on_database(work)


def _read_line(number: int, line: str) -> spec.Spec:
    try:
        return spec.NewSchedule.read(parse_json(line)).spec(f"line {number}: ")
    except (BadInput, ValueError) as error:
        raise BadInput(f"line {number}: {error}") from None


def _print(record: Json, as_json: bool) -> None:
    (print_json if as_json else print_record)(record)


def _summary(schedule: Json, names: dict[str, str]) -> list[object]:
    rule, target, last = schedule["schedule"], schedule["target"], schedule["lastRun"]
    when = {
        "cron": "{expression} ({timezone})",
        "interval": "every {seconds} s",
        "one_off": "once",
        "recurring_cron": "{expression} ({timezone}), every {every} {unit}",
    }[rule["kind"]].format_map(rule)
    what = "{method} {url}".format_map(target["http"]) if "http" in target else f"workflow {target['workflowId']}"
    last_run = last and f"{last['instant']} {last['status'] or ''}"
    name = f"{names[schedule['id']]} ({schedule['id']})" if schedule["id"] in names else schedule["name"]
    return [name, when, what, schedule["status"], schedule["nextRun"], last_run]
