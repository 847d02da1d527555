"""Lets blocked tasks through their gates. Every instance with a worker does, one at a time for each gate."""

from collections.abc import Sequence
from contextlib import ExitStack

from scheduler.admission.tickets import ADMITTED, INHERITED, JOINED
from scheduler.database import Row
from scheduler.errors import Refused
from scheduler.log import ADMISSION, Log, Transaction
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.worker.claims import claim_locked
from scheduler.writes import BLOCKED, READY, Entry, Write

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 0.01
_GATES_PER_COMMIT = 50
_NUDGES_PER_GATE = 100


class Admitter:
    def __init__(self, log: Log, wakeups: Wakeups, worker: Worker, cancel: Entry) -> None:
        """`cancel` is the signal that a replaced task gets."""
        self._log = log
        self._worker = worker
        self._cancel = cancel
        self.loop = Loop("admitter", self.admit)
        wakeups.serve(ADMISSION, self.loop)
        worker.after_handler.append(self._on_handled)

    async def admit(self) -> float:
        """Admits tasks at each gate at which something has changed."""
        pause, after = _POLL_SECONDS, ""
        while True:
            gates = await self._log.database.fetch("admission.nudged_gates", after, _GATES_PER_COMMIT)
            pause = min([pause, *(seconds for _, seconds in gates if seconds > 0)])
            if open_gates := [name for name, seconds in gates if seconds <= 0]:
                pause = min(pause, 0 if await self._admit_at(open_gates) else _RETRY_SECONDS)
            if len(gates) < _GATES_PER_COMMIT:
                return pause
            after = gates[-1]["name"]

    async def _admit_at(self, gates: Sequence[str]) -> bool:
        """Tasks for which this instance has room are claimed in the same commit."""
        with ExitStack() as reserved:
            try:
                async with self._log.transaction() as transaction:
                    chosen = await transaction.session.fetch("admission.admit", gates, _NUDGES_PER_GATE)
                    if not (chosen := await _without_locked(transaction, chosen)):
                        return False
                    cancels = {row["stream"]: self._replaced(row) for row in chosen if row["replaced_by"]}
                    admitted = [_admitted(row) for row in chosen if row["stream"] not in cancels]
                    await transaction.append(*admitted, *cancels.values())
                    ready = {write.stream for write in admitted if write.move == READY}
                    mine = [row["stream"] for row in chosen if row["stream"] in ready and self._reserve(row, reserved)]
                    claims = await claim_locked(
                        transaction.session, self._log.instance, mine, self._worker.lease_seconds
                    )
                    transaction.skip_wakeups(set(mine))
            except Refused:  # a signal came in between; the rollback has put the nudges back
                return False
            self._worker.run_claims(claims)
        return True

    def _reserve(self, row: Row, reserved: ExitStack) -> bool:
        if allotment := self._worker.spare_room(row["holder"], row["bytes"]):
            reserved.callback(allotment.release)
        return allotment is not None

    def _replaced(self, row: Row) -> Write:
        cancel = self._cancel.with_facts({"replaced_by": row["replaced_by"]})
        return Write.signal(row["stream"], cancel, f"replaced:{row['position']}")

    def _on_handled(self, event_types: set[str]) -> None:
        if event_types & {JOINED, INHERITED}:
            self.loop.wake()


async def _without_locked(transaction: Transaction, chosen: list[Row]) -> list[Row]:
    """A task that another transaction holds keeps its place in the queue, and gets its nudge back."""
    moves = [Write(row["stream"], [], READY, needs_task=True) for row in chosen]
    if not (moves and (locked := await transaction.try_lock(moves))):
        return chosen
    held = [row for row in chosen if row["stream"] in locked]
    await transaction.session.execute(
        "admission.nudge_again", [row["stream"] for row in held], [row["gate"] for row in held]
    )
    return [row for row in chosen if row["stream"] not in locked]


def _admitted(row: Row) -> Write:
    entries, move = [Entry(ADMITTED, {"gate": row["gate"]})], READY
    if row["next_gate"]:
        entries, move = [*entries, Entry(JOINED, {"gate": row["next_gate"], "key": row["next_key"]})], BLOCKED
    return Write(row["stream"], entries, move, needs_task=True, after_seq=row["seq"])
