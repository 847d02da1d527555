"""The tasks of listeners and hooks. They are of one kind, so that an idle instance looks for both with one query.

A stream is `trigger:<workflow>:listener:<fingerprint>:<token>` or `trigger:<workflow>:hooks:<token>`.
"""

import secrets
from collections.abc import Mapping

import structlog

from engine.context.triggers.context import fingerprint_of
from engine.model.errors import NodeError
from engine.model.values import dump_json
from engine.model.workflow import Node
from scheduler.worker.lease import Lease
from scheduler.writes import READY, Entry, Write

TRIGGER = "trigger"  # the kind of task
HOOKS_CHANGED = "hooks.changed"
HOOKS_SCOPE = "hooks"  # of static data: the hooks that may exist at a third party

_MAX_QUOTED_CHARACTERS = 2000

_logger = structlog.get_logger()


def prefix_of(workflow_id: str, *parts: str) -> str:
    return ":".join((TRIGGER, workflow_id, *parts, ""))


def poll_scope(node_key: str) -> str:
    """Of static data: the cursor."""
    return f"poll:{node_key}"


def new_task(workflow_id: str, prefix: str, entry: Entry) -> Write:
    return Write(prefix + secrets.token_hex(6), [entry], READY, after_seq=0, subject=workflow_id)


def listener_prefix(workflow_id: str, node: Node) -> str:
    return prefix_of(workflow_id, "listener", fingerprint_of(node))


def new_listener_task(workflow_id: str, node: Node) -> Write:
    return new_task(workflow_id, listener_prefix(workflow_id, node), Entry("listener.opened", {"node": node.name}))


def fence(lease: Lease) -> Write:
    """An empty write that makes its append fail if the task has ended or has another owner."""
    return Write(lease.stream, [], needs_task=True, epoch=lease.epoch)


def failure(event_type: str, workflow_id: str, facts: Mapping[str, object], error: Exception) -> Entry:
    """Logs it too. The message may quote what a third party sent, so it is only in the event's data."""
    expected = isinstance(error, NodeError)
    message = (str(error) if expected else f"an internal error: {type(error).__name__}")[:_MAX_QUOTED_CHARACTERS]
    _logger.warning(
        "a trigger failed", type=event_type, workflow=workflow_id, exc_info=None if expected else error, **facts
    )
    return Entry(event_type, {**facts, "status": "error"}, dump_json({"error": message}), progress=True)
