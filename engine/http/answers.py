"""Room in memory for a large answer, from when it is read until its call gives up its connection."""

from collections.abc import Callable
from contextvars import ContextVar

from engine.http.timeouts import timeouts_paused
from engine.model.budget import Budget
from engine.model.values import Json

SMALL_ANSWER_BYTES = 256 * 2**10

_ASSUMED_BYTES = 4 * 2**20  # of a large answer that does not state its length


class AnswerRoom:
    def __init__(self, budget: Budget, holder: str) -> None:
        self._budget = budget
        self._holder = holder
        self._held = 0

    async def grow_to(self, size: int, expected: int) -> None:
        """It waits only once. If it then outgrows its room it goes on, so no two answers wait for each other."""
        if not self._held and max(size, expected) > SMALL_ANSWER_BYTES:
            with timeouts_paused():
                await self._budget.take(self._holder, wanted := expected or _ASSUMED_BYTES)
            self._held = wanted
        if 0 < self._held < size:
            self._budget.charge(self._holder, size - self._held)
            self._held = size

    def release(self) -> None:
        if self._held:
            self._budget.release(self._holder, self._held)


answer_room = ContextVar[AnswerRoom | None]("answer_room", default=None)  # of the call that this task is making
# If this task's call is answered with a stream, it is handed the head, and then each piece as it comes.
stream_listener = ContextVar[Callable[[Json], None] | None]("stream_listener", default=None)
