"""One try of the node in progress: the part of an execution's state that is dropped when the try ends."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from engine.history import events
from engine.model.errors import CorruptHistory
from engine.model.values import Item, Json

_CallEvent = (
    events.CallStarted | events.CallReused | events.CallRepeated | events.CallCheckpointed | events.CallFinished
)
_StepEvent = events.StepStarted | events.StepFinished | events.StepWithdrawn | events.StepsReopened | events.WorkerLost
AttemptEvent = (
    _CallEvent | _StepEvent | events.WaitStarted | events.ChildStarted | events.ResumeAwaited | events.StaticDataUpdated
)


class Attempt(Struct):
    """What the node in progress has done so far. After a restart the node runs again and is handed these."""

    number: int = 1
    not_before: float = 0
    calls: dict[str, events.SentCall] = field(default_factory=dict)
    results: dict[str, Json] = field(default_factory=dict)  # of those calls, in the order in which they came
    shared: dict[str, int] = field(default_factory=dict)  # the bytes of their requests that the log held already
    waits: dict[str, float] = field(default_factory=dict)
    updates: dict[str, Json] = field(default_factory=dict)  # what each change to static data gave, by scope
    children: dict[str, events.ChildStarted] = field(default_factory=dict)
    awaited: events.ResumeAwaited | None = None
    resumed_with: list[Item] | None = None  # empty if the limit passed
    steps: dict[str, events.StepRecord] = field(default_factory=dict)  # in the order in which they ended
    started_steps: dict[str, events.StepStarted] = field(default_factory=dict)
    workers_lost: int = 0  # since a step last finished

    @property
    def receiving(self) -> list[events.StepStarted]:
        """The steps that still wait for a message."""
        return [each for key, each in self.started_steps.items() if each.mailbox and key not in self.steps]

    def added_to(self, earlier: events.Earlier | None, reports: Mapping[str, events.Event]) -> events.Earlier | None:
        """What the next try is handed. `reports` holds the latest report of each child."""
        if not (self.calls or self.children or self.steps):
            return earlier
        before = earlier or {"calls": {}, "children": {}}
        calls, children = dict(before["calls"]), dict(before["children"])
        for key, sent in self.calls.items():
            slot = sent.get("slot", key)
            if not sent.get("reused") or not any(each.get("result") == sent["result"] for each in calls.get(slot, ())):
                calls[slot] = [*calls.get(slot, ()), sent]
        for key, started in self.children.items():
            report = reports.get(started.child)
            children[key] = {
                "child": started.child,
                "awaited": started.awaited,
                "fingerprint": started.fingerprint,
                "outputs": report.outputs if isinstance(report, events.ChildFinished) and not report.error else None,
            }
        tries: events.Earlier = {"calls": calls, "children": children}
        if steps := self.steps_after(earlier):
            tries["steps"] = steps
        return tries

    def steps_after(self, earlier: events.Earlier | None) -> dict[str, events.StepRecord]:
        before = earlier.get("steps", {}) if earlier else {}
        return {key: record for key, record in before.items() if key not in self.steps} | self.steps

    def apply(self, event: AttemptEvent) -> int:
        """Returns the bytes that the event adds to the execution."""
        match event:
            case events.CallStarted(key=key):
                self.calls[key] = _sent(event)
                if event.shared:
                    self.shared[key] = event.shared
            case events.CallFinished():
                return self._finish_call(event)
            case events.CallReused(key=key):
                self.calls[key] = {**_sent(event), "reused": True}
                return self._finish_call(event)
            case events.CallRepeated():
                sent = self._call_of(event)
                sent["repeated"] = True
                sent.pop("checkpoint", None)
            case events.CallCheckpointed():
                self._call_of(event)["checkpoint"] = event.value
            case events.WaitStarted(key=key):
                self.waits[key] = event.until
            case events.ChildStarted(key=key):
                self.children[key] = event
            case events.ResumeAwaited():
                self.awaited = event
            case events.StaticDataUpdated():
                self.updates[event.scope] = event.result
            case events.StepStarted(key=key):
                self.started_steps[key] = event
                if event.kind in ("child", "sleep"):  # a later try goes on with these, and does not begin them anew
                    self.steps[key] = {"key": key, "name": event.name, "kind": event.kind, "until": event.until}
            case events.StepFinished(key=key):
                self.steps.pop(key, None)
                self.steps[key] = {"key": key, "name": event.name, "kind": event.kind, "outcome": event.outcome}
                self.workers_lost = 0
                return event.size
            case events.StepWithdrawn(key=key):
                self.started_steps.pop(key, None)
            case events.StepsReopened():
                self.steps = reopened(self.steps, event.keys)
            case events.WorkerLost():
                self.workers_lost += 1
        return 0

    def _call_of(self, event: _CallEvent) -> events.SentCall:
        if (sent := self.calls.get(event.key)) is None:
            raise CorruptHistory(f'node "{event.node}" has {event.TYPE} for a call that it never started')
        return sent

    def _finish_call(self, event: events.CallFinished | events.CallReused) -> int:
        self._call_of(event)["result"] = self.results[event.key] = event.result
        return event.size - (event.shared or 0) - self.shared.pop(event.key, 0)


def reopened(steps: Mapping[str, events.StepRecord], keys: Iterable[str]) -> dict[str, events.StepRecord]:
    """They keep their places, so that code which asks for one again is not taken for new code."""
    records = dict(steps)
    for key in records.keys() & keys:
        records[key] = {"key": key, "name": steps[key]["name"], "kind": steps[key]["kind"], "reopened": True}
    return records


def _sent(event: events.CallStarted | events.CallReused) -> events.SentCall:
    sent: events.SentCall = {"request": event.request}
    if event.slot is not None:
        sent["slot"] = event.slot
    if event.fingerprint is not None:
        sent["fingerprint"] = event.fingerprint
    if isinstance(event, events.CallStarted) and event.idempotency_key is not None:
        sent["idempotency_key"] = event.idempotency_key
    if event.within is not None:
        sent["within"] = event.within
    return sent
