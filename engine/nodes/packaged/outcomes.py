"""Which of a packaged node's earlier requests a retry is handed, and which it sends again."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from engine.history.calls import HTTP, Outcome, only_reads
from engine.history.events import SentCall
from engine.model.values import Json, parse_json

_SEE_OTHER = 303
_LONGEST_REFUSAL = 10_000
_MAY_BE_A_REFUSAL = re.compile(r'"(ok|success|errors?)"')


class Outcomes:
    """A result's `at` is the time at which it came."""

    def __init__(self, earlier: Mapping[str, Sequence[SentCall]], asks_a_model: Callable[[Json], bool]) -> None:
        answered = [sent for tries in earlier.values() for sent in tries if "result" in sent]
        self._last_write = max((sent["result"]["at"] for sent in answered if has_written(sent)), default=0)
        # If a model's answer was the last thing that a try heard, that is what failed it, and would fail it again.
        rejected = [sent for tries in earlier.values() for sent in tries[:-1] if "result" in sent]
        rejected += sorted(answered, key=lambda sent: sent["result"]["at"])[-1:]
        self._rejected = {sent["result"]["at"] for sent in rejected if asks_a_model(sent["request"])}

    def __call__(self, request: Json, result: Json) -> Outcome:
        """A write depends on what was read before it, so a retry that read anew would take it for another."""
        outcome = _outcome(request, result)
        if result["at"] in self._rejected:
            return "refused"
        return "written" if outcome == "read" and result["at"] <= self._last_write else outcome


def has_written(sent: SentCall) -> bool:
    return "result" in sent and _outcome(sent["request"], sent["result"]) == "written"


def _outcome(request: Json, result: Json) -> Outcome:
    outcome = HTTP.outcome(request, result)
    if outcome == "written" and _only_makes_room(request):
        outcome = "read"
    if result.get("status") == _SEE_OTHER and not only_reads(request):  # the package follows it by another request
        outcome = "written"
    return "refused" if outcome in ("read", "written") and says_no(result.get("body", "")) else outcome


def _only_makes_room(request: Json) -> bool:
    """Google Sheets does so between its read and its write. A retry that kept that read would write to a taken row."""
    return (
        request["url"].startswith("https://sheets.googleapis.com/")
        and '[{"appendDimension"' in request.get("body", "")[:40]
    )


def says_no(body: str) -> bool:
    """Slack, GraphQL and others refuse under the status 200."""
    if len(body) > _LONGEST_REFUSAL or not _MAY_BE_A_REFUSAL.search(body):
        return False
    with suppress(ValueError):
        match parse_json(body):
            case {"ok": False} | {"success": False}:
                return True
            case {"errors": [_, *_], **rest} | {"error": str() | dict(), **rest}:
                return not (rest.keys() - {"data", "message", "extensions"} or rest.get("data"))
    return False
