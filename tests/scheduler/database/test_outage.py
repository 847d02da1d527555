from contextlib import suppress

from structlog.testing import capture_logs

from scheduler.database.outage import Outage
from scheduler.errors import Unavailable


async def test_an_outage_is_reported_when_it_begins_ever_more_rarely_and_when_it_ends():
    async def probe():
        if 10 <= second < 610 or second == 700:
            raise Unavailable("connection refused")
        return 1

    outage = Outage(probe, now=lambda: second)
    with capture_logs() as lines:
        for second in range(702):  # noqa: B007 (the probe reads it)
            with suppress(Unavailable):
                await outage.watch()
    assert [(line["event"].removeprefix("the database is "), line.get("seconds")) for line in lines] == [
        ("unavailable", None),
        *(("still unavailable", seconds) for seconds in (30, 60, 120, 240, 480)),
        ("back", 600),
        ("unavailable", None),
        ("back", 1),
    ]
