"""The run loop: takes an execution from wherever its log stops to its end, or to its next long wait."""

import asyncio

from engine.context.effects import Effects, last_answer
from engine.context.recorder import Recorder
from engine.context.runtime import Journal, Runtime
from engine.expressions import Memo
from engine.history import events
from engine.history.state import Execution
from engine.history.trial import Substitutes
from engine.model.errors import HandedOver, OutOfTime, Suspended
from engine.model.responses import respond, respond_failed
from engine.run.node_run import run_node
from engine.threads import compute_on

# A long stretch of pure nodes commits now and then, which also lets other executions and signals in.
_MAX_BUFFERED_EVENTS = 64
_MAX_BUFFERED_BYTES = 4 * 2**20
_NODES_PER_TURN = 16  # so a short execution never waits for a turn

_NEVER_WAITED = respond({"code": 409, "message": "The execution ended without waiting for this call."}, 409)


class Runner:
    def __init__(self, execution: Execution, journal: Journal, runtime: Runtime) -> None:
        self._execution = execution
        self._runtime = runtime
        self._recorder = Recorder(execution, journal, runtime.observers, self._on_signal)
        self._effects = Effects(execution, self._recorder, journal, runtime)
        self._memo = Memo()
        self._substitutes = Substitutes(execution, trial) if (trial := execution.created.trial) else None
        self._interruption: asyncio.Timeout | None = None
        self._idle_until: float | None = None

    async def run(self) -> float | None:
        """Returns when the execution has ended, is waiting or has been handed over, with every event committed.

        If it was handed over to make room in memory, returns the moment until which it has nothing to do.
        """
        execution = self._execution
        self._runtime.threads.use_for(execution.workflow.id)
        self._runtime.observers.before_workflow(execution)
        try:
            if (seconds := execution.workflow.settings.execution_timeout) > 0 and execution.deadline is None:
                self._recorder.record(events.DeadlineSet(self._runtime.clock.now() + seconds))
            while not await self._recorder.close(await self._advance()):
                pass
            return self._idle_until
        finally:
            self._recorder.on_signal = None  # or the two, and all the execution's data, wait for the cycle collector
            self._runtime.observers.after_workflow(execution)

    def look_for_signals(self) -> None:
        self._recorder.look_for_signals()

    def hand_over(self) -> None:
        self._effects.hand_over()

    def _on_signal(self) -> None:
        if not self._execution.cancel_requested:
            self._effects.wake()
        elif self._interruption and not self._interruption.expired():
            self._interruption.reschedule(0)

    async def _advance(self) -> list[events.Event]:
        """Runs nodes for as long as it can, and returns the events that say why it stopped."""
        execution, self._idle_until = self._execution, None
        seconds_left = execution.deadline and execution.deadline - self._runtime.clock.now()
        try:
            async with asyncio.timeout(seconds_left) as self._interruption:
                await self._run_nodes()
        except HandedOver as handed_over:
            self._idle_until = None if execution.cancel_requested else handed_over.idle_until
            return []
        except Suspended as suspended:
            if not execution.cancel_requested:
                return self._suspension(suspended)
        except (TimeoutError, OutOfTime):
            if not execution.cancel_requested and execution.agenda.next:
                self._recorder.record(events.TimedOut())
        finally:
            self._interruption = None
        return await self._ending()

    async def _run_nodes(self) -> None:
        execution, committed_size = self._execution, self._execution.size
        most_buffered = 1 if execution.created.trial else _MAX_BUFFERED_EVENTS  # someone is watching a trial
        if execution.variables is None and (used := execution.workflow.variables_used):
            self._recorder.record(events.VariablesRead(used.among(await self._runtime.evaluator.stored_variables())))
        while (pending := execution.agenda.next) and not execution.canceled:
            self._effects.check_may_go_on()
            await run_node(pending, self._effects, self._runtime, self._memo, self._substitutes)
            if self._recorder.buffered >= most_buffered or execution.size - committed_size > _MAX_BUFFERED_BYTES:
                committed_size = execution.size
                await self._recorder.commit()
            if len(execution.runs) % _NODES_PER_TURN == 0:
                await self._runtime.threads.take_turn(execution.workflow.id)

    def _suspension(self, suspended: Suspended) -> list[events.Event]:
        """A caller gets the input of a Wait, as in n8n. While a node backs off there is nothing true to tell it."""
        execution, pending = self._execution, self._execution.agenda.next
        until = min((each for each in (suspended.until, execution.deadline) if each is not None), default=None)
        answers = (
            last_answer(execution, execution.items_at(pending.sources[0]))
            if pending and suspended.reason == "wait"
            else []
        )
        return [*answers, events.ExecutionWaiting(until, suspended.reason, suspended.queue)]

    async def _ending(self) -> list[events.Event]:
        """No caller is left waiting for an execution that is over."""
        execution, last = self._execution, self._execution.last_run
        items = last.outputs[0] if last.outputs else []
        is_quick = last.is_small or not execution.caller
        answers = last_answer(execution, items) if is_quick else await compute_on(items, last_answer, execution, items)
        status: events.Ending = "canceled" if execution.canceled else "error" if execution.error else "success"
        if status != "success" and execution.caller:
            answers = [events.ResponseSent(respond_failed(), execution.caller.get("call"))]
        if execution.resume_calls:
            answers += (
                events.ResponseSent(_NEVER_WAITED, each.call) for each in execution.resume_calls.values() if each.caller
            )
        return [*answers, events.ExecutionFinished(status)]
