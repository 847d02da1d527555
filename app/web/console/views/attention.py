"""What on the overview needs a person, each with the page that explains it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from app.services.budgets import describe_holders
from app.services.executions.journal import EXECUTION
from app.services.queries.names import schedule_names
from app.services.queries.runs import WHY_MISSED
from app.services.queries.status import status
from app.web.console.links import link
from app.web.console.views.lookups import last_events
from app.web.console.views.wording import counted, relative
from engine.history.events import CallRepeated
from engine.model.values import Json
from scheduler.database import Database
from scheduler.schedules.runs import MISSED
from scheduler.writes import Event

_MOST_OF_A_KIND = 6
_LOOKED_AT = 50  # events
_STATUS_OF = {"dead": "crashed", "awaiting": "waiting"}


class Concern(NamedTuple):
    tone: str
    icon: str
    title: str
    detail: str
    href: str


async def concerns(database: Database, since: datetime, now: datetime) -> list[Concern]:
    cluster = await status(database)
    misses = await last_events(database, [MISSED], _LOOKED_AT, since)
    made_up = [count or 0 for (count,) in await database.fetch("console.made_up", [miss.id for miss in misses])]
    repeats = await last_events(database, [CallRepeated.TYPE], _LOOKED_AT, since)
    names = await schedule_names(database, (miss.schedule_id for miss in misses))
    found = [
        *(_problem(text) for text in cluster["problems"][:_MOST_OF_A_KIND]),
        *_stuck(cluster["stuck"], now),
        *_exhausted(cluster["budgets"]),
        *_missed(misses, made_up, names, now),
        *_repeated(repeats, now),
    ]
    return sorted(found, key=lambda concern: ("bad", "warn", "idle").index(concern.tone))


def _problem(text: str) -> Concern:
    page = "/credentials" if text.startswith("The credential") else "/instances" if "worker" in text else "/schedules"
    return Concern("bad", "warning", text, "", link(page))


def _stuck(groups: Sequence[Json], now: datetime) -> Iterator[Concern]:
    """Each standing is one line, which names the workflows that have the most."""
    for standing, kind in dict.fromkeys((group["standing"], group["kind"]) for group in groups):
        alike = [group for group in groups if (group["standing"], group["kind"]) == (standing, kind)]
        first, count = alike[0], sum(group["count"] for group in alike)
        if kind != EXECUTION:
            href = link("/instances")
        elif count == 1:
            href = link(f"/executions/{first['example']}")
        else:
            workflow_id = first["workflowId"] if len(alike) == 1 else None
            href = link("/executions", status=_STATUS_OF.get(standing, "new,running,waiting"), workflowId=workflow_id)
        where = ", ".join((group["workflowName"] or "no workflow")[:80] for group in alike[:3])
        others = f" and {len(alike) - 3:,} more" if len(alike) > 3 else ""
        since = relative(min(datetime.fromisoformat(group["since"]) for group in alike), now)
        tone, icon = (
            ("bad", "warning") if first["isProblem"] else ("idle", "pause" if standing == "paused" else "clock")
        )
        title = f"{'At least ' if any(group['isMore'] for group in alike) else ''}{counted(count, kind)}"
        yield Concern(tone, icon, f"{title} · {first['reason']}", f"{where}{others} · since {since}", href)


def _exhausted(budgets: Sequence[Json]) -> Iterator[Concern]:
    """Each budget is one line, on however many instances it is exhausted."""
    exhausted = [each for each in budgets if each["exhausted"]]
    for name in dict.fromkeys(each["name"] for each in exhausted):
        first, *others = (each for each in exhausted if each["name"] == name)
        where = counted(len(others) + 1, "instance") if others else first["instance"]
        detail = f"On {where} · held by {describe_holders(first)}"
        yield Concern("warn", "clock", f"The budget of {name} is exhausted", detail, link("/instances"))


def _missed(misses: Sequence[Event], made_up: Sequence[int], names: dict[str, str], now: datetime) -> Iterator[Concern]:
    """A run that was withdrawn is one that somebody did not want."""
    counts: Counter[str] = Counter()
    latest: dict[str, Event] = {}
    for miss, started in zip(misses, made_up, strict=True):
        if miss.schedule_id in names and miss.facts["reason"] != "withdrawn" and started < miss.facts["count"]:
            counts[miss.schedule_id] += miss.facts["count"] - started
            latest.setdefault(miss.schedule_id, miss)
    for schedule_id, miss in list(latest.items())[:_MOST_OF_A_KIND]:
        title = f"{names[schedule_id]} missed {_at_least(misses)}{counted(counts[schedule_id], 'run')}"
        detail = f"Last {relative(miss.at, now)}: {WHY_MISSED[miss.facts['reason']]}"
        yield Concern("warn", "skip", title, detail, link(f"/schedules/{schedule_id}"))
    if len(latest) > _MOST_OF_A_KIND:
        yield Concern("warn", "skip", "More schedules missed runs", "", link("/log", type=MISSED))


def _repeated(repeats: Sequence[Event], now: datetime) -> Iterator[Concern]:
    if repeats:
        title = f"A crash repeated {_at_least(repeats)}{counted(len(repeats), 'call')}"
        yield Concern("warn", "repeat", title, f"Last {relative(repeats[0].at, now)}", link("/instances"))


def _at_least(events: Sequence[Event]) -> str:
    return "at least " if len(events) == _LOOKED_AT else ""
