"""A schedule as the texts of a form, and those texts as the fields that the API takes. Pure."""

from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import islice
from typing import TypeAlias

from app.platform.errors import BadInput
from app.platform.fields import read_time, shown
from app.platform.times import Calendar, seconds
from app.services.schedules.spec import Preview
from app.web.console.views.wording import exactly
from engine.model.values import Json, dump_json, parse_json
from engine.model.zones import zone_name
from engine.run.check import is_timezone
from scheduler.schedules.timetable import Timetable

Texts: TypeAlias = Mapping[str, str]

_AS_TYPED = ("name", "misfire", "overlap", "errorWorkflow")
_RULE = ("cron", "every", "at")
_TARGET = ("workflowId", "url", "method", "credentialId", "data")


def texts_of(schedule: Json, now: datetime, default_zone: str) -> dict[str, str]:
    """`schedule` is as the API gives it, or is empty for a new one."""
    rule, target = schedule.get("schedule", {}), schedule.get("target", {})
    call, calendar = target.get("http", {}), Calendar(now, rule.get("timezone", default_zone))
    data = call.get("body", target.get("input"))
    lengths = {"every": rule.get("seconds"), **{name: schedule.get(f"{name}Seconds") for name in ("jitter", "grace")}}
    times = {"at": rule.get("at"), "start": schedule.get("startAt"), "end": schedule.get("endAt")}
    return {
        "name": schedule.get("name", ""),
        "cron": rule.get("expression", ""),
        "timezone": calendar.zone,
        **{name: exactly(length).replace(",", "") if length else "" for name, length in lengths.items()},
        **{name: (time and calendar.written(read_time(time))) or "" for name, time in times.items()},
        "workflowId": target.get("workflowId", ""),
        "url": call.get("url", ""),
        "method": call.get("method", "POST"),
        "credentialId": call.get("credentialId", ""),
        "data": data.strip().replace("\r\n", "\n")
        if isinstance(data, str)
        else ""
        if data is None
        else dump_json(data),
        "errorWorkflow": schedule.get("errorWorkflow") or "",
        "misfire": schedule.get("misfire", "coalesce"),
        "overlap": schedule.get("overlap", "allow"),
    }


def edited(before: Texts, sent: Callable[[str], str]) -> dict[str, str]:
    """The form also sends what each field first held, so one that was left alone cannot undo a colleague's change."""
    changed = (name for name in before if sent(name) != sent(f"was.{name}"))
    typed = {**before, **{name: sent(name).replace("\r\n", "\n") for name in changed}}
    return typed | {"timezone": zone_name(typed["timezone"])}


def timing(typed: Texts, before: Texts, schedule: Json, now: datetime) -> dict[str, Json]:
    """Only what was changed is read, so an edit keeps all that the form rounds or does not show."""
    if not is_timezone(typed["timezone"]):
        raise BadInput(f"Time zone: {shown(typed['timezone'])} is not an IANA time zone, such as Europe/Berlin")
    calendar, is_rezoned = Calendar(now, typed["timezone"]), typed["timezone"] != before["timezone"]
    fields: dict[str, Json] = {}
    if not schedule or is_rezoned or any(typed[name] != before[name] for name in _RULE):
        fields["schedule"] = _rule(typed, schedule.get("schedule", {}), calendar)
    for name in ("start", "end"):
        if is_rezoned or typed[name] != before[name]:
            fields[f"{name}At"] = calendar.iso(typed[name] or None, name.capitalize(), ahead=True)
    return fields


def other_changes(typed: Texts, before: Texts, schedule: Json) -> dict[str, Json]:
    changed = {name for name in typed if typed[name] != before[name]}
    fields: dict[str, Json] = {name: typed[name] or None for name in changed.intersection(_AS_TYPED)}
    for name in changed & {"jitter", "grace"}:
        fields[f"{name}Seconds"] = seconds(typed[name] or None, name.capitalize())
    if not schedule or changed.intersection(_TARGET):
        fields["target"] = _target(typed, schedule.get("target", {}), keeps_data="data" not in changed)
    return fields


def instants(changes: Json, schedule: Json, now: datetime, count: int) -> list[datetime]:
    """The next ones that the schedule would have with these changes."""
    fields = {**schedule, **changes}
    rule = Preview.read({"schedule": fields["schedule"]}).schedule
    bounds = (read_time(text) if (text := fields.get(name)) else None for name in ("startAt", "endAt"))
    timetable = Timetable.of(dump_json(rule), *bounds)
    goes_on = schedule.get("nextRun") and all(fields.get(name) == schedule[name] for name in ("schedule", "startAt"))
    first = read_time(schedule["nextRun"]) if goes_on else timetable.begin(now)[1]
    return list(islice(timetable.onward(first), count)) if first and timetable.allows(first) else []


def _rule(typed: Texts, current: Json, calendar: Calendar) -> Json:
    if sum(bool(typed[name]) for name in _RULE) != 1:
        raise BadInput("Say when with exactly one of a cron expression, an interval and a time.")
    if typed["cron"]:
        kept = current if "expression" in current else {"kind": "cron"}
        return {**kept, "expression": typed["cron"], "timezone": calendar.zone}
    if typed["every"]:
        return {"kind": "interval", "seconds": seconds(typed["every"], "Every")}
    return {"kind": "one_off", "at": calendar.iso(typed["at"], "Once at", ahead=True)}


def _target(typed: Texts, current: Json, *, keeps_data: bool) -> Json:
    if bool(typed["workflowId"]) == bool(typed["url"]):
        raise BadInput("Say what with either a workflow or a URL.")
    if keeps_data:
        data = current.get("http", {}).get("body", current.get("input"))
    elif typed["data"].startswith(("{", "[")):
        try:
            data = parse_json(typed["data"])
        except ValueError as error:
            raise BadInput(f"Input or body: is not valid JSON: {error}") from None
    else:
        data = typed["data"] or None
    if typed["workflowId"]:
        return ({} if "http" in current else current) | {"workflowId": typed["workflowId"], "input": data}
    call = {"url": typed["url"], "method": typed["method"], "credentialId": typed["credentialId"] or None, "body": data}
    return {"http": current.get("http", {}) | call}
