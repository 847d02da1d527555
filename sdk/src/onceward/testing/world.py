"""What the executions of one simulation share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from onceward.errors import ErrorRecord
from onceward.protocol import Kind, Outcome
from onceward.values import Json


@dataclass
class Entry:
    """One try of a step, or one wait."""

    function: str
    kind: Kind
    name: str
    began_at: datetime
    args: tuple[Any, ...] = ()  # a step's arguments, a child's input, or a message's key and data
    ended_at: datetime | None = None  # None if it was cancelled
    result: Json = None  # as the log would keep it
    error: ErrorRecord | None = None

    def end(self, now: datetime, outcome: Outcome) -> None:
        self.ended_at, self.result, self.error = now, outcome.get("result"), outcome.get("error")


class Letter(NamedTuple):
    arrives_at: datetime
    name: str
    key: str
    data: Json


@dataclass
class World:
    now: datetime
    steps: Mapping[Any, object]
    letters: list[Letter] = field(default_factory=list)
    history: list[Entry] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    interruption: BaseException | None = None  # it ends the simulation

    def take_letter(self, name: str, key: str) -> Letter | None:
        arrived = (
            each for each in self.letters if (each.name, each.key) == (name, key) and each.arrives_at <= self.now
        )
        if letter := min(arrived, key=lambda each: each.arrives_at, default=None):
            self.letters.remove(letter)
        return letter
