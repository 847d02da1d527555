"""Runs a function again on its records so far, and compares what it does with what it did."""

import asyncio
from collections import Counter
from typing import Any

from onceward.app import Function
from onceward.protocol import Message, Outcome, Record, Start
from onceward.run import Link, Run, Work
from onceward.values import Json

_QUIET_TURNS = 30  # of the event loop; enough for an outcome to pass through a dozen nested gathers


class NotDeterministic(AssertionError):
    """A replay did something else than the first run."""


class WatchedRun(Run):
    """A run that has begun, and that tells what its function has asked for and how it ended."""

    def __init__(self, function: Function[Any], start: Start, link: Link) -> None:
        super().__init__(start, link)
        self.asked: dict[str, str] = {}  # names by key
        self.error: Exception | None = None
        self.ending: tuple[str, Json] | None = None
        self._function = function
        self.task = asyncio.create_task(self.to_end(self._watch))

    async def outcome_of(self, message: Message, work: Work | None = None) -> Outcome:
        self.asked[message["key"]] = message["name"]
        return await super().outcome_of(message, work)

    async def go_on(self) -> None:
        """Until the function has gone as far as it can on the outcomes that it has."""
        quiet = 0
        while quiet < _QUIET_TURNS:
            await asyncio.sleep(0)
            quiet = 0 if self.has_backlog and not (self.ending or self.task.done()) else quiet + 1

    async def _watch(self) -> Json:
        try:
            self.ending = "returned", await self._function.run(self)
        except Exception as error:
            self.error, self.ending = error, ("raised", f"{type(error).__name__}: {error}")
            raise
        return self.ending[1]


class _Nowhere:
    """A link on which nothing happens."""

    def __init__(self) -> None:
        self.tasks: list[asyncio.Task[Any]] = []

    def send(self, message: Message) -> None:
        pass

    def perform(self, key: str, work: Work) -> asyncio.Task[Outcome]:
        self.tasks.append(asyncio.create_task(asyncio.Event().wait()))
        return self.tasks[-1]


async def check_replay(function: Function[Any], first: WatchedRun, records: list[Record]) -> None:
    """Raises `NotDeterministic`."""
    link = _Nowhere()
    # With "send", a request that differs from its record shows up under a key of its own.
    again = WatchedRun(function, {**first.start, "records": records, "changed_writes": "send"}, link)
    try:
        await again.go_on()
        difference = _difference(first, again)
    finally:
        await drop(again.task, *link.tasks)
    if difference:
        moment = f'after "{records[-1]["name"]}"' if records else "before its first step"
        raise NotDeterministic(
            f'"{function.name}" is not deterministic. Replayed {moment}, it {difference}. Outside its steps a function '
            "may use only its input and what its context gives it, such as ctx.now(), ctx.random() and ctx.uuid()."
        ) from again.error


async def drop(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _difference(first: WatchedRun, again: WatchedRun) -> str | None:
    missing = Counter(name for key, name in first.asked.items() if key not in again.asked)
    added = Counter(name for key, name in again.asked.items() if key not in first.asked)
    if changed := missing & added:
        return f'gave "{next(iter(changed))}" other arguments'
    if first.ending and again.ending and not added:  # branches that it left behind may have gone further
        is_same = first.ending == again.ending
        return None if is_same else f"had another result: it {_did(again)} where it first {_did(first)}"
    if missing or added or first.ending != again.ending:
        return f"took another path: it {_did(again, *added)} where it first {_did(first, *missing)}"
    return None


def _did(run: WatchedRun, *names: str) -> str:
    if names:
        return f'asked for "{names[0]}"'
    return f"{run.ending[0]} {run.ending[1]!r:.300}" if run.ending else "asked for nothing more"
