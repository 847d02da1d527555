"""Which of a packaged node's earlier requests a retry is handed, and which it sends again."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile
from typing import NamedTuple

from engine.history.calls import HTTP, Outcome, only_reads
from engine.history.events import SentCall, StepRecord
from engine.history.model_calls import usage_of
from engine.model.values import Json, parse_json

_SEE_OTHER = 303
_LONGEST_REFUSAL = 10_000
_MAY_BE_A_REFUSAL = re.compile(r'"(ok|success|errors?)"')


class EarlierTries(NamedTuple):
    calls: Mapping[str, Sequence[SentCall]]  # by slot, which is a request's digest and a number
    tools: Mapping[str, StepRecord]  # the uses that have ended
    was_cut_in_a_tool: bool
    has_fallback_model: bool


class Outcomes:
    """A result's `at` is the time at which it came. That of a model also has `asked_at`."""

    def __init__(self, earlier: EarlierTries, asks_a_model: Callable[[Json], bool]) -> None:
        answered = [sent for tries in earlier.calls.values() for sent in tries if "result" in sent]
        answered.sort(key=_time_of)
        of_models = [sent for sent in answered if asks_a_model(sent["request"])]
        self._last_write = max((_time_of(sent) for sent in answered if has_written(sent)), default=0)

        # The node went on from these, whatever they said. A retry that heard anything else would take another path.
        last_of_agent = max((_time_of(sent) for sent in of_models if "within" not in sent), default=0)
        of_tools = (_time_of(sent) for sent in answered if sent.get("within") in earlier.tools)
        self._settled = {time for time in of_tools if time < last_of_agent}
        if earlier.has_fallback_model:
            self._settled |= set(map(_time_of, _made_up_for_by_another_model(of_models)))

        replaced = (sent for tries in earlier.calls.values() for sent in tries[:-1] if "result" in sent)
        self._rejected = {_time_of(sent) for sent in replaced if asks_a_model(sent["request"])}
        if of_models and of_models[-1] is answered[-1] and not self._explain_the_failure(earlier, asks_a_model):
            # So an answer failed the node, and would again. In a chain's batch, any may be the one.
            last = of_models[-1]["result"]
            since = last["at"] if earlier.tools else min(last["at"], last.get("asked_at", last["at"]))
            self._rejected |= {_time_of(sent) for sent in of_models if _time_of(sent) >= since} - self._settled

    def __call__(self, request: Json, result: Json) -> Outcome:
        """A write depends on what was read before it, so a retry that read anew would take it for another."""
        outcome = _outcome(request, result)
        if result["at"] in self._rejected:
            return "refused"
        is_kept = result["at"] in self._settled or (outcome == "read" and result["at"] <= self._last_write)
        return "written" if is_kept else outcome

    def _explain_the_failure(self, earlier: EarlierTries, asks_a_model: Callable[[Json], bool]) -> bool:
        """Whether a tool was cut short, or a model's last word on some request was a failure."""
        asked = [
            (slot.partition(".")[0], sent)
            for slot, tries in earlier.calls.items()
            for sent in tries
            if "result" in sent and asks_a_model(sent["request"])
        ]
        latest = dict(sorted(asked, key=lambda pair: _time_of(pair[1]))).values()
        return earlier.was_cut_in_a_tool or any(
            not has_written(sent) and _time_of(sent) not in self._settled for sent in latest
        )


def slots_for(digest: str, earlier: Mapping[str, Sequence[SentCall]]) -> Iterator[str]:
    """For each time that a request is made. Those that succeeded come first, or a library's own retry would be lost."""
    known = list(takewhile(earlier.__contains__, (f"{digest}.{number}" for number in count())))
    yield from sorted(known, key=lambda slot: not has_written(earlier[slot][-1]))
    yield from (f"{digest}.{number}" for number in count(len(known)))


def _made_up_for_by_another_model(of_models: Sequence[SentCall]) -> Iterator[SentCall]:
    """The failures of the main model, which is the first to be asked, that came before an answer of its fallback."""
    named = [(_model_of(sent), sent) for sent in of_models if usage_of(sent["request"], None)["operation"] == "chat"]
    others = (_time_of(sent) for model, sent in named if model != named[0][0] and has_written(sent))
    until = max(others, default=0)
    return (sent for model, sent in named if model == named[0][0] and not has_written(sent) and _time_of(sent) < until)


def _model_of(sent: SentCall) -> tuple[str, str | None]:
    return sent["request"]["url"], usage_of(sent["request"], None).get("model")


def _time_of(sent: SentCall) -> float:
    return float(sent["result"]["at"])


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
