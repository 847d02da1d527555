"""Continues an execution's trace into its steps, in a program that has OpenTelemetry."""

import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from onceward.steps import Step

_HAS_OPENTELEMETRY = bool(importlib.util.find_spec("opentelemetry") and importlib.util.find_spec("opentelemetry.trace"))


@contextmanager
def span_of(step: Step, headers: Mapping[str, str]) -> Iterator[None]:
    """An error's message may hold users' data, so the span gets only its type."""
    if not (headers and _HAS_OPENTELEMETRY):
        yield
        return
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    with trace.get_tracer("onceward").start_as_current_span(
        step.name,
        TraceContextTextMapPropagator().extract(headers),
        attributes={"onceward.execution.id": step.execution_id, "onceward.step.attempt": step.attempt},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
