"""One run of one node, under its settings for retries and errors."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import structlog
from msgspec import Struct

from engine.context.effects import Effects
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.runtime import Runtime
from engine.expressions import Memo
from engine.history import events
from engine.history.agenda import PendingRun
from engine.history.retrying import retry_after_time
from engine.history.trial import Substitutes
from engine.model.errors import Failure, Halt, NodeError
from engine.model.parameters import DependsOnItem, Parameters
from engine.model.values import LARGE_BYTES, SMALL_BYTES, Item, Json, Outputs, fields_of, is_large, passed_on
from engine.model.workflow import Node
from engine.nodes.registry import node_type_of
from engine.run.order import moves_after
from engine.threads import compute

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")

_logger = structlog.get_logger()


class _Outcome(Struct, frozen=True):
    outputs: Outputs
    note: dict[str, Json] | None = None
    tolerated: Failure | None = None
    given: events.Given | None = None
    beside: Sequence[events.Event] = ()


async def run_node(
    pending: PendingRun, effects: Effects, runtime: Runtime, memo: Memo, substitutes: Substitutes | None
) -> None:
    execution, clock, limits = effects.execution, runtime.clock, runtime.limits
    node = execution.workflow.nodes[pending.node]
    runtime.observers.before_node(execution, node)
    started_at = clock.now()
    event: events.Event
    try:
        limits.check_progress(execution)
        if node.disabled:
            outcome = _Outcome([passed_on(execution.items_at(pending.sources[0]))])
        elif substitutes and (found := substitutes.find(pending)):
            outcome = _Outcome(found.outputs, given=found.given)
        else:
            outcome = await _try_node(pending, effects, runtime, memo)
        outputs, tolerated, is_small = outcome.outputs, outcome.tolerated, True
        # After a large output another is likely, and a try would only encode its first item twice.
        if execution.runs[-1].size > SMALL_BYTES or (size := limits.measure_if_small(outputs)) is None:
            is_small = not is_large(outputs)
            size = limits.measure(outputs) if is_small else await _uncommitted(effects, limits.measure, outputs)
        seconds = _to_microseconds(clock.now() - started_at)
        moves = moves_after(execution.agenda, node.name, outputs, execution.runs_by_node)
        finished = events.NodeFinished(
            node.name, started_at, seconds, outputs, size, outcome.note, tolerated, outcome.given, moves
        )
        if node.error_policy != "stopWorkflow" and not node.disabled and (tolerated or _has_errors(node, outputs)):
            finished.went_on = True
        values = effects.journal.values
        is_quick = is_small and values.bytes_to_search(size) < LARGE_BYTES
        event = finished = values.share(finished) if is_quick else await _uncommitted(effects, values.share, finished)
        limits.check_total(execution.size + size - (finished.shared or 0))
        for each in outcome.beside:
            effects.recorder.record(each)
    except NodeError as error:
        event = events.NodeFailed(node.name, started_at, _to_microseconds(clock.now() - started_at), error.failure)
    effects.settle_live()
    effects.recorder.record(event)
    runtime.observers.after_node(execution, execution.runs[-1])


def _to_microseconds(seconds: float) -> float:
    return round(seconds * 1e6) / 1e6  # round(seconds, 6) goes through text


async def _uncommitted(effects: Effects, work: Callable[[_Given], _Made], given: _Given) -> _Made:
    """Computes while no commit begins, since a node's last events must not be committed without its outcome."""
    with effects.recorder.held():
        return await compute(work, given)


async def _try_node(pending: PendingRun, effects: Effects, runtime: Runtime, memo: Memo) -> _Outcome:
    execution = effects.execution
    while True:
        if execution.attempt.not_before:
            await effects.pause(execution.attempt.not_before, "retry")
        effects.live.clear()
        context = NodeContext(execution, pending, effects, runtime, memo, node_type_of)
        node = context.node
        try:
            outputs = await _execute(context)
        except NodeError as error:
            context.end_try()
            now = runtime.clock.now()
            if (retry_at := retry_after_time(execution, now)) > now:
                error.failure["retry_at"] = retry_at
            if context.will_retry(error):
                until = max(now + node.seconds_after_try(execution.attempt.number), retry_at)
                effects.recorder.record(events.NodeRetrying(node.name, until, error.failure))
            elif context.fails_node(error):
                raise
            else:
                return _Outcome([passed_on(context.items)], tolerated=error.failure)
        else:
            context.end_try()
            return _Outcome(outputs, context.note, beside=context.with_outputs)


async def _execute(context: NodeContext) -> Outputs:
    node = context.node
    node_type: NodeType[Parameters] = context.type_of(node)
    try:
        outputs = await node_type.execute(context)
    except (Halt, NodeError):
        raise
    except Exception as error:
        if not all(isinstance(item["json"], dict) for source in context.sources for item in context.items_at(source)):
            raise NodeError("an input item is no object; put it in a field with Edit Fields first") from error
        # Running it again would only fail again, so a defect in a node fails that node and not the instance.
        _logger.exception("a node raised an unexpected error", node_type=node.type)
        raise NodeError(f"unexpected {type(error).__name__}: {error}") from error
    if node.error_policy == "continueErrorOutput":
        try:
            regular = node_type.output_count(node)
        except DependsOnItem:
            regular = len(outputs)
        kept = [_without_errors(context, items) for items in (outputs + [[]] * regular)[:regular]]
        outputs = [*kept, context.error_output]
    if node.always_output_data and not (outputs and outputs[0]):
        blank: Item = {"json": {}, "pairedItem": [{"item": index} for index in range(len(context.items))]}
        outputs = [[blank], *outputs[1:]]
    return outputs


def _has_errors(node: Node, outputs: Outputs) -> bool:
    if node.error_policy == "continueErrorOutput":
        return len(outputs) > 1 and bool(outputs[-1])
    return any(_is_error(item) for items in outputs for item in items)


def _is_error(item: Item) -> bool:
    return bool(fields_of(item).get("error")) and item["json"].keys() <= {"error", "message", "details"}


def _without_errors(context: NodeContext, items: list[Item]) -> list[Item]:
    """As in n8n, an item that holds nothing but an error counts as failed, and gets the fields of its input."""
    kept = []
    for item in items:
        if not _is_error(item):
            kept.append(item)
            continue
        pairing = item.get("pairedItem")
        index = pairing["item"] if isinstance(pairing, dict) else len(context.items)
        fields = fields_of(context.items[index]) if index < len(context.items) else {}
        context.error_output.append({**item, "json": fields | item["json"]})
    return kept
