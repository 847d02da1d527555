"""Finds the error workflow that is to hear of a failure or of missed runs."""

from collections.abc import Iterable
from typing import NamedTuple

import structlog

from app.services.workflows.catalog import Catalog, Published
from app.services.workflows.listing import WORKFLOW_ID
from engine.nodes.registry import nodes_of_kind
from engine.nodes.triggers.error import ErrorTrigger

_logger = structlog.get_logger()


class Handler(NamedTuple):
    published: Published
    node: str
    trigger: ErrorTrigger


async def first_handler(catalog: Catalog, workflow_ids: Iterable[str], **about: str) -> Handler | None:
    """The first of them that can start. `about` goes into the warning for each that cannot."""
    for workflow_id in workflow_ids:
        if WORKFLOW_ID.fullmatch(workflow_id) and (published := await catalog.published(workflow_id)):
            for node, trigger in nodes_of_kind(published.workflow, ErrorTrigger):
                return Handler(published, node.name, trigger)
        problem = "the error workflow is not published, or has no Error Trigger"
        _logger.warning(problem, error_workflow=workflow_id, **about)
    return None
