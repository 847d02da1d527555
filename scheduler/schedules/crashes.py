"""What becomes of a run that has crashed too often."""

from msgspec.structs import replace

from scheduler.database import retry_on_outage
from scheduler.errors import Behind, Stale
from scheduler.log import Log
from scheduler.schedules import runs
from scheduler.writes import DONE, Write


async def dead_letter_run(log: Log, death: Write) -> None:
    """Records the run as missed, with no dead letter: an instant has one outcome. A backfill can start it.

    The same goes for the rest of a series, whose runs have the same target and would crash in turn.
    """
    history = await retry_on_outage(lambda: log.read_without_data(death.stream))
    if not (instants := runs.remaining(history)):
        raise Stale
    entries = [*death.entries, *runs.miss(death.stream, instants, "crashed").entries]
    try:
        await log.append(replace(death, entries=entries, move=DONE, after_seq=history[-1].seq))
    except Behind:  # its owner has made progress after all
        raise Stale from None
