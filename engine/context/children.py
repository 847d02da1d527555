"""Sub-workflows: each is an execution of its own, which tells its parent how it ended."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from engine.context.effects import LONG_WAIT_SECONDS, Effects
from engine.context.runtime import Callee, ChildStart
from engine.history import events
from engine.history.calls import ChangedWrite
from engine.history.derived import child_secret
from engine.history.limits import LimitExceeded, Limits, size_of
from engine.history.lineage import ItemAddress, Lineage
from engine.history.seeding import has_next_node, seed_for_retry
from engine.history.state import Execution
from engine.model.errors import Failure, FatalError, NodeError, RequestChanged, Suspended
from engine.model.values import Item, Outputs, Pairing
from engine.model.workflow import Node, Workflow

# From the workflow that is called to its trigger's name and items. Raises NodeError if it cannot be called.
Entrance: TypeAlias = Callable[[Workflow], tuple[str, list[Item]]]

NO_ANCESTRY: events.Ancestry = {"depth": 0, "awaited_by": [], "handlers": []}
_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 3600


class ChildCall(NamedTuple):
    key: str
    workflow_id: str
    enter: Entrance
    awaited: bool
    fingerprint: str  # of what is asked for, apart from the input items, which no try changes


async def call_workflow(effects: Effects, node: str, call: ChildCall) -> Outputs | None:
    child = await start(effects, node, call)
    if not call.awaited:
        return None
    return await _awaited_outputs(effects, child["child"]) if child["outputs"] is None else child["outputs"]


async def start(effects: Effects, node: str, call: ChildCall) -> events.StartedChild:
    """A child that an earlier try started is not started again, and one that failed goes on where it stopped."""
    execution = effects.execution
    if started := execution.attempt.children.get(call.key):
        if started.fingerprint not in (None, call.fingerprint):
            raise RequestChanged
    else:
        earlier = execution.earlier["children"].get(call.key) if execution.earlier else None
        is_done = earlier and (earlier["outputs"] is not None or not (earlier["awaited"] or call.awaited))
        if earlier and is_done and _stands(execution, call, earlier):
            return earlier
        while call.key not in execution.attempt.children:
            await _start(effects, node, call, earlier)
    child = execution.attempt.children[call.key].child
    return {"child": child, "awaited": call.awaited, "fingerprint": call.fingerprint, "outputs": None}


def _stands(execution: Execution, call: ChildCall, earlier: events.StartedChild) -> bool:
    """Whether what an earlier child did counts for this call. Raises ChangedWrite if only an operator can say."""
    if earlier["fingerprint"] in (None, call.fingerprint):
        return True
    if not (choice := (execution.retry_options or {}).get("changed_writes")):
        raise ChangedWrite
    return choice == "keep"


async def _start(effects: Effects, node: str, call: ChildCall, earlier: events.StartedChild | None) -> None:
    """May lose a race, and then does nothing."""
    execution = effects.execution
    above = execution.created.ancestry or NO_ANCESTRY
    awaited_by = [*above["awaited_by"], execution.id] if call.awaited else []
    ancestry: events.Ancestry = {**above, "depth": above["depth"] + 1, "awaited_by": awaited_by}
    effects.check_may_go_on()
    effects.limits.check_progress(execution)
    effects.limits.check_depth(ancestry["depth"])
    callee = await effects.journal.callee(call.workflow_id, earlier["child"] if earlier else None)
    if callee is None:
        raise NodeError(f'the sub-workflow "{call.workflow_id}" does not exist or is not published')
    if callee.progress and callee.progress.busy_since is not None:
        # It will not report here, so it is asked: the less often, the longer it has been quiet.
        quiet = (now := effects.clock.now()) - callee.progress.busy_since
        return await effects.pause(now + min(max(quiet, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS), "child")
    trigger, items = call.enter(callee.workflow)
    effects.limits.measure([items])
    if earlier and (stopped := _to_go_on_from(execution, call, earlier, callee)):
        created = stopped.created
        seed = seed_for_retry(stopped, callee.workflow, execution.retry_options)
        beginning = ChildStart(created.node, created.outputs, created.secret, ancestry, seed)
    else:
        name = f"{call.key} after {earlier['child']}" if earlier else call.key
        beginning = ChildStart(trigger, [items], child_secret(execution, node, name), ancestry)
    started = events.ChildStarted(node, call.key, callee.execution_id, call.awaited, call.fingerprint)
    await effects.recorder.propose(started, functools.partial(callee.start, beginning))
    return None


def _to_go_on_from(
    execution: Execution, call: ChildCall, earlier: events.StartedChild, callee: Callee
) -> Execution | None:
    """None if the child is to start over."""
    assert callee.progress
    stopped, has_effects, _ = callee.progress
    is_same = earlier["fingerprint"] in (None, call.fingerprint)
    # A child that only looks at something, and fails until that is ready, has to look again on each try.
    if not has_effects and (execution.attempt.number > 1 or not is_same):
        return None
    if not _stands(execution, call, earlier):
        return None
    if stopped and stopped.workflow.id == callee.workflow.id and has_next_node(stopped, callee.workflow):
        return stopped
    if has_effects and (execution.retry_options or {}).get("changed_writes") != "send":
        cause = "the published workflow lacks the node at which it stopped" if stopped else "its data is gone"
        raise NodeError(
            f"the sub-workflow's execution {earlier['child']} cannot go on, because {cause}; retry with changedWrites "
            'set to "send" to start it over'
        )
    return None


async def _awaited_outputs(effects: Effects, child: str) -> Outputs:
    """The parent leaves memory with a child that does, or once it has waited long."""
    reports = effects.execution.child_reports
    await effects.sleep(effects.clock.now() + LONG_WAIT_SECONDS, lambda: child in reports)
    if (outputs := outputs_of(effects.execution, child)) is None:
        raise Suspended(None, "wait" if child in reports else "child")
    return outputs


def outputs_of(execution: Execution, child: str) -> Outputs | None:
    """None until the child has ended. Raises its error."""
    if not isinstance(latest := execution.child_reports.get(child), events.ChildFinished):
        return None
    if latest.error:
        details = {**latest.error.get("details", {}), "executionId": child}
        # Parents that tried again or went on would multiply a runaway recursion at every level.
        kind = FatalError if details.get("limit") == "max_depth" else NodeError
        raise kind(latest.error["message"], **details)
    return latest.outputs


def result_for_parent(execution: Execution, status: events.Ending, limits: Limits) -> events.ChildFinished:
    if status != "success":
        error: Failure = execution.error or {"message": f"the sub-workflow's execution {execution.id} was stopped"}
        return events.ChildFinished(execution.id, status, [], error=error)
    last, lineage = execution.last_run, Lineage()
    every_run = _returns_every_run(execution.workflow.nodes[execution.created.node])
    if every_run:  # runs that share their values may add up to far more than the child was allowed to hold
        try:
            limits.check_output(sum(run.size for run in execution.runs_by_node[last.node]))
        except LimitExceeded as error:
            return events.ChildFinished(execution.id, status, [], error=error.failure)
    outputs: Outputs = []
    for number, run in enumerate(execution.runs_by_node[last.node]):
        if every_run or run is last:
            outputs += ([] for _ in range(len(run.outputs) - len(outputs)))
            for output, items in enumerate(run.outputs):
                outputs[output] += (
                    {
                        **item,
                        "pairedItem": _given_items(execution, lineage, ItemAddress(last.node, number, output, index)),
                    }
                    for index, item in enumerate(items)
                )
    return events.ChildFinished(execution.id, status, outputs, size_of(outputs))


def _returns_every_run(trigger: Node) -> bool:
    """Of the last node, which runs several times in a loop or where branches meet."""
    return trigger.type_version >= 1.2 or trigger.parameters.get("returnOutput") == "allRuns"


def _given_items(execution: Execution, lineage: Lineage, place: ItemAddress) -> list[Pairing]:
    """Which of the items that the child was given an item leads back to. If that is lost, it could be any."""
    indexes = sorted(origin.item for origin in lineage.origins(execution, place, execution.created.node))
    return [{"item": index} for index in indexes or sorted({0, len(execution.created.outputs[0]) - 1})]
