"""The memory for large request bodies, from their first bytes until their calls are in the log."""

from scheduler.budget import Budget

_FREE_BYTES = 64 * 1024  # the server has read this much before anyone asks for it
_LARGEST_BODIES_HELD = 4
_MOST_WAITING = 1000  # of one workflow; each holds what the server has read ahead


class TooManyWaiting(Exception):
    pass


class BodyLimits:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.budget = Budget("request bodies", _LARGEST_BODIES_HELD * max_bytes, overdraws=True)


class BodyRoom:
    """What one call holds of the budget."""

    def __init__(self, budget: Budget, workflow_id: str) -> None:
        self._budget = budget
        self._workflow_id = workflow_id
        self._held = 0

    async def grow(self, size: int, final_size: int) -> None:
        """Makes room for `size` bytes of a body that will have `final_size` at most.

        Half of the budget goes to bytes as they arrive, so a sender that stalls holds only what it has sent. Beyond
        that a call waits for all that it may need, and holds nothing meanwhile, or calls could wait for each other.
        """
        budget, holder = self._budget, self._workflow_id
        if size <= max(self._held, _FREE_BYTES):
            return
        waiting = budget.waiting_of(holder)
        if not waiting and budget.used + size - self._held <= budget.capacity / 2:
            budget.charge(holder, size - self._held)
            self._held = size
            return
        if waiting >= _MOST_WAITING:
            raise TooManyWaiting
        self.shrink(0)
        await budget.take(holder, final_size)
        self._held = final_size

    def shrink(self, size: int) -> None:
        if size < self._held:
            freed, self._held = self._held - size, size
            self._budget.release(self._workflow_id, freed)
