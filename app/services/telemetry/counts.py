"""Counts what executions do in this process."""

from itertools import product
from typing import get_args

from prometheus_client import Counter, Histogram

from engine.context.runtime import Runtime
from engine.history import events
from engine.history.model_calls import TOKEN_COUNTS, Usage
from engine.history.state import Execution
from engine.model.values import Json

MOST_MODELS = 50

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
_model_calls = Counter("onceward_model_calls", "Calls to models that ended", ["operation", "model", "status"])
_tokens = {
    name: Counter(
        f"onceward_model_{name}", f"The {name.replace('_', ' ')} that models reported", ["operation", "model"]
    )
    for name in TOKEN_COUNTS
}
_tool_calls = Counter("onceward_tool_calls", "Uses of tools that ended", ["status"])
_named_models: set[str] = set()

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
    runtime.observers.after_call.add(_count_model_call)
    runtime.observers.after_tool.add(_count_tool_call)


def _count_call(_: Execution, call: events.Call) -> None:
    _calls.inc()
    if isinstance(call, events.CallRepeated):
        _repeats.inc()


def _count_model_call(_: Execution, _call: events.Call, result: Json, usage: Usage | None) -> None:
    if usage and result:
        labels = usage["operation"], model_label(usage, _named_models)
        _model_calls.labels(*labels, "error" if "failure" in usage else "success").inc()
        for name, count in usage.items():
            if isinstance(count, int):
                _tokens[name].labels(*labels).inc(count)


def model_label(usage: Usage, named: set[str]) -> str:
    """A caller may choose the name, so it becomes a label only once it has been answered, and only so many do."""
    if "model" in usage and "failure" not in usage and len(named) < MOST_MODELS:
        named.add(usage["model"])
    return usage["model"] if usage.get("model") in named else "other"


def _count_tool_call(_: Execution, step: events.StepFinished) -> None:
    _tool_calls.labels("error" if step.failed else "success").inc()
