"""Times, amounts and states as people say them. Pure."""

import json
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple

from engine.model.values import Json

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_QUOTED_ANSWER = re.compile(r'\b(\d{3} - )("(?:[^"\\]|\\.)*")')


class Look(NamedTuple):
    """Each state has a word and a shape of its own, so none rests on its colour."""

    label: str
    tone: str
    icon: str


STATUSES = {
    "new": Look("Queued", "idle", "queue"),
    "running": Look("Running", "busy", "play"),
    "waiting": Look("Waiting", "rest", "clock"),
    "success": Look("Succeeded", "good", "check"),
    "error": Look("Failed", "bad", "cross"),
    "canceled": Look("Canceled", "idle", "ban"),
    "crashed": Look("Dead letter", "bad", "warning"),
}
LOOKS = STATUSES | {
    "timedOut": Look("Timed out", "bad", "clock"),
    "mended": Look("Mended", "idle", "check"),
    "superseded": Look("Failed, run again", "idle", "repeat"),
    "wentOn": Look("Failed, went on", "warn", "warning"),
    "overdue": Look("Overdue", "warn", "clock"),
    "unreached": Look("Not run", "none", "minus"),
    "subNode": Look("Sub-node", "idle", "minus"),
    "planned": Look("", "idle", "minus"),
    "archived": Look("Archived", "idle", "box"),
    "reused": Look("Reused", "idle", "repeat"),
    "missed": Look("Missed", "warn", "skip"),
    "coming": Look("To come", "none", "dot"),
    "forgotten": Look("Started, no longer kept", "idle", "minus"),
    "active": Look("Active", "good", "check"),
    "published": Look("Published", "good", "check"),
    "draft": Look("Draft", "idle", "pencil"),
    "paused": Look("Paused", "warn", "pause"),
    "finished": Look("Finished", "idle", "check"),
    "unplannable": Look("Unplannable", "bad", "warning"),
    "quarantined": Look("Quarantined", "bad", "ban"),
    "wouldRetry": Look("Will retry", "busy", "repeat"),
    "skipped": Look("Skipped", "idle", "skip"),
    "stored": Look("Stored", "idle", "lock"),
    "signedIn": Look("Signed in", "good", "check"),
    "notSignedIn": Look("Not signed in", "warn", "minus"),
    "unusable": Look("Unusable", "bad", "warning"),
    "alive": Look("Alive", "good", "check"),
    "lost": Look("Lost", "bad", "warning"),
}
MODES = {
    "webhook": "Webhook",
    "trigger": "Trigger",
    "integrated": "Sub-workflow",
    "error": "Error workflow",
    "retry": "Retry",
    "manual": "Manual",
}


def duration(seconds: float) -> str:
    seconds = max(seconds, 0)
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{_short(seconds / size)} {unit}"
    return f"{_short(seconds)} s" if seconds >= 0.9995 else f"{seconds * 1000:.0f} ms"


def exactly(seconds: float) -> str:
    """In the largest unit that leaves no rest."""
    unit, size = next((each for each in _UNITS if seconds and not seconds % each[1]), ("s", 1))
    return f"{seconds / size:,.12g} {unit}"


def relative(moment: datetime, now: datetime) -> str:
    seconds = (moment - now).total_seconds()
    if abs(seconds) < 1:
        return "now"
    unit, size = next((each for each in _UNITS if abs(seconds) >= each[1]), ("s", 1))
    amount = f"{abs(seconds) // size:.0f} {unit}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"


def on_the_clock(moment: datetime, now: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    year = "" if local.year == now.astimezone(zone).year else f" {local.year}"
    return f"{local.day} {local:%b}{year}, {local:%H:%M:%S}"


def with_local_times(refusal: str, now: datetime, zone: tzinfo) -> str:
    return _INSTANT.sub(lambda found: on_the_clock(datetime.fromisoformat(found[0]), now, zone), refusal)


def unquoted(message: str) -> str:
    """An HTTP error's message has the answer's text as a JSON string."""

    def plain(found: re.Match[str]) -> str:
        with suppress(ValueError):
            return f"{found[1]}{json.loads(found[2])}"
        return found[0]

    return _QUOTED_ANSWER.sub(plain, message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rule(recurrence: Json) -> str:
    match recurrence["kind"]:
        case "interval":
            return f"every {exactly(recurrence['seconds'])}"
        case "one_off":
            return "once"
        case "recurring_cron":
            return f"{recurrence['expression']} · every {recurrence['every']} {recurrence['unit']}"
    return str(recurrence["expression"])


def _short(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.1f}".removesuffix(".0")
