"""An overloaded machine is a fault too, though nobody planned it. It is seen here without asking the product."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from bench.chaos.postgres import OUTAGES
from bench.chaos.records import Injected

_PULSE_SECONDS = 0.2
_STARVED_SHARE = 2 / 3


async def watch_for_stalls(records, postgres, seats):
    await asyncio.gather(_watch_commits(records, postgres), *(_watch_processor(records, seat) for seat in seats))


async def _watch_commits(records, postgres):
    """Notes when a commit of the harness's own takes a third of a lease."""
    while True:
        with suppress(*OUTAGES):
            async with postgres.connection() as connection:
                while True:
                    began = time.time()
                    await asyncio.sleep(_PULSE_SECONDS)
                    await connection.execute("insert into pulse values (now())")
                    if time.time() - began > _PULSE_SECONDS + records.lease / 3:
                        records.faults.append(Injected("stall", None, began, time.time()))


async def _watch_processor(records, seat):
    """Notes when an instance spends most of half a lease in the queue for a core."""
    while True:
        name, pid, began = seat.name, seat.server.process.pid, time.time()
        before = _seconds_queued(pid)
        await asyncio.sleep(records.lease / 2)
        if _seconds_queued(pid) - before > _STARVED_SHARE * (time.time() - began):
            records.faults.append(Injected("stall", name, began, time.time()))


def _seconds_queued(pid):
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    except OSError:  # it has ended
        return 0
