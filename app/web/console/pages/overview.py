"""How things stand, and what needs attention."""

import asyncio

from litestar import get

from app.platform.errors import BadInput
from app.web.console.views import charts
from app.web.console.views.attention import concerns
from app.web.console.visit import Page, ThisVisit


@get("/")
async def overview(visit: ThisVisit) -> Page:
    name, database, now = visit.text("period") or "24h", visit.instance.database, visit.now
    if name not in charts.PERIODS:
        raise BadInput(f"period: must be one of {', '.join(charts.PERIODS)}")
    period = charts.PERIODS[name]
    since = period.starts(now)[0]
    series, found = await asyncio.gather(charts.charts(database, period, now), concerns(database, since, now))
    return visit.page("overview.html", period=period, since=since, series=series, concerns=found, limits=charts)


ROUTES = [overview]
