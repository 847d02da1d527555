"""The recorded steps of one node run: results of code that runs elsewhere, sleeps, messages and children.

Nothing here blocks, so a node can wait for many things at once.
"""

import re
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from engine.context import children
from engine.context.effects import LONG_WAIT_SECONDS, Effects
from engine.context.inbox import Inbox
from engine.history import events
from engine.history.derived import idempotency_key
from engine.history.limits import size_of
from engine.model.errors import Reason, Suspended
from engine.model.messages import Message
from engine.model.values import Outputs


class Steps:
    def __init__(self, effects: Effects, node: str) -> None:
        self._effects = effects
        self._execution = effects.execution
        self._node = node
        self._inbox = Inbox(effects, self._receipt)

    @property
    def records(self) -> Mapping[str, events.StepRecord]:
        """Those of earlier tries too, in the order in which they ended."""
        return self._execution.steps_so_far()

    @property
    def was_cut_in_a_tool(self) -> bool:
        """Whether an earlier try ended while a tool was making a call or running a child."""
        if not (earlier := self._execution.earlier):
            return False
        tools = {re.split("[/~]", key)[0] for key in (*earlier["calls"], *earlier["children"]) if "/" in key}
        return bool(tools - earlier.get("steps", {}).keys())

    @property
    def seed(self) -> str:
        """Of the steps' idempotency keys. A retry has the same, unless an operator has asked for new keys."""
        renewed = (self._execution.retry_options or {}).get("new_keys")
        return idempotency_key(self._execution, self._node, f"steps of {self._execution.id}" if renewed else "steps")

    @property
    def signal_count(self) -> int:
        return self._execution.signal_count

    def is_finished(self, key: str) -> bool:
        return "outcome" in self._execution.attempt.steps.get(key, ())

    def start(
        self, key: str, name: str, kind: events.StepKind, until: float | None = None, mailbox: str | None = None
    ) -> events.StepStarted:
        """Gives the start that was first recorded under `key`."""
        if key not in (started := self._execution.attempt.started_steps):
            if earlier := self._execution.earlier and self._execution.earlier.get("steps", {}).get(key):
                until = earlier.get("until", until)
            self._record(events.StepStarted(self._node, key, name, kind, until, mailbox))
        return started[key]

    def finish(self, key: str, name: str, kind: events.StepKind, outcome: events.Outcome) -> None:
        self._record(self._ending(key, name, kind, outcome))

    def start_tool(self, key: str, name: str, within: str | None) -> events.Outcome | None:
        """Gives its outcome instead, if this try or an earlier one has it."""
        if (record := self.records.get(key)) and "outcome" in record:
            if not self.is_finished(key):
                self._record(replace(self._ending(key, name, "tool", record["outcome"]), reused=True, within=within))
            return record["outcome"]
        if key not in self._execution.attempt.started_steps:
            self._record(
                events.StepStarted(self._node, key, name, "tool", started_at=self._effects.clock.now(), within=within)
            )
        self._effects.observers.before_tool(self._execution, key)
        return None

    def finish_tool(self, key: str, name: str, outcome: events.Outcome) -> None:
        now, started = self._effects.clock.now(), self._execution.attempt.started_steps[key]
        seconds = round(max(0, now - (started.started_at or now)), 6)
        self._record(
            finished := replace(self._ending(key, name, "tool", outcome), seconds=seconds, within=started.within)
        )
        self._effects.observers.after_tool(self._execution, finished)

    def withdraw(self, key: str) -> None:
        self._inbox.forget(key)
        self._record(events.StepWithdrawn(self._node, key, self._execution.attempt.started_steps[key].mailbox))

    def stop_receiving(self) -> None:
        """For a node that ends while some of its steps wait for messages."""
        for started in self._execution.attempt.receiving:
            self.withdraw(started.key)

    def reopen(self, keys: Iterable[str]) -> None:
        if listed := list(keys):
            self._effects.recorder.record(events.StepsReopened(self._node, listed))

    def note_lost_worker(self, worker: str) -> int:
        """Gives how many have been lost since a step last finished."""
        self._record(events.WorkerLost(self._node, worker))
        return self._execution.attempt.workers_lost

    async def commit(self) -> None:
        await self._effects.recorder.commit()

    def commit_soon(self) -> None:
        if self._effects.recorder.buffered:
            self._effects.recorder.commit_soon()

    def take_messages(self, waiting: Collection[events.StepStarted], now: float) -> AsyncIterator[events.StepFinished]:
        return self._inbox.take(waiting, now)

    def time_out(self, started: events.StepStarted) -> events.Outcome:
        """Ends a wait for a message."""
        self._record(finished := self._receipt(started, {"error": {"message": "no message came in time"}}))
        return finished.outcome

    async def send(self, key: str, message: Message) -> None:
        """The message is committed together with the step's end."""
        self._effects.limits.check_progress(self._execution)
        finished = self._ending(key, message.mailbox.name, "send", {"result": None})
        while not await self._effects.recorder.propose(finished, partial(self._effects.journal.send_message, message)):
            pass

    async def start_child(self, call: children.ChildCall) -> events.StartedChild:
        return await children.start(self._effects, self._node, call)

    def outputs_of(self, child: events.StartedChild) -> Outputs | None:
        """None until it has ended. Raises its error."""
        return (
            child["outputs"] if child["outputs"] is not None else children.outputs_of(self._execution, child["child"])
        )

    async def rest(
        self, until: float | None, reason: Reason, before_long_wait: Callable[[], None] | None = None
    ) -> None:
        """Until then, or until a signal comes. Unless that is soon, the execution leaves memory."""
        if until is None or until - self._effects.clock.now() >= LONG_WAIT_SECONDS:
            if before_long_wait and reason == "wait":
                before_long_wait()
            raise Suspended(until, reason)
        signals = self._execution.signal_count
        await self._effects.sleep(until, lambda: self._execution.signal_count != signals)

    def _record(self, event: events.Event) -> None:
        self._effects.limits.check_progress(self._execution)
        self._effects.recorder.record(event)

    def _receipt(
        self, started: events.StepStarted, outcome: events.Outcome, message_id: str | None = None
    ) -> events.StepFinished:
        finished = self._ending(started.key, started.name, "receive", outcome)
        return replace(finished, mailbox=started.mailbox, message=message_id)

    def _ending(self, key: str, name: str, kind: events.StepKind, outcome: events.Outcome) -> events.StepFinished:
        return events.StepFinished(self._node, key, name, kind, outcome, size_of(outcome), "error" in outcome or None)
