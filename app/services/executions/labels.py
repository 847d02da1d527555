"""An execution's rows in `onceward.labels`, as its events give them."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from app.services.executions.journal import execution_id_of
from engine.history.derived import without_resume_signatures
from engine.history.events import ExecutionLabeled
from scheduler.writes import Event

_UNREADABLE = re.compile("[\0\ud800-\udfff]")


class Label(NamedTuple):
    execution_id: int
    key: str
    value: str
    created_at: datetime
    seq: int


def readable(text: str) -> str:
    """As the SQL function of this name."""
    return _UNREADABLE.sub("\ufffd", text)


def labels_of(history: Sequence[Event]) -> list[Label]:
    latest = next((event for event in reversed(history) if event.type == ExecutionLabeled.TYPE), None)
    if latest is None:
        return []
    given = json.loads(latest.data)["labels"]
    labels = {readable(key): without_resume_signatures(readable(value)) for key, value in given.items()}
    return [Label(int(execution_id_of(latest.stream)), *each, history[0].at, latest.seq) for each in labels.items()]
