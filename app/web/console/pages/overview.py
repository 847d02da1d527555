"""How things stand, and what needs attention."""

import asyncio

from litestar import get
from litestar.di import NamedDependency

from app.platform.errors import BadInput
from app.web.console.context import Context, Page, see_other
from app.web.console.links import link
from app.web.console.views import charts
from app.web.console.views.attention import concerns
from app.web.console.views.lookups import by_index
from scheduler.database import Database

_LOOKED_AT = 2000  # failures


@get("/")
async def overview(context: Context, database: NamedDependency[Database]) -> Page:
    if context.login.key.workflows:  # the overview is of the whole cluster
        return see_other(link("/workflows"))
    name, now = context.text("period") or "24h", context.now
    if name not in charts.PERIODS:
        raise BadInput(f"period: must be one of {', '.join(charts.PERIODS)}")
    period = charts.PERIODS[name]
    since = period.starts(now)[0]
    series, found = await asyncio.gather(charts.charts(database, period, now), concerns(database, since, now))
    (failures,) = await by_index(database, "console.open_failures", since, _LOOKED_AT)
    return context.render(
        "overview.html",
        failures=failures,
        is_whole=failures["failed"] < _LOOKED_AT,
        period=period,
        since=since,
        series=series,
        concerns=found,
        limits=charts,
    )


ROUTES = [overview]
