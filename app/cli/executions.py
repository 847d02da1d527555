"""`onceward executions` and `onceward show`."""

from datetime import datetime

import typer

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import (
    AsJson,
    Styled,
    print_json,
    print_note,
    print_record,
    print_styled,
    print_table,
    print_text,
    styled_status,
)
from app.platform.settings import Settings
from app.platform.times import Calendar, calendar_of, duration
from app.services.actions.retry import reruns_of, run_again_as
from app.services.queries.executions import described, find_execution, find_executions
from app.services.queries.timeline import Attempt, timeline
from app.services.queries.turns import Call, Turn, find_turns, tokens_in_words
from engine.model.values import Json, dump_json
from scheduler.clock import format_instant
from scheduler.database import Database, Row
from scheduler.log import Log

_SHOWN_CHARACTERS = 1000


def executions(
    context: typer.Context,
    statuses: filters.Statuses = None,
    workflow: filters.Workflow = None,
    schedule: filters.Schedule = None,
    labels: filters.Labels = None,
    sent_key: filters.SentKey = None,
    modes: filters.Modes = None,
    since: filters.CreatedSince = None,
    until: filters.CreatedUntil = None,
    limit: filters.Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List executions, newest first."""

    async def work(database: Database, settings: Settings) -> None:
        calendar = await calendar_of(database, settings.timezone)
        rows = await find_executions(
            database, await filters.of_executions(database, calendar, context.params), limit + 1
        )
        found = await _located(database, rows[:limit])
        if as_json:
            print_json(found)
        elif found:
            headers = ["Id", "Workflow", "Status", "Last node", f"Created ({calendar.zone})", "Took", "Labels"]
            print_table(headers, (_row(each, calendar) for each in found))
        else:
            print_note("No execution matches.")
        if len(rows) > limit:
            print_note("There are more: raise --limit, or narrow the list.")

    run_on_database(work)


def show(execution_id: filters.ExecutionId, as_json: AsJson = False) -> None:
    """Show one execution's timeline: each attempt, its instance, takeovers, repeated calls and agents' turns."""

    async def work(database: Database, settings: Settings, log: Log) -> None:
        (found,) = await _located(database, [await find_execution(database, execution_id)])
        found["runAgainAs"] = await run_again_as(database, execution_id)
        found["reruns"] = [
            {"id": str(row["id"]), "status": row["status"], "isFork": row["is_fork"]}
            for row in await reruns_of(database, execution_id)
        ]
        calendar = await calendar_of(database, settings.timezone)
        attempts = await timeline(log, execution_id, format_instant if as_json else calendar.written)
        turns = await find_turns(log, execution_id, with_data=True)
        if as_json:
            found["attempts"] = [each.described() for each in attempts]
            print_json(found | {"turns": [each.described() for each in turns]})
        else:
            _print_timeline(found, attempts, calendar)
            for turn in turns:
                _print_turn(turn)

    run_on_database(work)


async def _located(database: Database, rows: list[Row]) -> list[dict[str, Json]]:
    places = await database.fetch("overview.whereabouts", [r["id"] for r in rows], [r["workflow_id"] for r in rows])
    return [
        described(row) | {"workflowName": place["workflow_name"], "lastNode": place["node"]}
        for row, place in zip(rows, places, strict=True)
    ]


def _row(each: dict[str, Json], calendar: Calendar) -> list[object]:
    status, created = styled_status(each["status"]), calendar.written(each["createdAt"])
    return [each["id"], each["workflowName"], status, each["lastNode"], created, _took(each), _labels(each)]


def _took(each: dict[str, Json]) -> str | None:
    if not (each["startedAt"] and each["stoppedAt"]):
        return None
    started, stopped = map(datetime.fromisoformat, (each["startedAt"], each["stoppedAt"]))
    return duration((stopped - started).total_seconds())


def _labels(each: dict[str, Json]) -> str | None:
    return " ".join(f"{key}={value}" for key, value in each["customData"].items()) or None


def _rerun(each: dict[str, Json]) -> str:
    return f"{each['id']} ({'fork, ' if each['isFork'] else ''}{each['status']})"


def _print_timeline(found: dict[str, Json], attempts: list[Attempt], calendar: Calendar) -> None:
    print_record(
        {
            "Execution": found["id"],
            "Workflow": f"{found['workflowName']} ({found['workflowId']})",
            "Status": found["status"],
            "Created": f"{calendar.written(found['createdAt'])} {calendar.zone}",
            "Waits until": calendar.written(found["waitTill"]),
            "Took": _took(found),
            "Erased": calendar.written(found["erasedAt"]),
            "Labels": _labels(found),
            "Schedule": found["scheduleId"],
            "Run again as": ", ".join(map(_rerun, found["reruns"])) or None,
        }
    )
    day = str(calendar.written(found["createdAt"]))[:11]
    for attempt in attempts:
        heading = f"Attempt {attempt.number} on {attempt.instance}" if attempt.number else "Before it started"
        takeover = f", taken over from {attempt.took_over_from}" if attempt.took_over_from else ""
        print()
        print_styled(Styled(heading + takeover, "heading"))
        rows = (
            [
                str(calendar.written(each.at, precise=True)).removeprefix(day),
                each.node or "",
                Styled(each.text, each.tone),
            ]
            for each in attempt.moments
        )
        print_table(["", "", ""], rows)


def _print_turn(turn: Turn) -> None:
    print()
    print_styled(Styled(": ".join(filter(None, [f"Turn of {turn.node}", tokens_in_words(turn.tokens)])), "heading"))
    for number, call in enumerate(turn.calls, 1):
        indent = "    " * call.depth
        tone = "bad" if call.status == "error" else "warning" if call.repeats else "plain"
        print_styled(Styled(f"{indent}{number}. {call.kind} {call.name}: {_summary_of(call)}", tone))
        for side, value in call.said.items():
            text = value if isinstance(value, str) else dump_json(value)
            if len(text) > _SHOWN_CHARACTERS:
                text = f"{text[:_SHOWN_CHARACTERS]}... (--json has all {len(text):,} characters)"
            # The bar keeps what a model wrote from passing for a line of ours.
            print_text(*(f"{indent}   {'' if n else side:<6} | {line}" for n, line in enumerate(text.split("\n"))))


def _summary_of(call: Call) -> str:
    parts = [
        {"started": "no result", "error": "failed"}.get(call.status),
        call.is_reused and "reused from an earlier try",
        call.seconds is not None and f"{call.seconds:.3f} s",
        tokens_in_words(call.tokens),
        call.repeats and f"sent {call.repeats + 1} times, since it was in flight at a crash",
        call.child and f"execution {call.child}",
    ]
    return ", ".join(str(part) for part in parts if part)
