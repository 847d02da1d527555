"""Lists executions, and retries those that match a filter."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import BadInput, NotFound
from app.services.actions import bulk_retry
from app.services.actions.retry import Retrier, Retry
from app.services.queries.executions import (
    ExecutionSearch,
    Filter,
    described,
    find_execution,
    find_executions,
    place_of,
)
from app.services.queries.names import workflow_names
from app.web.console.context import Context, Page, PageContext, as_number, see_other
from app.web.console.links import link
from app.web.console.views.lookups import workflow_choices
from scheduler.database import Database, Row

_PAGE = 50
_FILTERS = ("status", "mode", "workflowId", "scheduleId", "label", "idempotencyKey")


@get("/executions")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    only, before = await _filter(context, database), _before(context)
    if text := context.text("q"):
        rows = await _search(database, text, only, before)
    else:
        rows = await find_executions(database, only, _PAGE + 1, before)
    choices = await workflow_choices(database)
    ids = [only.workflow_id, *(row["workflow_id"] for row in rows)]
    last = rows[_PAGE - 1] if len(rows) > _PAGE else None
    return context.render(
        "executions.html",
        executions=[(row, described(row)) for row in rows[:_PAGE]],
        workflows=choices | await workflow_names(database, ids),
        more=last and context.here(before=_cursor(last["created_at"], last["id"])),
        retry=link("/executions/retry", **{name: context.all(name) for name in (*_FILTERS, "since", "until")}),
    )


@get("/executions/retry")
async def dry_run(context: Context, database: NamedDependency[Database]) -> Page:
    if not any((only := await _filter(context, database))[2:]):
        return see_other(context.here(since="24h"))
    return await _verdicts(context, database, only, await bulk_retry.plan(database, only, _before(context)), done=False)


@post("/executions/retry")
async def retry_all(context: Context, database: NamedDependency[Database], retrier: NamedDependency[Retrier]) -> Page:
    only, current = await _filter(context, database), bool(context.text("current"))
    asked = Retry.read({"newKeys": bool(context.text("newKeys")), "changedWrites": context.text("changedWrites")})
    batch = await bulk_retry.plan(database, only, _before(context))
    verdicts = [
        await bulk_retry.carry_out(retrier, each, on_current_version=current, options=asked.options)
        for each in reversed(batch.verdicts)  # oldest first
    ]
    return await _verdicts(context, database, only, batch._replace(verdicts=verdicts[::-1]), done=True)


async def _verdicts(
    context: PageContext, database: Database, only: Filter, batch: bulk_retry.Batch, *, done: bool
) -> Page:
    # `2h` becomes a fixed time, so that what is retried is what the dry run showed.
    period = {"since": only.since and only.since.isoformat(), "until": (only.until or context.now).isoformat()}
    query = [(name, value) for name in _FILTERS for value in context.all(name)]
    query += [(name, value) for name, value in period.items() if value]
    following = {name: context.all(name) for name in _FILTERS} | period
    return context.render(
        "retry.html",
        only=only,
        done=done,
        verdicts=batch.verdicts,
        counts=Counter(each.outcome for each in batch.verdicts),
        workflows=await workflow_names(database, (each.workflow_id for each in batch.verdicts)),
        fields=[*query, ("before", context.text("before"))],
        more=batch.next_before and link("/executions/retry", **following, before=_cursor(*batch.next_before)),
    )


async def _search(database: Database, text: str, only: Filter, before: tuple[datetime, int] | None) -> list[Row]:
    """The text may be a label, an idempotency key or an id."""
    typed = await ExecutionSearch.read({"label": text, "idempotencyKey": text}).filter(database)
    readings = only._replace(labels=[*only.labels, *typed.labels]), only._replace(idempotency_key=typed.idempotency_key)
    rows = [row for each in readings for row in await find_executions(database, each, _PAGE + 1, before)]
    if (number := as_number(text.removeprefix("#"))) is not None:
        with suppress(NotFound):
            row = await find_execution(database, number)
            place = (row["created_at"], number)
            if before is None or place < before:
                passing = await find_executions(database, only, 1, (row["created_at"], number + 1))
                rows += (each for each in passing if each["id"] == number)
    return sorted({row["id"]: row for row in rows}.values(), key=place_of, reverse=True)


async def _filter(context: PageContext, database: Database) -> Filter:
    given = {
        **{name: context.all(name) for name in ("status", "mode", "label")},
        **{name: context.text(name) for name in ("workflowId", "scheduleId", "idempotencyKey")},
        **{name: context.time(name) for name in ("since", "until")},
    }
    return await ExecutionSearch.read(given).filter(database)


def _cursor(created_at: datetime, execution_id: int) -> str:
    return f"{created_at.isoformat()}_{execution_id}"


def _before(context: PageContext) -> tuple[datetime, int] | None:
    if not (text := context.text("before")):
        return None
    moment, _, digits = text.partition("_")
    with suppress(ValueError):
        if moment.endswith("+00:00") and (execution_id := as_number(digits)) is not None:
            return datetime.fromisoformat(moment), execution_id
    raise BadInput("before: not a place that this list gave out")


ROUTES = [index, dry_run, retry_all]
