"""Times, amounts and states as people say them. Pure."""

from datetime import datetime, tzinfo
from typing import NamedTuple

from engine.model.values import Json

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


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
    "unreached": Look("Not run", "none", "minus"),
    "subNode": Look("Sub-node", "idle", "minus"),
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
    "retried": Look("Retried", "good", "check"),
    "skipped": Look("Skipped", "idle", "skip"),
    "refused": Look("Refused", "bad", "cross"),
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
DONE = {
    "retried": "This retry has begun at the node that failed, and sends the same idempotency keys.",
    "forked": "This fork has begun. Its calls have new idempotency keys.",
    "canceled": "The execution has been told to stop.",
    "requeued": "Requeued: it goes on from its log.",
    "discarded": "The dead letter is discarded.",
    "erased": "The data is erased. Its retries and sub-workflows have their own copies.",
    "workflow-paused": "The workflow is paused. Calls are still accepted, and their executions wait.",
    "workflow-resumed": "The workflow is resumed, and what waited now starts.",
    "schedule-paused": "The schedule is paused.",
    "schedule-resumed": "The schedule is resumed.",
    "signed-in": "You are signed in, and workflows can use the credential.",
    "run": "An extra run is on its way.",
    "backfilled": "The backfill is on its way.",
}


def duration(seconds: float) -> str:
    seconds = max(seconds, 0)
    for unit, size in _UNITS:
        if seconds >= size:
            return f"{_short(seconds / size)} {unit}"
    return f"{_short(seconds)} s" if seconds >= 0.9995 else f"{seconds * 1000:.0f} ms"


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rule(recurrence: Json) -> str:
    match recurrence["kind"]:
        case "interval":
            return f"every {duration(recurrence['seconds'])}"
        case "one_off":
            return "once"
        case "recurring_cron":
            return f"{recurrence['expression']} · every {recurrence['every']} {recurrence['unit']}"
    return str(recurrence["expression"])


def _short(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.1f}".removesuffix(".0")
