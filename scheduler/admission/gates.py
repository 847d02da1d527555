"""Changes to a gate. Each waits for the admissions under way, so none after its commit follows the old rules."""

from typing import NamedTuple

from scheduler.log import ADMISSION, Transaction


class Limits(NamedTuple):
    concurrency: int | None = None
    per_key: bool = False
    rate_limit: int | None = None
    rate_seconds: float | None = None


async def set_limits(transaction: Transaction, gate: str, limits: Limits) -> None:
    await _lock(transaction, gate)
    await transaction.session.execute("admission.set_limits", gate, *limits)


async def set_paused(transaction: Transaction, gate: str, paused: bool) -> bool:
    """Returns whether that changed anything."""
    await _lock(transaction, gate)
    return bool(await transaction.session.fetchval("admission.set_paused", gate, paused))


async def _lock(transaction: Transaction, gate: str) -> None:
    await transaction.session.execute("admission.lock_gate", gate)
    transaction.wakeups.add(ADMISSION)
