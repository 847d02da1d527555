"""Counts a call against a share of the calls that an instance holds at once."""

from urllib.parse import quote

from app.services.executions.callers import Waiter
from app.web.webhooks.call import busy

_LONGEST_NAME = 80


def count_against_path(waiter: Waiter, path: str) -> None:
    """For as long as the database is asked which workflow it leads to. Paths share like the parts of one workflow."""
    if not waiter.count_against("/" + quote(path[:_LONGEST_NAME], errors="replace")):
        raise busy(503, "This path has its share of the calls that the instance can serve at once.")


def count_against_workflow(waiter: Waiter, workflow_id: str) -> None:
    if not waiter.count_against(workflow_id):
        raise busy(503, "This workflow has its share of the calls that the instance can serve at once.")


def count_against_resumes(waiter: Waiter, workflow_id: str) -> None:
    """They have a share of their own, since the workflow's other callers may be waiting for them."""
    count_against_workflow(waiter, f"{workflow_id}/resume calls")
