"""The calls to models and tools in an execution, under the try of the node that made them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal, NotRequired

from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from app.platform.fields import TimeText, doc
from app.services.executions.journal import execution_stream
from engine.history import references
from engine.history.model_calls import TOKEN_COUNTS
from engine.history.model_text import answer_of, prompt_of
from engine.model.values import Json, unpack_json
from engine.threads import compute
from scheduler.clock import format_instant
from scheduler.log import Log
from scheduler.writes import Event

Kind = Literal["model", "tool"]
Status = Literal["started", "success", "error"]

_ENDS_OF_TRIES = ("node.finished", "node.failed", "node.retrying")
_IN_TOOL = re.compile(r"(~\d+)?/[^/]*$")  # what a tool's context adds to its key
_PARTS = {"cache_read_tokens": "cached", "reasoning_tokens": "reasoning"}
_TOKENS = "inputTokens and outputTokens, and within them cacheReadTokens, cacheWriteTokens and reasoningTokens."


class DescribedCall(TypedDict):
    kind: Annotated[Kind, doc("What was called.")]
    name: Annotated[str, doc("The model, or the tool's node.")]
    depth: Annotated[int, doc("0, or one more than that of the tool which made the call.")]
    status: Annotated[Status, doc("It stays started if it has no result.")]
    reused: Annotated[bool, doc("An earlier try's result stood in for it, so it has no time and no tokens.")]
    repeats: Annotated[int, doc("How often it was sent again because it was in flight at a crash.")]
    startedAt: Annotated[TimeText, doc("When it began.")]
    seconds: Annotated[float | None, doc("How long it took.")]
    usage: Annotated[dict[str, int], doc(_TOKENS)]
    childId: Annotated[str | None, doc("The execution that the tool started.")]
    input: NotRequired[Annotated[Json, doc("A tool's arguments, or as text what is new in a model's prompt.")]]
    output: NotRequired[Annotated[Json, doc("A tool's result, as text a model's answer, or the error's message.")]]


class DescribedTurn(TypedDict):
    node: Annotated[str, doc("The agent, or another node that called a model or a tool.")]
    usage: Annotated[dict[str, int], doc("The sums over its calls.")]
    calls: Annotated[list[DescribedCall], doc("In the order in which they began, each tool followed by its own.")]


@dataclass(eq=False)
class Call:
    kind: Kind
    name: str
    depth: int
    first: Event
    last: Event | None = None  # the same as `first` if it was reused, or began before the events that were read
    repeats: int = 0
    child: str | None = None
    said: dict[str, Json] = field(default_factory=dict)  # its input and output, once they are read

    @property
    def _ending(self) -> dict[str, Json]:
        return self.last.facts if self.last else {}

    @property
    def is_reused(self) -> bool:
        return self.first.type == "call.reused" or "reused" in self.first.facts

    @property
    def status(self) -> Status:
        has_failed = "failed" in self._ending or "failure" in self._ending.get("usage", ())
        return "error" if has_failed else "success" if self.last else "started"

    @property
    def started_at(self) -> datetime:
        told = self.first.facts.get("started_at")
        return datetime.fromtimestamp(told, UTC) if told else self.first.at

    @property
    def seconds(self) -> float | None:
        return self._ending.get("seconds")

    @property
    def size(self) -> int | None:
        """Of its input and output. It is not known before its end."""
        return self._ending.get("size")

    @property
    def tokens(self) -> dict[str, int]:
        return {name: count for name, count in self._ending.get("usage", {}).items() if name in TOKEN_COUNTS}

    def described(self) -> DescribedCall:
        return {
            "kind": self.kind,
            "name": self.name,
            "depth": self.depth,
            "status": self.status,
            "reused": self.is_reused,
            "repeats": self.repeats,
            "startedAt": format_instant(self.started_at),
            "seconds": self.seconds,
            "usage": _described(self.tokens),
            "childId": self.child,
            **self.said,  # type: ignore[typeddict-item]
        }


@dataclass
class Turn:
    node: str
    calls: list[Call] = field(default_factory=list)

    def add(self, call: Call, owner: Call | None) -> None:
        """Tools run side by side, so a call goes below its own tool and not simply last."""
        place = self.calls.index(owner) + 1 if owner else len(self.calls)
        while place < len(self.calls) and self.calls[place].depth >= call.depth:
            place += 1
        self.calls.insert(place, call)

    @property
    def tokens(self) -> dict[str, int]:
        counts = {name: [call.tokens[name] for call in self.calls if name in call.tokens] for name in TOKEN_COUNTS}
        return {name: sum(each) for name, each in counts.items() if each}

    def described(self) -> DescribedTurn:
        return {
            "node": self.node,
            "usage": _described(self.tokens),
            "calls": [each.described() for each in self.calls],
        }


async def find_turns(log: Log, execution_id: int, *, with_data: bool) -> list[Turn]:
    turns = turns_in(map(Event.of, await log.database.fetch("overview.outline", execution_stream(execution_id))))
    if with_data:
        await read_what_was_said(log, [call for turn in turns for call in turn.calls])
    return turns


def turns_in(history: Iterable[Event]) -> list[Turn]:
    """Needs only the events' facts, and takes any stretch of a stream."""
    turns: list[Turn] = []
    calls: dict[str, Call] = {}  # of the try in progress, by key
    for event in history:
        facts, key = event.facts, event.facts.get("key", "")
        if event.type in _ENDS_OF_TRIES:
            calls = {}
        elif event.type == "child.started" and (owner := calls.get(_IN_TOOL.sub("", key))):
            owner.child = facts["child"]
        elif event.type == "call.repeated" and key in calls:
            calls[key].repeats += 1
        elif called := _called_in(facts):
            if not calls:
                turns.append(Turn(facts["node"]))
            if key not in calls:
                owner = calls.get(facts.get("within", ""))
                calls[key] = Call(*called, owner.depth + 1 if owner else 0, event)
                turns[-1].add(calls[key], owner)
            if not event.type.endswith(".started"):
                calls[key].last = event
    return turns


