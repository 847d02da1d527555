"""An execution's state, as a pure fold over its events. Live runs and recovery share it, and it decides nothing.

A *signal* is an event that another process appends, such as a request to stop. It may land in the log ahead of events
that the owner has already applied, so both orders must give the same state. That is why a signal only sets a
field that the run loop acts on.
"""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct, field

from engine.history import events
from engine.history.agenda import BLANK, Agenda, Move, PendingRun, Source, sources_from
from engine.history.attempt import Attempt, AttemptEvent, reopened
from engine.history.implied_order import implied_moves
from engine.history.patches import patched
from engine.model.errors import CorruptHistory, Failure
from engine.model.responses import Caller
from engine.model.values import SMALL_BYTES, Item, Json, Outputs
from engine.model.workflow import Workflow

_TIMED_OUT: Failure = {"message": "The execution was cancelled because it timed out"}


class NodeRun(Struct):
    node: str
    sources: tuple[Source | None, ...]
    started_at: float
    seconds: float
    outputs: Outputs
    size: int = 0
    note: dict[str, Json] | None = None
    tolerated: Failure | None = None
    error: Failure | None = None
    is_small: bool = False  # as far as is known, so that nobody needs to look through its outputs

    @property
    def is_silent(self) -> bool:
        """It gave no output at all, not even an empty one, so it is not listed and is never the last."""
        return not (self.outputs or self.error)

    @classmethod
    def of(cls, event: events.NodeFinished | events.NodeReused, sources: tuple[Source | None, ...]) -> Self:
        run = cls(event.node, sources, event.started_at, event.seconds, event.outputs, event.size, event.note)
        run.tolerated, run.is_small = event.tolerated, 0 < event.size <= SMALL_BYTES
        return run


