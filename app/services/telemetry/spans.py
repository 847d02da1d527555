"""An execution's spans. They hold names, ids, counts and times, and never users' data or an error's message.

A span's id is derived from the trace in `execution.created`, so every instance gives the same one to the same work.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from http import HTTPMethod
from typing import NamedTuple, TypeAlias

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from engine.history import events
from engine.history.state import Execution
from engine.http.hops import BadRequest, parse_url
from engine.model.values import Json, dump_json

SCOPE = InstrumentationScope("onceward")

_Attributes: TypeAlias = dict[str, str | int | bool]
_SHOWN_METHODS = frozenset(HTTPMethod)


class Span(NamedTuple):
    name: str
    id: str
    parent: str | None
    start: float
    end: float
    attributes: _Attributes
    kind: SpanKind = SpanKind.INTERNAL


def node_span_id(trace: events.Trace, position: int) -> str:
    """`position` is the place of the node's run in `Execution.runs`."""
    return _derived_id(trace, position)


def owner_span_id(trace: events.Trace, position: int, tool_key: str | None) -> str:
    """That of the tool with this key, or else that of the node."""
    return _derived_id(trace, position, tool_key) if tool_key else node_span_id(trace, position)


def call_span_id(trace: events.Trace, execution: Execution, call: events.Call) -> str:
    """A repeated call gets the same id, so that its request is byte for byte the same as the first."""
    return _derived_id(trace, len(execution.runs), execution.attempt.number, call.key)


def execution_span(trace: events.Trace, execution: Execution, end: float) -> Span:
    created, workflow = execution.created, execution.workflow
    attributes: _Attributes = {
        "onceward.workflow.id": workflow.id,
        "onceward.workflow.version": workflow.version_id,
        "onceward.execution.mode": created.mode,
        "onceward.execution.status": str(execution.ending),
        "onceward.execution.trigger": created.node,
    }
    if created.retry_of:
        attributes["onceward.execution.retry_of"] = created.retry_of
    if execution.error:
        attributes["error.type"] = "timeout" if execution.timed_out else "node_failed"
    kind = SpanKind.SERVER if created.mode == "webhook" else SpanKind.INTERNAL
    return Span(f"execute {workflow.name}", trace["span"], trace.get("parent"), created.at, end, attributes, kind)


def node_span(trace: events.Trace, execution: Execution, position: int, *, resumed: bool) -> Span:
    """A resumed run records only when it resumed, so its span starts where the previous run ended."""
    run = execution.runs[position]
    start = _end_of(execution, position - 1) if resumed else run.started_at
    span = _node_span(trace, execution, run.node, position, start, _end_of(execution, position))
    span.attributes["onceward.node.items"] = sum(map(len, run.outputs))
    if resumed:
        span.attributes["onceward.node.resumed"] = True
    if run.error or run.tolerated:
        span.attributes["error.type"] = "node_failed"
    return span


def interrupted_node_span(trace: events.Trace, execution: Execution, node: str, end: float) -> Span:
    position = len(execution.runs)
    span = _node_span(trace, execution, node, position, _end_of(execution, position - 1), end)
    span.attributes["onceward.node.interrupted"] = True
    return span


def call_span(
    trace: events.Trace, execution: Execution, call: events.Call, result: Json, start: float, end: float
) -> Span:
    request, name = execution.attempt.calls[call.key]["request"], "call"
    attributes: _Attributes = {"onceward.node.name": call.node, "onceward.node.try": execution.attempt.number}
    if isinstance(call, events.CallRepeated):
        attributes["onceward.call.repeated"] = True
    if isinstance(request, dict) and {"method", "url"} <= request.keys():
        name = request["method"] if request["method"] in _SHOWN_METHODS else "HTTP"
        attributes |= _http_attributes(name, request["url"], result or {})
    if result is None:
        attributes["error.type"] = "interrupted"
    elif isinstance(result, dict) and "error" in result:
        attributes.setdefault("error.type", "_OTHER")
    parent = owner_span_id(trace, len(execution.runs), call.within)
    return Span(name, call_span_id(trace, execution, call), parent, start, end, attributes, SpanKind.CLIENT)


def context_of(trace: events.Trace, span_id: str, tracestate: str | None) -> SpanContext:
    flags = TraceFlags(TraceFlags.SAMPLED if trace["sampled"] else TraceFlags.DEFAULT)
    state = TraceState.from_header([tracestate]) if tracestate else None
    return SpanContext(int(trace["id"], 16), int(span_id, 16), is_remote=False, trace_flags=flags, trace_state=state)


class Spans:
    """Hands finished spans to the SDK, whose own tracer would draw their ids at random."""

    def __init__(self, resource: Resource, on_end: Callable[[ReadableSpan], None]) -> None:
        self._resource = resource
        self._on_end = on_end

    def send(self, trace: events.Trace, execution: Execution, span: Span) -> None:
        tracestate = execution.created.tracestate
        self._on_end(
            ReadableSpan(
                span.name,
                context_of(trace, span.id, tracestate),
                context_of(trace, span.parent, None) if span.parent else None,
                self._resource,
                {"onceward.execution.id": execution.id, **span.attributes},
                kind=span.kind,
                status=Status(StatusCode.ERROR if "error.type" in span.attributes else StatusCode.UNSET),
                start_time=int(span.start * 1e9),
                end_time=int(max(span.start, span.end) * 1e9),
                instrumentation_scope=SCOPE,
            )
        )


def _node_span(trace: events.Trace, execution: Execution, node: str, position: int, start: float, end: float) -> Span:
    attributes: _Attributes = {"onceward.node.type": execution.workflow.nodes[node].type}
    return Span(node, node_span_id(trace, position), trace["span"], start, end, attributes)


def _http_attributes(method: str, url: str, result: Json) -> _Attributes:
    """Records only the URL's host and port, since the rest often holds a token."""
    attributes: _Attributes = {"http.request.method": method if method in _SHOWN_METHODS else "_OTHER"}
    with suppress(BadRequest):
        address = parse_url(url)
        attributes |= {"server.address": address.raw_host or "", "server.port": address.port or 0}
    if status := result.get("status"):
        attributes["http.response.status_code"] = status
        if status >= 400:
            attributes["error.type"] = str(status)
    elif code := result.get("code"):
        attributes["error.type"] = code
    return attributes


def _end_of(execution: Execution, position: int) -> float:
    run = execution.runs[position]
    return max(run.started_at + run.seconds, execution.created.at)  # a retry's first runs are older than it


def _derived_id(trace: events.Trace, *name: str | int) -> str:
    return hashlib.blake2b(dump_json([trace["span"], *name]).encode(), digest_size=8).hexdigest()
