"""An execution's state in the shape of n8n's `resultData`."""

from engine.agenda import BLANK, Source
from engine.errors import error_object
from engine.state import Execution, NodeRun
from engine.values import Json


def result_data(execution: Execution) -> Json:
    run_data: dict[str, list[Json]] = {}
    for position, run in enumerate(execution.runs):
        if not run.is_silent:
            run_data.setdefault(run.node, []).append(_shown_run(run, position))
    shown = {"runData": run_data, "lastNodeExecuted": execution.last_run.node}
    return {**shown, "error": error_object(execution.error)} if execution.error else shown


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
