"""An execution's timeline: each attempt at it, by which instance, and what happened in it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TypeAlias

from app.services.executions.journal import execution_id_of, execution_stream
from engine.history.derived import without_resume_signatures
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.log import Log
from scheduler.writes import Event

Tone = Literal["plain", "good", "warning", "bad"]
Outcome = Literal["running", "finished", "waiting", "released", "crashed"]
_Written: TypeAlias = Callable[[datetime], str | None]  # how a sentence gives a time

_OUTCOMES: dict[str, Outcome] = {
    "execution.finished": "finished",
    "execution.waiting": "waiting",
    "task.released": "released",
}
_TONES: dict[str, Tone] = {
    **dict.fromkeys(
        ("node.failed", "execution.timed_out", "task.expired", "task.failed", "task.dead", "worker.lost"), "bad"
    ),
    **dict.fromkeys(("call.repeated", "node.retrying", "execution.cancel_requested", "task.discarded"), "warning"),
}
_ENDING_TONES: dict[str, Tone] = {"success": "good", "error": "bad"}
_ASKED_FOR = ("execution.created", "execution.cancel_requested", "execution.erased", "task.requeued")
# Templates that are filled from an event's facts. An event without one is shown by its type.
_SENTENCES = {
    "execution.created": "created in mode {mode}",
    "execution.seeded": "goes on from here",
    "execution.labeled": "labels set",
    "execution.deadline_set": "must end by {until}",
    "execution.timed_out": "timed out",
    "execution.cancel_requested": "asked to stop",
    "execution.waiting": "left memory for a {reason}, until {until}",
    "execution.finished": "ended: {status}",
    "execution.erased": "data erased",
    "node.finished": "finished in {seconds:.3f} s",
    "node.reused": "copied from the earlier execution",
    "node.failed": "failed",
    "node.retrying": "failed, and tries again at {until}",
    "call.started": "call sent",
    "call.repeated": "call REPEATED: it was in flight at the crash",
    "call.finished": "call ended",
    "call.reused": "call not sent, since an earlier try has its result",
    "wait.started": "waits until {until}",
    "resume.awaited": "waits for a call, until {until}",
    "resume.called": "the resume URL was called",
    "resume.taken": "stopped waiting",
    "child.started": "started execution {child}",
    "child.waiting": "execution {child} waits",
    "child.finished": "execution {child} ended: {status}",
    "step.withdrawn": "stopped waiting, since something else came first",
    "steps.reopened": "a retry will run the failed steps again",
    "worker.lost": "CRASH: the worker {worker} went away",
    "message.arrived": "a message arrived",
    "response.streamed": "text was streamed to the caller",
    "response.sent": "the caller was answered",
    "task.deferred": "put off until its time",
    "task.blocked": "queued at {gate}",
    "task.admitted": "its turn came at {gate}",
    "task.claimed": "claimed",
    "task.released": "handed over, since its instance was stopping",
    "task.expired": "CRASH: {owner} went silent, and its lease ran out",
    "task.failed": "CRASH: {error}",
    "task.dead": "DEAD LETTER after {crashes} crashes",
    "task.requeued": "requeued",
    "task.discarded": "discarded",
}
_STEP_SENTENCES = {  # for a step's start, its end, and its failure
    "step": ('step "{name}" is running', 'step "{name}" finished', 'step "{name}" failed'),
    "value": ("asks for {name}", "recorded {name}", "{name} failed"),
    "sleep": ('"{name}" sleeps until {until}', '"{name}" woke up', '"{name}" failed'),
    "receive": ('waits for a message "{name}", until {until}', 'took a message "{name}"', 'no message "{name}" came'),
    "send": ('sends a message "{name}"', 'sent a message "{name}"', 'the message "{name}" was not sent'),
    "tool": ('uses the tool "{name}"', 'has the answer of the tool "{name}"', 'the tool "{name}" failed'),
    "child": ('calls "{name}"', 'has the answer of "{name}"', 'the call of "{name}" failed'),
}


class Moment(NamedTuple):
    event_id: int
    at: datetime
    type: str
    node: str | None
    text: str
    tone: Tone


@dataclass
class Attempt:
    """One claim of the execution, and the events that followed. Number 0 is the time before the first claim."""

    number: int
    instance: str | None
    began_at: datetime
    took_over_from: str | None = None  # the instance that crashed, or handed it over
    ended_at: datetime | None = None
    outcome: Outcome = "running"
    moments: list[Moment] = field(default_factory=list)

    def described(self) -> dict[str, Json]:
        return {
            "number": self.number,
            "instance": self.instance,
            "tookOverFrom": self.took_over_from,
            "beganAt": format_instant(self.began_at),
            "endedAt": self.ended_at and format_instant(self.ended_at),
            "outcome": self.outcome,
            "events": [
                {"id": str(event_id), "at": format_instant(at), "type": kind, "node": node, "text": text}
                for event_id, at, kind, node, text, _ in self.moments
            ],
        }


async def timeline(log: Log, execution_id: int, written: _Written = format_instant) -> list[Attempt]:
    """Errors' messages are run data, and the only data that this reads."""
    rows = await log.database.fetch("overview.timeline", execution_stream(execution_id))
    return attempts_of(await log.blobs.load([Event.of(row) for row in rows]), written)


