"""Waiting for a call to the resume URL."""

from engine.context.effects import Effects, last_answer
from engine.history import events
from engine.history.state import Execution
from engine.model.errors import Suspended
from engine.model.values import Item


async def await_resume(effects: Effects, awaited: events.ResumeAwaited, items: list[Item]) -> Item | None:
    """The item that the call became, or None once the limit has passed. `items` are the input of the node."""
    execution, recorder, attempt = effects.execution, effects.recorder, effects.execution.attempt
    if attempt.awaited is None:
        recorder.record(awaited)
    awaited = attempt.awaited or awaited
    while attempt.resumed_with is None:
        if called := call_waiting_for(execution, awaited.method, awaited.suffix):
            # An earlier caller is told the same as if the call had come after the execution left memory.
            for event in (*last_answer(execution, items), events.ResumeTaken(awaited.node, called.call)):
                recorder.record(event)
            recorder.commit_soon()
        elif awaited.until is None or effects.clock.now() < awaited.until:
            raise Suspended(awaited.until, "wait")
        else:
            # Only proposed, since a call that has been accepted meanwhile must win.
            await recorder.propose(events.ResumeTaken(awaited.node, None))
    return next(iter(attempt.resumed_with), None)


def call_waiting_for(execution: Execution, method: str, suffix: str) -> events.ResumeCalled | None:
    return next(
        (each for each in execution.resume_calls.values() if (each.method, each.suffix) == (method, suffix)), None
    )
