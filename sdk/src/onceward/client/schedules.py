"""Schedules of functions, workflows and URLs. Each call takes a schedule's name or its id."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from onceward.annotations import adapter_for
from onceward.app import Function
from onceward.client.answers import Schedule
from onceward.client.calls import Api, Call, segment
from onceward.client.errors import ApiError
from onceward.client.executions import id_of, input_for, moment_of
from onceward.values import Duration, Json, encode, seconds_in

_PAGE = 250


@dataclass(frozen=True)
class HttpCall:
    """It is stored as it is, so keep secrets in the credentials that it names."""

    url: str
    method: str = "POST"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: object = None  # text is sent as it is, and any other value as JSON
    timeout: Duration | None = None  # of each try
    retries: int | None = None
    backoff: Duration | None = None
    credential: str | None = None
    signing_credential: str | None = None


Target: TypeAlias = Function[Any] | str | HttpCall


class ScheduleOptions(TypedDict, total=False):
    """One of the first four says when it falls due."""

    cron: str
    interval: Duration
    at: datetime
    after: Duration
    timezone: str  # of `cron`
    input: object
    overlap: Literal["allow", "skip", "queue", "replace"]
    misfire: Literal["skip", "coalesce", "catch_up"]
    grace: Duration
    catch_up_limit: int
    jitter: Duration
    start_at: datetime | None
    end_at: datetime | None
    error_workflow: str | None  # the id of the workflow that hears of failed and missed runs


def create(api: Api, name: str, target: Target, /, **options: Unpack[ScheduleOptions]) -> Call[Schedule]:
    """Creating the same schedule again changes nothing. A different one with that name is refused."""
    body = {
        "name": name,
        **_policies(options),
        "schedule": _recurrence(options, {}),
        "target": _target(target, options.get("input")),
    }
    return (yield from _ask(api, "POST", "/schedules", body))


def update(
    api: Api, name: str, /, *, target: Target | None = None, **options: Unpack[ScheduleOptions]
) -> Call[Schedule]:
    """What is left out stays as it is, except that a new target comes with a new input."""
    body, current = _policies(options), (yield from get(api, name))
    if options.keys() & {"cron", "interval", "at", "after", "timezone"}:
        body["schedule"] = _recurrence(options, current.schedule)
    if target is not None:
        body["target"] = _target(target, options.get("input"))
    elif "input" in options:
        if "http" in current.target:
            raise TypeError("a call of a URL has no input; give a target with another body")
        body["target"] = current.target | _target(current.target["workflowId"], options["input"])
    return (yield from _ask(api, "PATCH", _path(current.id), body))


def get(api: Api, name: str, /) -> Call[Schedule]:
    return (yield from _ask(api, "GET", _path(name)))


def search(api: Api, *, prefix: str = "", target: Function[Any] | str | None = None) -> Call[list[Schedule]]:
    """All whose name starts with `prefix` and that start `target`, in the order of their names."""
    found: list[Schedule] = []
    params = {"prefix": prefix, "workflowId": target and id_of(target), "limit": _PAGE}
    while True:
        page = yield from api.ask(api.request("GET", "/schedules", params=params))
        found += map(Schedule.model_validate, page["data"])
        if not page["nextCursor"]:
            return found
        params["cursor"] = page["nextCursor"]


def pause(api: Api, name: str, /) -> Call[Schedule]:
    """Runs that fall due meanwhile are missed."""
    return (yield from _ask(api, "POST", f"{_path(name)}/pause"))


def resume(api: Api, name: str, /) -> Call[Schedule]:
    return (yield from _ask(api, "POST", f"{_path(name)}/resume"))


def delete(api: Api, name: str, /) -> Call[None]:
    """Raises `ApiError` if there is none."""
    schedule = yield from get(api, name)
    try:
        yield from _ask(api, "DELETE", _path(schedule.id))
    except ApiError as error:
        if error.status != 404:  # an earlier try, whose answer was lost, has deleted it
            raise


def _ask(api: Api, method: str, path: str, body: Json = None) -> Call[Schedule]:
    return Schedule.model_validate((yield from api.ask(api.request(method, path, body))))


def _path(name: str) -> str:
    return f"/schedules/{segment(name)}"


def _recurrence(options: ScheduleOptions, current: dict[str, Json]) -> dict[str, Json]:
    kinds = options.keys() & {"cron", "interval", "at", "after"}
    if len(kinds) > 1 or not (kinds or current):
        raise TypeError("a schedule needs one of cron, interval, at and after")
    if "cron" in options or ("expression" in current and not kinds):
        kept = current if "expression" in current else {"kind": "cron"}
        rule = kept | _given(expression=options.get("cron"), timezone=options.get("timezone"))
        if "timezone" not in rule:
            raise TypeError('cron needs a timezone, such as "UTC" or "Europe/Berlin"')
        return rule
    if "timezone" in options:
        raise TypeError("only cron has a timezone")
    if "interval" in options:
        return {"kind": "interval", "seconds": _seconds(options["interval"])}
    return {"kind": "one_off", "at": moment_of(options.get("at"), options.get("after"))}


def _target(target: Target, input: object) -> dict[str, Json]:
    if not isinstance(target, HttpCall):
        return {"workflowId": id_of(target), "input": _as_items(input_for(target, input))}
    if input is not None:
        raise TypeError("a call of a URL has no input; give it a body")
    call = _given(
        url=target.url,
        method=target.method,
        headers=dict(target.headers),
        body=encode(target.body, adapter_for(Any)),
        timeoutSeconds=_seconds(target.timeout),
        retries=target.retries,
        backoffSeconds=_seconds(target.backoff),
        credentialId=target.credential,
        signingCredentialId=target.signing_credential,
    )
    return {"http": call}


def _as_items(value: Json) -> Json:
    """A schedule holds objects, so any other value stands under `$value`."""
    objects = value if isinstance(value, list) and value else [value]
    is_held = all(isinstance(each, dict) and each.keys() != {"$value"} for each in objects)
    return value if is_held or value is None else {"$value": value}


def _policies(options: ScheduleOptions) -> dict[str, Json]:
    if unknown := options.keys() - ScheduleOptions.__optional_keys__:
        raise TypeError(f"a schedule has no option {min(unknown)!r}")
    policies = _given(
        overlap=options.get("overlap"),
        misfire=options.get("misfire"),
        graceSeconds=_seconds(options.get("grace")),
        catchUpLimit=options.get("catch_up_limit"),
        jitterSeconds=_seconds(options.get("jitter")),
    )
    if "start_at" in options:
        policies["startAt"] = moment_of(options["start_at"], None)
    if "end_at" in options:
        policies["endAt"] = moment_of(options["end_at"], None)
    if "error_workflow" in options:
        policies["errorWorkflow"] = options["error_workflow"]
    return policies


def _seconds(duration: Duration | None) -> float | None:
    """A fraction is left for the server to refuse."""
    if duration is None:
        return None
    return int(seconds) if (seconds := seconds_in(duration)).is_integer() else seconds


def _given(**values: Json) -> dict[str, Json]:
    return {name: value for name, value in values.items() if value is not None}
