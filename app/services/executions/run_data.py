"""An execution's state in the shape of n8n's `resultData`."""

from engine.history.agenda import BLANK, PendingRun, Source
from engine.history.state import Execution, NodeRun
from engine.model.errors import error_object
from engine.model.values import Json, passed_on


def result_data(execution: Execution) -> Json:
    run_data: dict[str, list[Json]] = {}
    for position, run in enumerate(execution.runs):
        if not run.is_silent:
            run_data.setdefault(run.node, []).append(_shown_run(run, position))
    last = execution.last_run.node
    if (pending := execution.agenda.next) and (unfinished := _unfinished_run(execution, pending)):
        run_data.setdefault(last := pending.node, []).append(unfinished)
    shown = {"runData": run_data, "lastNodeExecuted": last}
    return {**shown, "error": error_object(execution.error)} if execution.error else shown


def _unfinished_run(execution: Execution, pending: PendingRun) -> Json:
    """Of the node at which it waits or was stopped. As in n8n, one that waits shows its input, also after a stop."""
    attempt, before = execution.attempt, execution.runs[-1]
    waits = attempt.waits or attempt.awaited or execution.awaited_children or attempt.receiving
    if not (waits or attempt.not_before or execution.canceled):
        return None
    outputs = [passed_on(execution.items_at(pending.sources[0]))] if waits else []
    run = NodeRun(pending.node, pending.sources, before.started_at + before.seconds, 0, outputs)
    status = "canceled" if execution.canceled and not waits else "waiting"
    return _shown_run(run, len(execution.runs)) | {"executionStatus": status}


def _shown_run(run: NodeRun, position: int) -> Json:
    error = run.error or run.tolerated
    return {
        "startTime": round(run.started_at * 1000),
        "executionTime": round(run.seconds * 1000),
        "executionIndex": position,
        "executionStatus": "error" if error else "success",
        "source": [_shown_source(source) if source and source.output != BLANK else None for source in run.sources],
        **({"error": error_object(error)} if error else {}),
        **({} if run.error else {"data": {"main": run.outputs}}),
    }


def _shown_source(source: Source) -> Json:
    return {"previousNode": source.node, "previousNodeOutput": source.output, "previousNodeRun": source.run}
