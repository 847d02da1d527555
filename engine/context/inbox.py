"""Takes messages for the steps that wait for one.

A step is a *waiter* from its `step.started` until a `message.arrived` wakes it. It may sleep only if it has found its
mailbox empty while it was a waiter on record. A message looks for a waiter after its own commit, so one of the two
always finds the other.
"""

from collections.abc import AsyncIterator, Callable, Collection

from engine.context.effects import Effects
from engine.history import events

Ending = Callable[[events.StepStarted, events.Outcome, str], events.StepFinished]  # the text is the message's id


class Inbox:
    def __init__(self, effects: Effects, ending: Ending) -> None:
        self._effects = effects
        self._execution = effects.execution
        self._ending = ending
        self._empty_at: dict[str, float] = {}  # by step, when it last found nothing as a waiter

    async def take(self, waiting: Collection[events.StepStarted], now: float) -> AsyncIterator[events.StepFinished]:
        """Finishes steps with the oldest messages. When it ends, the others may sleep, or time out as of `now`."""
        recorder, woken = self._effects.recorder, self._execution.woken_steps
        left = {each.key: each for each in waiting}
        while unsure := [each for each in left.values() if self._must_look(each, now)]:
            waiters = set() if recorder.buffered else {each.key for each in unsure} - woken
            by_mailbox: dict[str, list[events.StepStarted]] = {}
            for started in unsure:
                by_mailbox.setdefault(started.mailbox or "", []).append(started)
            for mailbox in await self._effects.journal.filled_mailboxes(list(by_mailbox)):
                for started in by_mailbox[mailbox]:
                    if not (finished := await self._take_from(mailbox, started)):
                        break
                    del left[started.key]
                    yield finished
            for started in unsure:
                if started.key in left and started.key in woken:
                    self.forget(started.key)
                    recorder.record(started)
                elif started.key in waiters:
                    self._empty_at[started.key] = now
            if left and recorder.buffered:
                await recorder.commit()

    def forget(self, key: str) -> None:
        self._empty_at.pop(key, None)

    def _must_look(self, started: events.StepStarted, now: float) -> bool:
        """Also once more at its deadline, since a message may be there whose signal is still on its way."""
        if (empty_at := self._empty_at.get(started.key)) is None or started.key in self._execution.woken_steps:
            return True
        return started.until is not None and empty_at < started.until <= now

    async def _take_from(self, mailbox: str, started: events.StepStarted) -> events.StepFinished | None:
        while message := await self._effects.journal.oldest_message(mailbox):
            finished = self._ending(started, {"result": message.data}, message.id)
            if await self._effects.recorder.propose(finished, message.take):
                return finished
        return None
