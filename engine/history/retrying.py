"""Whether a failed try gets another, and how soon."""

from collections.abc import Collection, Iterable
from datetime import UTC
from email.utils import parsedate_to_datetime

from engine.history.events import ChildFinished
from engine.history.state import Execution
from engine.model.values import Json

_LONGEST_RETRY_AFTER_SECONDS = 86400


def is_worth_retrying(statuses: Collection[int], results: Iterable[Json]) -> bool | None:
    """Whether any call failed with one of these statuses, or with no answer. None if no call failed."""
    failed = [result.get("status") for result in results if _has_failed(result)]
    return any(status is None or status in statuses for status in failed) if failed else None


def retry_after_time(execution: Execution, now: float) -> float:
    """The latest that a `Retry-After` names in this try, inside its sub-workflows too."""
    attempt = execution.attempt
    reports = (execution.child_reports.get(started.child) for started in attempt.children.values())
    below = [each.error.get("retry_at", now) for each in reports if isinstance(each, ChildFinished) and each.error]
    return max([now + retry_after_seconds(attempt.results.values(), now), *below])


def retry_after_seconds(results: Iterable[Json], now: float) -> float:
    """The longest `Retry-After` of the calls that failed."""
    headers = (result.get("headers", {}).get("retry-after") for result in results if _has_failed(result))
    return max((_retry_after(header, now) for header in headers if header), default=0)


def _has_failed(result: Json) -> bool:
    return "error" in result or result.get("status", 0) >= 300


def _retry_after(header: str, now: float) -> float:
    """Seconds, or an HTTP date. Anything else asks for no particular pause."""
    try:
        if header.strip().replace(".", "", 1).isdecimal():
            seconds = float(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER_SECONDS)
