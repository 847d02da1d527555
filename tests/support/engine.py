"""Runs workflows in this process, on a clock that jumps and a journal in memory."""

import contextlib
import json

from app.services.executions.journal import entry_of
from engine.history import events, references
from engine.history.sharing import SharedValues
from engine.history.state import fold
from engine.model.errors import Contended
from engine.model.parsing import parse_workflow
from engine.model.values import dump_json
from engine.run.runner import Runner
from scheduler.blobs import DEFAULT_THRESHOLD
from scheduler.writes import Event

NOON = 1_767_268_800.0  # 2026-01-01T12:00:00Z


class JumpingClock:
    def __init__(self, moment=NOON):
        self.moment = moment

    def now(self):
        return self.moment

    async def sleep_until(self, moment):
        self.moment = max(self.moment, moment)


def logged(entry, seq):
    """An entry as it comes back from the log."""
    facts = json.loads(dump_json(entry.facts))
    return Event(seq, "execution:1", seq, entry.type, entry.version, *[None] * 8, facts, entry.data)


class MemoryJournal:
    def __init__(self, history=(), static_data=None):
        """`static_data` maps a scope to its value and revision, and may be shared with other journals."""
        self.history = list(history)
        self.values = SharedValues(DEFAULT_THRESHOLD)
        self._entries = {}  # by seq, of what has been appended
        for row, event in zip(self.log(), self.history, strict=True):
            self.values.hold(event, row.seq, len(row.data))
        self.static_data = {} if static_data is None else static_data
        self.commits = []
        self._unseen = []

    def signal(self, event):
        self.history.append(event)
        self._unseen.append(event)

    async def append(self, batch):
        signals, self._unseen = self._unseen, []
        if batch and not signals:
            for seq, event in enumerate(batch, len(self.history) + 1):
                self._entries[seq] = entry_of(event, seq)
                self.history.append(self._decoded(logged(self._entries[seq], seq)))
            self.commits.append([event.TYPE for event in batch])
        return signals

    def log(self):
        """The history as it is stored."""
        return [logged(self._entries.get(seq) or entry_of(each), seq) for seq, each in enumerate(self.history, 1)]

    def _decoded(self, row):
        sources = {seq: vars(self.history[seq - 1]) for seq in row.facts.get(references.SOURCES, ())}
        return events.decode(
            row.type, row.version, row.facts | references.filled(json.loads(row.data), row.seq, sources)
        )

    def idle(self):
        return contextlib.nullcontext()

    def is_memory_short(self):
        return False

    async def read_static_data(self, scope):
        return self.static_data.get(scope, ({}, 0))

    async def replace_static_data(self, scope, value, revision, batch):
        if self.static_data.get(scope, ({}, 0))[1] != revision:
            raise Contended
        if not (signals := await self.append(batch)):
            self.static_data[scope] = (value, revision + 1)
        return signals


def created(document, items=({},), caller=None):
    """The first event of an execution whose first node gave these JSON values."""
    outputs = [[{"json": each} for each in items]]
    return events.ExecutionCreated("wf", "v1", "webhook", document["nodes"][0]["name"], outputs, NOON, "secret", caller)


def replay(document, history, workflow_id="wf"):
    return fold("1", parse_workflow(document, workflow_id=workflow_id, version_id="v1"), history)


async def finish(runtime, document, journal):
    """Takes an execution from the journal's history to its end, through long waits too."""
    while True:
        execution = replay(document, journal.history)
        if not execution.ending:
            await Runner(execution, journal, runtime).run()
        assert execution == replay(document, journal.history)
        if execution.ending:
            return execution
        await runtime.clock.sleep_until(journal.history[-1].until)


async def run(runtime, document, items=({},), caller=None):
    return await finish(runtime, document, MemoryJournal([created(document, items, caller)]))


def outputs_of(execution, node=None):
    """The JSON on each output of a node's last run, or of the last node's."""
    last = execution.runs_by_node[node][-1] if node else execution.runs[-1]
    assert last.error is None, last.error
    return [[item["json"] for item in items] for items in last.outputs]
