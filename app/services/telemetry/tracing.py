"""Gives each new execution a trace, and reports its spans from whichever instance runs it.

Nodes are reported from the execution's state once it has ended or come to rest, and not as they run. So the instance
that gets that far reports what a dead one did before it, and nothing is reported that was not committed.
"""

import secrets
from contextvars import ContextVar
from dataclasses import dataclass

from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import Decision, Sampler
from opentelemetry.trace import NonRecordingSpan, SpanContext, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from app.services.executions.cause import Cause
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_stream
from app.services.telemetry import gen_ai, spans
from engine.context.observers import Observers
from engine.context.runtime import Clock
from engine.history import events
from engine.history.attempt import Attempt
from engine.history.model_calls import Usage
from engine.history.state import Execution
from engine.http.client import trace_headers
from engine.model.values import Json
from engine.model.workflow import Node
from engine.nodes.remote.function import FunctionBody

MAX_NODE_SPANS = 1000  # at one time; more would push other executions' spans out of the exporter's queue

_W3C = TraceContextTextMapPropagator()


@dataclass(slots=True)
class _LocalTrace:
    """An execution's trace while it runs here. Its asyncio tasks may outlive it, so this holds no run data."""

    stream: str
    trace: events.Trace
    tracestate: str | None
    first_unreported: int  # this and the next two are places in `Execution.runs`
    resumed: int | None
    running: int = 0


_local = ContextVar[_LocalTrace | None]("local", default=None)
_call_began = ContextVar[float]("call_began")
_tool = ContextVar[str | None]("tool", default=None)  # the key of the one that this asyncio task is using


class Tracing:
    def __init__(self, sampler: Sampler, sink: spans.Spans, clock: Clock) -> None:
        self._sampler = sampler
        self._sink = sink
        self._clock = clock

    def listen(self, executor: Executor, observers: Observers) -> None:
        executor.before_start.append(self._give_trace)
        observers.before_workflow.add(self._enter)
        observers.before_node.add(self._begin_node)
        observers.before_call.add(self._begin_call)
        observers.after_call.add(self._end_call)
        observers.before_tool.add(self._begin_tool)
        observers.after_tool.add(self._end_tool)
        observers.after_workflow.add(self._leave)

    def _give_trace(self, cause: Cause) -> None:
        context = _context_above(cause)
        above = get_current_span(context).get_span_context()
        trace_id = above.trace_id or secrets.randbits(128)
        sampled = self._sampler.should_sample(context, trace_id, "execute").decision == Decision.RECORD_AND_SAMPLE
        cause.trace = {"id": f"{trace_id:032x}", "span": secrets.token_hex(8), "sampled": sampled}
        if above.is_valid:
            cause.trace["parent"] = f"{above.span_id:016x}"
            cause.tracestate = above.trace_state.to_header() or None

    def _enter(self, execution: Execution) -> None:
        created, stream = execution.created, execution_stream(execution.id)
        resumed = None if execution.attempt == Attempt() else len(execution.runs)
        trace = created.trace
        _tool.set(None)
        _local.set(
            _LocalTrace(stream, trace, created.tracestate, execution.runs_before_resuming, resumed) if trace else None
        )

    def _begin_node(self, execution: Execution, node: Node) -> None:
        if local := _local.get():
            local.running = len(execution.runs)
            is_function = node.type == FunctionBody.TYPE  # its worker makes the spans of its steps
            trace_headers.set(
                _headers_for(local, spans.node_span_id(local.trace, local.running)) if is_function else None
            )

    def _begin_call(self, execution: Execution, call: events.Call) -> None:
        if local := _local.get():
            trace_headers.set(_headers_for(local, spans.call_span_id(local.trace, execution, call)))
            _call_began.set(self._clock.now())

    def _end_call(self, execution: Execution, call: events.Call, result: Json, usage: Usage | None) -> None:
        trace_headers.set(None)
        if (local := _local.get()) and local.trace["sampled"]:
            span = spans.call_span(local.trace, execution, call, result, _call_began.get(), self._clock.now())
            if usage:
                span = gen_ai.model_span(span, usage)
            self._sink.send(local.trace, execution, span)

    def _begin_tool(self, execution: Execution, key: str) -> None:
        _tool.set(key)

    def _end_tool(self, execution: Execution, step: events.StepFinished) -> None:
        _tool.set(step.within)
        if (local := _local.get()) and local.trace["sampled"]:
            self._sink.send(local.trace, execution, gen_ai.tool_span(local.trace, execution, step, self._clock.now()))

    def _leave(self, execution: Execution) -> None:
        local = _local.get()
        if local is None or not local.trace["sampled"]:
            return
        trace, now = local.trace, self._clock.now()
        positions = range(
            local.first_unreported, len(execution.runs) if execution.ending else execution.runs_before_resuming
        )
        finished = [
            spans.node_span(trace, execution, position, resumed=position == local.resumed)
            for position in positions[-MAX_NODE_SPANS:]
        ]
        if execution.ending:
            if (pending := execution.agenda.next) and execution.attempt != Attempt():
                finished.append(spans.interrupted_node_span(trace, execution, pending.node, now))
            finished.append(spans.execution_span(trace, execution, now))
        for span in finished:
            self._sink.send(trace, execution, gen_ai.with_agent(span))


def _context_above(cause: Cause) -> Context:
    """The parent span: the calling node or tool for a sub-workflow, and the failed execution for an error workflow."""
    if (local := _local.get()) and local.stream == cause.parent:
        caller = spans.owner_span_id(local.trace, local.running, _tool.get())
        span_id = local.trace["span"] if cause.mode == "error" else caller
        return _inside(spans.context_of(local.trace, span_id, local.tracestate))
    return _W3C.extract(cause.headers or {}, Context())


def _headers_for(local: _LocalTrace, span_id: str) -> dict[str, str]:
    headers: dict[str, str] = {}
    _W3C.inject(headers, _inside(spans.context_of(local.trace, span_id, local.tracestate)))
    return headers


def _inside(span: SpanContext) -> Context:
    return set_span_in_context(NonRecordingSpan(span), Context())
