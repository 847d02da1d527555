"""Extends leases, and tells what became of each."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from scheduler.database import Database
from scheduler.worker.lease import Lease


class LeaseStatus(NamedTuple):
    seq: int  # the stream's length, which shows signals whose wake-up was lost
    fresh: bool  # false if the row was locked, so that the lease was not extended


class Renewal(NamedTuple):
    asked_at: float  # by the monotonic clock
    leases: dict[Lease, LeaseStatus | None]  # None if the task is over, or has another owner

    @property
    def is_complete(self) -> bool:
        return all(held.fresh for held in self.leases.values() if held)


async def renew(database: Database, leases: Sequence[Lease], lease_seconds: float) -> Renewal:
    asked_at = time.monotonic()
    streams, epochs = [lease.stream for lease in leases], [lease.epoch for lease in leases]
    rows = await database.fetch("tasks.renew_if_owner", streams, epochs, lease_seconds) if leases else []
    held = {row["stream"]: LeaseStatus(row["seq"], row["fresh"]) for row in rows}
    return Renewal(asked_at, {lease: held.get(lease.stream) for lease in leases})
