"""Retries all that match a filter, each execution at most once however often it is asked for."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, get_args

from typing_extensions import TypedDict

from app.platform.errors import BadInput, Refusal
from app.platform.fields import doc
from app.services.actions.retry import RETRIABLE, AlreadyRetried, Retrier
from app.services.executions.journal import execution_id_of
from app.services.executions.retries import RETRIED
from app.services.executions.summary import Status
from app.services.queries.executions import STOPPED_SHORT, TIMED_OUT, Filter, find_executions, place_of
from engine.history.events import Mode, RetryOptions
from engine.model.errors import InvalidWorkflow
from scheduler.database import Database, Row

BATCH = 250

# A retry that failed in its turn matches the same filter, and would make a second go run the same failure twice.
ORIGINAL_MODES = ("webhook", "trigger", "integrated", "error")
_AFTER_A_RERUN = {"success": "has mended the failure", "canceled": "ran the failure again, and was canceled"}


Outcome = Literal["wouldRetry", "retried", "skipped", "refused"]


class RetryVerdict(TypedDict):
    id: Annotated[str, doc("The execution that matched or, with again, its newest retry.")]
    workflowId: Annotated[str, doc("Its workflow.")]
    outcome: Annotated[Outcome, doc("What was done about it, or would be in a dry run.")]
    retryId: Annotated[str | None, doc("The execution that runs it again, now or from an earlier retry.")]
    reason: Annotated[str | None, doc("Why it was skipped or refused.")]


class Verdict(NamedTuple):
    id: int
    workflow_id: str
    outcome: Outcome
    retry_id: str | None = None
    reason: str | None = None

    def described(self) -> RetryVerdict:
        return RetryVerdict(
            id=str(self.id),
            workflowId=self.workflow_id,
            outcome=self.outcome,
            retryId=self.retry_id,
            reason=self.reason,
        )


class Batch(NamedTuple):
    verdicts: list[Verdict]  # newest first
    next_before: tuple[datetime, int] | None


async def plan(
    database: Database,
    only: Filter,
    before: tuple[datetime, int] | None = None,
    limit: int = BATCH,
    *,
    again: bool = False,
    usual_modes: Sequence[str] = ORIGINAL_MODES,
) -> Batch:
    """The dry run of one batch. Unless the filter says otherwise, it takes errors and timeouts, and no retries."""
    rows = await find_executions(database, _narrowed(only, usual_modes), limit + 1, before)
    taken = rows[:limit]
    verdicts = await (_at_their_newest if again else _once)(database, taken)
    return Batch(verdicts, place_of(taken[-1]) if len(rows) > limit else None)


async def _once(database: Database, taken: Sequence[Row]) -> list[Verdict]:
    standings = await database.fetch("actions.standing_for_retry", [row["id"] for row in taken], RETRIED, RETRIABLE)
    verdicts = []
    for row, (retried_as, is_awaited, superseded_by) in zip(taken, standings, strict=True):
        verdict = Verdict(row["id"], row["workflow_id"], "wouldRetry")
        if other := retried_as or superseded_by:
            verdict = _done_before(verdict, execution_id_of(other))
        elif reason := _obstacle(row["erased_at"], is_awaited):
            verdict = verdict._replace(outcome="skipped", reason=reason)
        verdicts.append(verdict)
    return verdicts


async def _at_their_newest(database: Database, taken: Sequence[Row]) -> list[Verdict]:
    """Takes each failure once, at its newest retry. That may fail too, so only these ids are safe to repeat."""
    matched = [row["id"] for row in taken]
    verdicts = {}
    for row in await database.fetch("actions.newest_reruns", matched):
        has_failed = row["id"] in matched or row["outcome"] in ("error", TIMED_OUT, "crashed")
        reason = (
            _obstacle(row["erased_at"], row["is_awaited"])
            if has_failed
            else _AFTER_A_RERUN.get(row["outcome"], "is running the failure again")
        )
        outcome: Outcome = "skipped" if reason else "wouldRetry"
        verdicts[row["id"]] = Verdict(row["id"], row["workflow_id"], outcome, reason=reason)
    return list(verdicts.values())


async def carry_out(
    retrier: Retrier, verdict: Verdict, *, on_current_version: bool = False, options: RetryOptions | None = None
) -> Verdict:
    if verdict.outcome != "wouldRetry":
        return verdict
    try:
        retry_id = await retrier.retry(
            verdict.id, on_current_version=on_current_version, only_once=True, options=options
        )
    except AlreadyRetried as already:
        return _done_before(verdict, already.retry_id)
    except (Refusal, InvalidWorkflow) as error:
        return verdict._replace(outcome="refused", reason=str(error))
    return verdict._replace(outcome="retried", retry_id=str(retry_id))


def _obstacle(erased_at: datetime | None, is_awaited: bool) -> str | None:
    if erased_at:
        return "its data has been erased"
    return "a sub-workflow, which a retry of its parent runs" if is_awaited else None


def _done_before(verdict: Verdict, retry_id: str) -> Verdict:
    return verdict._replace(outcome="skipped", retry_id=retry_id, reason="run again already")


def _narrowed(only: Filter, usual_modes: Sequence[str]) -> Filter:
    if not any(only[2:]):
        raise BadInput("say which to retry: give a time to start from, a workflow, a schedule or a label")
    statuses = ("error", TIMED_OUT) if set(only.statuses) >= set(get_args(Status)) else only.statuses
    if not set(statuses) <= set(STOPPED_SHORT):
        raise BadInput(f"status: only {', '.join(STOPPED_SHORT)} can be retried")
    return only._replace(statuses=statuses, modes=usual_modes if len(only.modes) == len(get_args(Mode)) else only.modes)
