"""Where a scope of static data is kept: a row, and a stream whose length is its revision."""

import json
from typing import NamedTuple, Self

from engine.model.values import Json, dump_json
from scheduler.database import Database, Session
from scheduler.writes import Entry, Guard, Statement, Write


def static_write(workflow_id: str, scope: str, value: dict[str, Json], by: str, revision: int | None = None) -> Write:
    """With a `revision`, its append is `Outdated` if anyone has written since. Without, the last writer wins."""
    stream = _stream_of(workflow_id, scope)
    return Write(
        stream,
        [Entry("static_data.changed", {"by": by})],
        guard=None if revision is None else Guard(stream, revision),
        subject=workflow_id,
        companion=Statement("static_data.write", (stream, workflow_id, dump_json(value))),
    )


class Stored(NamedTuple):
    """A scope as it was read, for compare-and-set."""

    workflow_id: str
    scope: str
    value: dict[str, Json]
    revision: int

    @classmethod
    async def read(cls, source: Database | Session, workflow_id: str, scope: str) -> Self:
        (row,) = await source.fetch("static_data.read", _stream_of(workflow_id, scope))
        return cls(workflow_id, scope, json.loads(row["value"]), row["revision"])

    def replacement(self, value: dict[str, Json], by: str) -> Write:
        return static_write(self.workflow_id, self.scope, value, by, self.revision)


def _stream_of(workflow_id: str, scope: str) -> str:
    return f"static_data:{workflow_id}:{scope}"