class Execution(Struct):
    id: str
    workflow: Workflow
    created: events.ExecutionCreated
    agenda: Agenda
    caller: Caller | None
    chunks: int = 0  # that the caller has been streamed
    runs: list[NodeRun] = field(default_factory=list)
    runs_by_node: dict[str, list[NodeRun]] = field(default_factory=dict)
    attempt: Attempt = field(default_factory=Attempt)
    earlier: events.Earlier | None = None  # what the node in progress did before this try
    retry_options: events.RetryOptions | None = None  # for the node in progress
    static_data: dict[str, dict[str, Json]] = field(default_factory=dict)  # its own copies, by scope
    resume_calls: dict[str, events.ResumeCalled] = field(default_factory=dict)  # not taken yet
    child_reports: dict[str, events.ChildWaiting | events.ChildFinished] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str | None] | None = None  # of `$vars`, once they are read
    callback: events.CallbackRequested | None = None
    woken_steps: set[str] = field(default_factory=set)  # no other message wakes these until they wait again
    signal_count: int = 0  # of those that may end a wait
    runs_before_resuming: int = 1  # how many it began with, or had when it last left memory to wait
    event_count: int = 1
    size: int = 0  # in bytes, with each shared value counted once
    deadline: float | None = None
    has_waited: bool = False
    timed_out: bool = False
    cancel_requested: bool = False
    ending: events.Ending | None = None
    _has_attempted: bool = False

    @classmethod
    def begin(cls, execution_id: str, workflow: Workflow, created: events.ExecutionCreated) -> Self:
        agenda = Agenda(workflow.up_to(created.trial["until"]) if created.trial else workflow)
        execution = cls(execution_id, workflow, created, agenda, created.caller)
        execution._finish_run(NodeRun(created.node, (), created.at, 0, created.outputs), created.moves)
        return execution

    @property
    def error(self) -> Failure | None:
        """As in n8n, a node that fails as a whole and is set to go on still fails it if nothing runs afterwards."""
        if self.timed_out:
            return _TIMED_OUT
        last = self.runs[-1]
        return last.tolerated if last.tolerated and not self.agenda.next else last.error

    @property
    def last_run(self) -> NodeRun:
        """Its output is the execution's."""
        for run in reversed(self.runs):
            if not run.is_silent:
                return run
        return self.runs[0]

    @property
    def canceled(self) -> bool:
        return self.cancel_requested or self.timed_out

    @property
    def awaited_children(self) -> list[str]:
        """Those that have not ended."""
        awaited = (started.child for started in self.attempt.children.values() if started.awaited)
        return [child for child in awaited if not isinstance(self.child_reports.get(child), events.ChildFinished)]

    def tries_so_far(self) -> events.Earlier | None:
        """`earlier`, with what this try has added."""
        return self.attempt.added_to(self.earlier, self.child_reports)

    def steps_so_far(self) -> dict[str, events.StepRecord]:
        return self.attempt.steps_after(self.earlier)

    def items_at(self, source: Source | None) -> list[Item]:
        if source is None:
            return []
        if source.output == BLANK:
            return [{"json": {}}]
        return self.runs_by_node[source.node][source.run].outputs[source.output]

    def is_small_at(self, source: Source | None) -> bool:
        """Whether `items_at` is known to be small."""
        if source is None or source.output == BLANK:
            return False  # a node may work on its other inputs
        return self.runs_by_node[source.node][source.run].is_small

    def apply(self, event: events.Event) -> None:
        if self.ending:
            raise CorruptHistory(f"{event.TYPE} after the end of execution {self.id}")
        self.event_count += 1
        match event:
            case events.NodeFinished():
                self._finish_run(NodeRun.of(event, self._take_pending(event.node).sources), event.moves)
                self.size -= event.shared or 0
            case events.CallStarted() | events.CallFinished():  # the commonest come first
                self.size += self._attempt_of(event.node).apply(event)
            case events.ResponseSent():
                if self.caller and self.caller.get("call") == event.call:
                    self.caller = None
            case events.ExecutionFinished():
                self.ending = event.status
            case events.NodeFailed() if self._is_first_run(event.node):
                self.agenda.clear()  # the trigger itself turned the call down
                self.runs[0].outputs, self.runs[0].error = [], event.error
            case events.NodeFailed():
                sources = self._take_pending(event.node).sources
                self.agenda.clear()
                self._add_run(NodeRun(event.node, sources, event.started_at, event.seconds, [], error=event.error))
            case events.ResponseStreamed():
                self.size += len(event.text)
                self.chunks += 1
            case events.ExecutionWaiting():
                self.runs_before_resuming = len(self.runs)
                self.has_waited = self.has_waited or event.reason == "wait"
                if not self.created.trial:  # weeks may pass, so it must not write back what it read before
                    self.static_data = {}
            case events.ExecutionLabeled():
                self.labels = event.labels
            case events.DeadlineSet():
                self.deadline = event.until
            case events.TimedOut():
                self.timed_out = True
            case events.NodeReused():
                self._add_run(NodeRun.of(event, sources_from(event.sources)))
                self.size -= event.shared or 0
            case events.ExecutionSeeded():
                self.runs_before_resuming = len(self.runs)
                self.agenda.restore(event.agenda)
                self.earlier, self.retry_options = event.earlier, event.options
            case events.CancelRequested():
                self.cancel_requested = True
            case events.ResumeCalled():
                self.resume_calls[event.call] = event
            case events.ChildWaiting():
                self.child_reports.setdefault(event.child, event)
            case events.ChildFinished():
                self.child_reports[event.child] = event
                self.size += event.size
                self.signal_count += 1
            case events.MessageArrived():
                self.woken_steps.add(event.key)
                self.signal_count += 1
            case _:
                self._apply_term(event)

    def _apply_term(self, event: events.Event) -> None:
        match event:
            case events.VariablesRead():
                self.variables = event.values
            case events.CallbackRequested():
                self.callback = event
            case _:
                self._apply_to_attempt(event)

    def _apply_to_attempt(self, event: events.Event) -> None:
        match event:
            case events.StepStarted():
                self._attempt_of(event.node).apply(event)
                self.woken_steps.discard(event.key)
            case events.StepsReopened():
                self._attempt_of(event.node).apply(event)
                if self.earlier and (steps := self.earlier.get("steps")):
                    self.earlier = {**self.earlier, "steps": reopened(steps, event.keys)}
            case _ if isinstance(event, AttemptEvent):
                self.size += self._attempt_of(event.node).apply(event)
            case events.NodeRetrying():
                self.earlier = self.tries_so_far()
                self.attempt = Attempt(self._attempt_of(event.node).number + 1, event.until)
            case events.ResumeTaken():
                self._take_resume_call(self._attempt_of(event.node), event.call)
            case events.MemoryChanged() | events.MemorySearched():
                self._attempt_of(event.node)
            case events.StaticDataRead():
                self.static_data[event.scope] = event.value
                self.size += event.size
            case events.StaticDataSaved() if event.scope in self.static_data:
                self.static_data[event.scope] = patched(self.static_data[event.scope], event.patch)
                self.size += event.size
            case _:
                raise CorruptHistory(f"{event.TYPE} in the middle of execution {self.id}")

    def _take_resume_call(self, attempt: Attempt, call: str | None) -> None:
        if call is None:
            attempt.resumed_with = []
        elif called := self.resume_calls.pop(call, None):
            attempt.resumed_with, self.caller, self.chunks = [called.item], called.caller, 0
        else:
            raise CorruptHistory(f"execution {self.id} was resumed by a call that it never got")

    def _attempt_of(self, node: str) -> Attempt:
        self._check_turn(node)
        self._has_attempted = True
        return self.attempt

    def _is_first_run(self, node: str) -> bool:
        """A trigger that is next on the agenda is in its second."""
        is_next = (pending := self.agenda.next) is not None and pending.node == node
        return node == self.created.node and len(self.runs) == 1 and not is_next

    def _check_turn(self, node: str) -> None:
        if not (pending := self.agenda.pending) or pending[0].node != node:
            raise CorruptHistory(f'execution {self.id} has an event of node "{node}", whose turn it was not')

    def _take_pending(self, node: str) -> PendingRun:
        self._check_turn(node)
        if self._has_attempted:  # most nodes leave it blank
            self.attempt, self._has_attempted = Attempt(), False
        self.earlier = self.retry_options = None
        return self.agenda.take()

    def _finish_run(self, run: NodeRun, moves: Iterable[Move] | None) -> None:
        number = self._add_run(run)
        if moves is None:
            moves = implied_moves(self.agenda, run.node, run.outputs, self.runs_by_node)
        for move in moves:
            self.agenda.apply(move, run.node, number)

    def _add_run(self, run: NodeRun) -> int:
        """Returns its number among the runs of its node."""
        earlier = self.runs_by_node.setdefault(run.node, [])
        earlier.append(run)
        self.runs.append(run)
        self.size += run.size
        return len(earlier) - 1


def fold(execution_id: str, workflow: Workflow, history: Iterable[events.Event]) -> Execution:
    remaining = iter(history)
    created = next(remaining, None)
    if not isinstance(created, events.ExecutionCreated):
        raise CorruptHistory(f"execution {execution_id} does not begin with {events.ExecutionCreated.TYPE}")
    execution = Execution.begin(execution_id, workflow, created)
    for event in remaining:
        execution.apply(event)
    return execution