async def read_what_was_said(log: Log, calls: Sequence[Call]) -> None:
    """Fills in `said`, except after an erasure."""
    kept = {each.seq: each for call in calls for each in (call.first, call.last) if each and "erased" not in each.facts}
    if not kept:
        return
    wanted = {seq for each in kept.values() for seq in (each.seq, *each.facts.get(references.SOURCES, ()))}
    loaded = await log.read_some(calls[0].first.stream, sorted(wanted))

    def fill_in() -> None:
        stored = {each.seq: unpack_json(each.data) for each in loaded}
        for call in calls:
            for seq in sorted({call.first.seq, (call.last or call.first).seq} & kept.keys() & stored.keys()):
                call.said |= said_in(references.filled(stored[seq], seq, stored))

    await compute(fill_in)


def is_of_a_turn(facts: dict[str, Json]) -> bool:
    return _called_in(facts) is not None


def said_in(data: dict[str, Json]) -> dict[str, Json]:
    """The input or the output, or both, in the data of an event of a turn."""
    if outcome := data.get("outcome"):
        output = outcome["error"]["message"] if "error" in outcome else outcome.get("result")
        return {"input": outcome.get("input"), "output": output}
    readers = (("input", "request", prompt_of), ("output", "result", answer_of))
    return {side: read(data[name]) for side, name, read in readers if name in data}


def tokens_in_words(tokens: dict[str, Json]) -> str:
    """Such as "1,200 tokens in (1,024 cached), 30 out". Empty if the model reported none."""
    sides = (("input_tokens", "tokens in", "cache_read_tokens"), ("output_tokens", "out", "reasoning_tokens"))
    return ", ".join(
        f"{tokens[name]:,} {words}" + (f" ({tokens[part]:,} {_PARTS[part]})" if tokens.get(part) else "")
        for name, words, part in sides
        if name in tokens
    )


def _called_in(facts: dict[str, Json]) -> tuple[Kind, str] | None:
    match facts:
        case {"model": name} | {"usage": {"model": name}} | {"kind": "tool", "name": name}:
            return "tool" if "kind" in facts else "model", name
        case {"usage": _}:
            return "model", ""
    return None


def _described(tokens: dict[str, int]) -> dict[str, int]:
    return {to_camel(name): count for name, count in tokens.items()}
