"""Makes an outside call through the log: the request is committed before it is sent, and its result after."""

from contextlib import AbstractAsyncContextManager

from engine.context.effects import Effects
from engine.history import events
from engine.history.calls import Call, Reuse, Sending, digest_of, plan
from engine.history.derived import idempotency_key
from engine.history.limits import size_of
from engine.history.model_calls import Usage
from engine.http.connections import SMALL_ANSWER_BYTES
from engine.model.errors import OutcomeUnknown, RequestChanged
from engine.model.parameters import Flag, Parameters
from engine.model.values import Json
from engine.model.workflow import Node


class CallOptions(Parameters):
    """The options that Onceward adds to a node that makes HTTP calls."""

    idempotency_key = Flag("Sends an `Idempotency-Key` header, which stays the same when a call is repeated.", True)
    fail_on_unknown_outcome = Flag(
        "Fails the execution instead of repeating a call that a crash, a timeout or a broken connection cut short."
    )


async def make(effects: Effects, node: Node, call: Call, connection: AbstractAsyncContextManager[None]) -> Json:
    """Nothing is recorded until it has its `connection`, so a call that only waits is never taken to be in flight."""
    attempt = effects.execution.attempt
    sent = attempt.calls.get(call.key)
    if sent and not call.is_same_as(sent):
        raise RequestChanged
    if call.key not in attempt.results:
        async with connection:
            effects.check_may_go_on()
            effects.limits.check_progress(effects.execution)
            await (_finish(effects, node, call, sent) if sent else _start(effects, node, call))
    return attempt.results[call.key]


async def _start(effects: Effects, node: Node, call: Call) -> None:
    execution = effects.execution
    earlier = execution.earlier["calls"].get(call.slot, []) if execution.earlier else []
    if earlier and call.outcome_of(earlier[-1]) == "unknown" and not earlier[-1].get("released"):
        found = await _recovered(call, earlier[-1])
        if not isinstance(found, str):
            earlier = [*earlier[:-1], {**earlier[-1], "result": found}]

    def new_key() -> str:
        name = f"{call.slot}/{len(earlier)}/{digest_of(call.protocol.payload(call.request))}" if earlier else call.slot
        return idempotency_key(execution, node.name, name)

    changed_writes = (execution.retry_options or {}).get("changed_writes")
    worth_retrying = node.onceward.retry_statuses if execution.attempt.number > 1 else None
    slot = None if call.slot == call.key else call.slot
    model = call.protocol.usage(call.request, None).get("model", "") if call.protocol.usage else None
    match plan(call, earlier, new_key, changed_writes, worth_retrying):
        case Reuse(sent):
            request, result = call.request, sent["result"]
            size = size_of([request, result])
            reused = events.CallReused(
                node.name, call.key, request, result, size, slot, call.fingerprint, model, call.within
            )
            effects.recorder.record(effects.journal.values.share(reused))
        case Sending(request, key):
            started = events.CallStarted(node.name, call.key, request, key, slot, call.fingerprint, model, call.within)
            await _send(effects, call, started)


async def _finish(effects: Effects, node: Node, call: Call, sent: events.SentCall) -> None:
    """The call was in flight when its process stopped."""
    found = await _recovered(call, sent)
    if not isinstance(found, str):
        _record_result(effects, node.name, call, found)
    elif found == "unknown" and call.fail_if_unknown:
        raise OutcomeUnknown("the process stopped before its result was recorded")
    else:
        await _send(effects, call, events.CallRepeated(node.name, call.key, call.within))


async def _recovered(call: Call, sent: events.SentCall) -> Json:
    return await call.recover(sent["request"], sent.get("checkpoint")) if call.recover else "unknown"


async def _send(effects: Effects, call: Call, event: events.Call) -> None:
    execution = effects.execution
    effects.recorder.record(effects.journal.values.share(event))
    await effects.recorder.commit()
    effects.observers.before_call(execution, event)
    request, result, began = execution.attempt.calls[call.key]["request"], None, effects.clock.now()
    try:
        result = await call.send(request)
    finally:
        seconds = round(effects.clock.now() - began, 6)
        usage = call.protocol.usage(request, result) if call.protocol.usage else None
        effects.observers.after_call(execution, event, result, usage)
    if _record_result(effects, event.node, call, result, usage, seconds if usage else None) > SMALL_ANSWER_BYTES:
        await effects.recorder.commit()  # it keeps its room until then, or answers would pile up before the log


def _record_result(
    effects: Effects, node: str, call: Call, result: Json, usage: Usage | None = None, seconds: float | None = None
) -> int:
    """Gives its size."""
    size = size_of([effects.execution.attempt.calls[call.key]["request"], result])
    finished = events.CallFinished(node, call.key, result, size, usage, seconds)
    effects.recorder.record(effects.journal.values.share(finished))
    effects.recorder.commit_soon()
    return size
