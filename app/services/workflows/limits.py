"""The concurrency and rate limits that publishing a workflow sets at its gate."""

from engine.expressions import Evaluator
from engine.expressions.inspection import expressions_in
from engine.model.errors import InvalidWorkflow
from engine.model.workflow import Workflow
from scheduler.admission.gates import Limits


def limits_of(workflow: Workflow) -> Limits:
    settings, limits = workflow.settings.onceward, Limits()
    if concurrency := settings.concurrency:
        limits = limits._replace(concurrency=concurrency.limit, per_key=concurrency.key is not None)
    if rate := settings.rate_limit:
        limits = limits._replace(rate_limit=rate.limit, rate_seconds=rate.seconds)
    return limits


async def check_key(workflow: Workflow, evaluator: Evaluator) -> None:
    """A key that can never be evaluated would put all executions under one limit."""
    concurrency = workflow.settings.onceward.concurrency
    if concurrency and (error := await evaluator.syntax_error(expressions_in(concurrency.key))):
        raise InvalidWorkflow([f"settings: onceward.concurrency.key: {error}"])