def attempts_of(history: Sequence[Event], written: _Written = format_instant) -> list[Attempt]:
    attempts: list[Attempt] = []
    for event in history:
        last = attempts[-1] if attempts else None
        if event.task_state == "running":
            lost_by = last.instance if last and last.outcome in ("crashed", "released") else None
            if last and not last.number:
                last.ended_at = event.at
            attempts.append(Attempt(event.epoch or 0, event.instance, event.at, lost_by))
        elif last is None:
            attempts.append(Attempt(0, None, event.at, outcome="waiting"))
        elif event.task_state and last.outcome == "running":
            last.ended_at, last.outcome = event.at, _OUTCOMES.get(event.type, "crashed")
        attempts[-1].moments.append(_moment(event, written))
    return attempts


def _sentence_for(kind: str, facts: dict[str, Json]) -> str:
    if "went_on" in facts:
        return "went on after an error"
    if "usage" in facts:
        return "the model failed ({usage[failure]})" if "failure" in facts["usage"] else "has the model's answer"
    if "model" in facts:
        return "asks the model {model}" if kind == "call.started" else "reuses an earlier answer of the model {model}"
    if "reused" in facts:
        return 'reuses an earlier answer of the tool "{name}"'
    if kind in ("step.started", "step.finished"):
        return _STEP_SENTENCES[facts["kind"]][0 if kind == "step.started" else 2 if facts.get("failed") else 1]
    return "waits for a worker" if facts.get("reason") == "worker" else _SENTENCES.get(kind, kind)


def _moment(event: Event, written: _Written) -> Moment:
    facts, kind = event.facts, event.type
    until = facts.get("until")
    until = written(datetime.fromtimestamp(until, UTC)) if until else "further notice"
    text = _sentence_for(kind, facts).format_map({**facts, "until": until})
    data = json.loads(event.data)
    if failure := data.get("outcome", data).get("error"):
        text += f": {without_resume_signatures(failure['message'])}"
    for name, phrase in (("retry_of", "from execution"), ("parent", "by execution"), ("actor", "asked for by")):
        if name in facts and (name != "actor" or kind in _ASKED_FOR):
            text += f", {phrase} {execution_id_of(facts[name])}"
    if "setting" in facts:
        text += f", as the workflow's {facts['setting']} says"
    if "forked_at" in facts:
        text = "forked: runs again from here"
    elif "unknown" in facts:
        text = f"left for a newer release, since this one does not know {facts['unknown']}"
    tone = _ENDING_TONES.get(facts["status"], "warning") if "status" in facts else _TONES.get(kind, "plain")
    if kind == "step.finished":
        tone = "warning" if facts.get("failed") else "good"
    elif "went_on" in facts or "failure" in facts.get("usage", ()):
        tone = "warning"
    return Moment(event.id, event.at, kind, facts.get("node") or facts.get("forked_at"), text, tone)
