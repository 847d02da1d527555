"""Counts what executions do in this process."""

from itertools import product
from typing import get_args

from prometheus_client import Counter, Histogram

from engine.context.runtime import Runtime
from engine.history import events
from engine.history.state import Execution

_executions = Counter("onceward_executions", "Executions that ended", ["status", "mode"])
_timeouts = Counter("onceward_executions_timed_out", "Executions that their timeout ended, which count as canceled")
_duration = Histogram(
    "onceward_execution_duration_seconds",
    "From an execution's creation to its end, with every queue and wait",
    ["mode"],
    buckets=[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600, 86400],
)
_calls = Counter("onceward_calls", "Outside calls sent, repeats included")
_repeats = Counter("onceward_calls_repeated", "Outside calls sent again because a crash left their outcome unknown")

# Looking labels up once saves most of the cost. It also starts each series at zero, so its first increase shows.
_SERIES = {
    (status, mode): (_executions.labels(status, mode), _duration.labels(mode))
    for status, mode in product(get_args(events.Ending), get_args(events.Mode))
}


def count_executions(runtime: Runtime) -> None:
    def count_ending(execution: Execution) -> None:
        if execution.ending:
            count, duration = _SERIES[execution.ending, execution.created.mode]
            count.inc()
            if execution.timed_out:
                _timeouts.inc()
            duration.observe(max(0, runtime.clock.now() - execution.created.at))

    runtime.observers.after_workflow.add(count_ending)
    runtime.observers.before_call.add(_count_call)


def _count_call(_: Execution, call: events.Call) -> None:
    _calls.inc()
    if isinstance(call, events.CallRepeated):
        _repeats.inc()
