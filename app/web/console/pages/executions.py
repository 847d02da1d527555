"""Lists executions, and retries those that match a filter."""

import re
from contextlib import suppress
from datetime import datetime

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import BadInput, NotFound
from app.services.actions import bulk_retry
from app.services.actions.retry import Retrier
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
from app.web.console.notices import Notice
from app.web.console.pages.actions import retry_options
from app.web.console.views.lookups import outcomes, workflow_choices
from scheduler.database import Database, Row

_PAGE = 50
_FILTERS = ("status", "mode", "workflowId", "scheduleId", "label", "idempotencyKey", "open")
_BETWEEN_KEY_AND_VALUE = re.compile(r"\s*[=:]\s*|\s+")
_MOST_SPLITS = 4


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
        outcomes=await outcomes(database, (row["id"] for row in rows)),
        workflows=choices | await workflow_names(database, ids),
        more=last and context.here(before=_cursor(last["created_at"], last["id"])),
        retry=link("/executions/retry", **{name: context.all(name) for name in (*_FILTERS, "since", "until")}),
    )


@get("/executions/retry")
async def dry_run(context: Context, database: NamedDependency[Database]) -> Page:
    if not any((only := await _filter(context, database))[2:]):
        return see_other(context.here(since="24h"))
    modes = (*bulk_retry.ORIGINAL_MODES, "retry")  # the list that led here shows failed retries too
    batch = await bulk_retry.plan(database, only, _before(context), again=True, usual_modes=modes)
    # `2h` becomes a fixed time, so that the next batch is of the same period.
    period = {"since": only.since and only.since.isoformat(), "until": (only.until or context.now).isoformat()}
    return context.render(
        "retry.html",
        only=only,
        verdicts=batch.verdicts,
        ids=[each.id for each in batch.verdicts if each.outcome == "wouldRetry"],
        workflows=await workflow_names(database, (each.workflow_id for each in batch.verdicts)),
        more=batch.next_before and context.here(**period, before=_cursor(*batch.next_before)),
    )


@post("/executions/retry")
async def retry_all(context: Context, database: NamedDependency[Database], retrier: NamedDependency[Retrier]) -> Page:
    """The form lists what the dry run showed."""
    current, options = bool(context.text("current")), retry_options(context)
    verdicts = [
        await bulk_retry.carry_out(
            retrier,
            bulk_retry.Verdict(row["id"], row["workflow_id"], "wouldRetry"),
            on_current_version=current,
            options=options,
        )
        for row in reversed(await _listed(context, database, "ids"))  # oldest first
    ]
    retries = ",".join(str(each.retry_id) for each in verdicts if each.outcome == "retried")
    left = [each for each in verdicts if each.outcome != "retried"]
    result = link(
        "/executions/retried", ids=retries, left=",".join(str(each.id) for each in left), more=context.text("more")
    )
    reasons = "; ".join(f"#{each.id}: {each.reason}" for each in left)
    return context.lead_to(result, Notice(f"Not retried: {reasons}", is_refusal=True)) if left else see_other(result)


@get("/executions/retried")
async def retried(context: Context, database: NamedDependency[Database]) -> Page:
    retries, left = await _listed(context, database, "ids"), await _listed(context, database, "left")
    return context.render(
        "retried.html",
        retries=retries,
        left=left,
        workflows=await workflow_names(database, (row["workflow_id"] for row in retries + left)),
        more=context.text("more") if context.text("more").startswith(link("/executions/retry") + "?") else None,
    )


async def _listed(context: PageContext, database: Database, name: str) -> list[Row]:
    ids = [as_number(each) for each in context.text(name).split(",") if each]
    if None in ids or len(ids) > bulk_retry.BATCH:
        raise BadInput(f"{name}: must be up to {bulk_retry.BATCH} ids of executions, with commas")
    found = await outcomes(database, filter(None, ids))
    for row in found.values():
        context.login.key.require_workflow(row["workflow_id"])
    return [found[each] for each in dict.fromkeys(ids) if each in found]


async def _search(database: Database, text: str, only: Filter, before: tuple[datetime, int] | None) -> list[Row]:
    """The text may be a label, an idempotency key or an id."""
    typed = await ExecutionSearch.read({"label": _as_labels(text), "idempotencyKey": text}).filter(database)
    readings = [only._replace(labels=[*only.labels, label]) for label in typed.labels]
    readings.append(only._replace(idempotency_key=typed.idempotency_key))
    rows = [row for each in readings for row in await find_executions(database, each, _PAGE + 1, before)]
    if (number := as_number(text.removeprefix("#"))) is not None:
        with suppress(NotFound):
            row = await find_execution(database, number)
            place = (row["created_at"], number)
            if before is None or place < before:
                passing = await find_executions(database, only, 1, (row["created_at"], number + 1))
                rows += (each for each in passing if each["id"] == number)
    return sorted({row["id"]: row for row in rows}.values(), key=place_of, reverse=True)


def _as_labels(text: str) -> list[str]:
    """A value under any key, or a key and a value, as in `order=4711`, `order 4711` or `Order #4711`."""
    gaps = list(_BETWEEN_KEY_AND_VALUE.finditer(text))[:_MOST_SPLITS]
    pairs = [(text[: gap.start()], text[gap.end() :]) for gap in gaps]
    pairs += [(key.lower(), value.removeprefix("#")) for key, value in pairs]
    return [f"={text}", *(f"{key}={value}" for key, value in dict.fromkeys(pairs))]


async def _filter(context: PageContext, database: Database) -> Filter:
    given = {
        **{name: context.all(name) for name in ("status", "mode", "label")},
        **{name: context.text(name) for name in ("workflowId", "scheduleId", "idempotencyKey")},
        **{name: context.time(name) for name in ("since", "until")},
    }
    return (await ExecutionSearch.read(given).filter(database))._replace(only_open=bool(context.text("open")))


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


ROUTES = [index, dry_run, retry_all, retried]
