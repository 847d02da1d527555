"""The options that describe a schedule, and the JSON that the API would take for them."""

from datetime import datetime, timedelta
from typing import Annotated, TypeAlias

import typer

from app.platform.errors import BadInput
from app.platform.times import Calendar, seconds
from engine.model.values import Json, parse_json


def _option(panel: str, help_text: str, metavar: str | None = None, *names: str) -> object:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


Key: TypeAlias = Annotated[str, typer.Argument(metavar="SCHEDULE", help="Its name or id.")]
Cron: TypeAlias = Annotated[str | None, _option("When", "A cron expression, such as '0 9 * * MON-FRI'.", "EXPRESSION")]
Every: TypeAlias = Annotated[str | None, _option("When", "An interval, such as 90s, 15m or 1h30m.", "DURATION")]
At: TypeAlias = Annotated[str | None, _option("When", "Once, at this time.", "TIME")]
In: TypeAlias = Annotated[str | None, _option("When", "Once, this long from now.", "DURATION", "--in")]
Zone: TypeAlias = Annotated[str | None, _option("When", "For --cron, and for times without an offset.", "ZONE")]
Start: TypeAlias = Annotated[str | None, _option("When", "No run before this time.", "TIME")]
End: TypeAlias = Annotated[str | None, _option("When", "No run after this time.", "TIME")]
Jitter: TypeAlias = Annotated[str | None, _option("When", "Delay each run by up to this long.", "DURATION")]
Url: TypeAlias = Annotated[str | None, _option("What", "Call this URL.", "URL")]
Method: TypeAlias = Annotated[str | None, _option("What", "POST unless given.")]
Headers: TypeAlias = Annotated[list[str] | None, _option("What", "Repeatable.", "'NAME: VALUE'", "--header", "-H")]
Body: TypeAlias = Annotated[str | None, _option("What", "Sent as JSON if it is a JSON object or list, else as text.")]
Timeout: TypeAlias = Annotated[str | None, _option("What", "For each try; 30s unless given.", "DURATION")]
Retries: TypeAlias = Annotated[int | None, _option("What", "Tries after the first; 5 unless given.")]
CredentialKey: TypeAlias = Annotated[str | None, _option("What", "Authenticate with this stored credential.", "ID")]
Signer: TypeAlias = Annotated[str | None, _option("What", "Sign with this stored crypto credential.", "ID")]
WorkflowId: TypeAlias = Annotated[str | None, _option("What", "Start this workflow.", "ID")]
Input: TypeAlias = Annotated[str | None, _option("What", "The workflow's input.", "JSON", "--input")]
InstantField: TypeAlias = Annotated[str | None, _option("What", "Put the run's instant in this field of it.", "NAME")]
Misfire: TypeAlias = Annotated[str | None, _option("Policies", "skip, coalesce (the default) or catch_up.", "POLICY")]
Grace: TypeAlias = Annotated[str | None, _option("Policies", "How late a run may be; 60s unless given.", "DURATION")]
Overlap: TypeAlias = Annotated[
    str | None, _option("Policies", "allow (the default), skip, queue or replace.", "POLICY")
]
ErrorWorkflow: TypeAlias = Annotated[str | None, _option("Policies", "Start this when a run fails or is missed.", "ID")]
Extra: TypeAlias = Annotated[
    str | None, _option("Policies", "Any fields of the API, such as '{\"endAt\": null}'.", "JSON", "--set")
]


def described(given: dict[str, Json], current: Json, now: datetime, default_zone: str) -> dict[str, Json]:
    """The fields that the options `given` set. `current` is the schedule that is being edited, or is empty."""
    zone = given["timezone"] or current.get("schedule", {}).get("timezone") or default_zone
    fields = {
        "schedule": recurrence(given, current.get("schedule", {}), now, zone),
        "target": _target(given, current.get("target", {})),
        "misfire": given["misfire"],
        "overlap": given["overlap"],
        "errorWorkflow": given["error_workflow"],
        "graceSeconds": seconds(given["grace"], "--grace"),
        "jitterSeconds": seconds(given["jitter"], "--jitter"),
        "startAt": Calendar(now, zone).iso(given["start"], "--start", ahead=True),
        "endAt": Calendar(now, zone).iso(given["end"], "--end", ahead=True),
    }
    extra = _json(given["extra"], "--set") or {}
    if not isinstance(extra, dict):
        raise BadInput("--set: must be a JSON object")
    return _present(fields) | extra


def recurrence(given: dict[str, Json], current: dict[str, Json], now: datetime, zone: str) -> Json:
    if sum(given.get(name) is not None for name in ("cron", "every", "at", "delay")) > 1:
        raise BadInput("give only one of --cron, --every, --at and --in")
    if given["cron"] is not None:
        kept = current if "expression" in current else {"kind": "cron"}
        return {**kept, "expression": given["cron"], "timezone": zone}
    if given["every"] is not None:
        return {"kind": "interval", "seconds": seconds(given["every"], "--every")}
    if given.get("at") is not None:
        return {"kind": "one_off", "at": Calendar(now, zone).iso(given["at"], "--at", ahead=True)}
    if (delay := seconds(given.get("delay"), "--in")) is not None:
        return {"kind": "one_off", "at": (now + timedelta(seconds=delay)).isoformat(timespec="milliseconds")}
    return {**current, "timezone": zone} if given["timezone"] and "timezone" in current else None


def _target(given: dict[str, Json], current: dict[str, Json]) -> Json:
    call = _present(
        {
            "url": given["url"],
            "method": given["method"],
            "headers": dict(map(_header, given["headers"])) if given["headers"] else None,
            "body": _body(given["body"]),
            "timeoutSeconds": seconds(given["timeout"], "--timeout"),
            "retries": given["retries"],
            "credentialId": given["credential"],
            "signingCredentialId": given["sign_with"],
        }
    )
    workflow = _present(
        {
            "workflowId": given["workflow"],
            "input": _json(given["workflow_input"], "--input"),
            "instantField": given["instant_field"],
        }
    )
    if call and workflow:
        raise BadInput("give the options of a --url or those of a --workflow, not both")
    if workflow:
        return ({} if "http" in current else current) | workflow
    return {"http": current.get("http", {}) | call} if call else None


def _header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not colon:
        raise BadInput("--header: must look like 'Name: value'")
    return name.strip(), value.strip()


def _body(text: str | None) -> Json:
    return _json(text, "--body") if text and text.lstrip().startswith(("{", "[")) else text


def _json(text: str | None, option: str) -> Json:
    try:
        return None if text is None else parse_json(text)
    except ValueError as error:
        raise BadInput(f"{option}: is not valid JSON: {error}") from None


def _present(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}
