"""The OTLP exporters. Each reads its own OTEL_* variables, and sends from a thread of its own."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics import export as otel
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from prometheus_client import Metric

from app.services.executions.executor import Executor
from app.services.telemetry.readings import Readings
from app.services.telemetry.spans import SCOPE, Spans
from app.services.telemetry.tracing import Tracing
from engine.context.runtime import Runtime

_CUMULATIVE = otel.AggregationTemporality.CUMULATIVE


def resource_of(instance_name: str) -> Resource:
    defaults = Resource.create({"service.name": "onceward", "service.instance.id": instance_name})
    return defaults.merge(OTELResourceDetector().detect())


def export_traces(resource: Resource, executor: Executor, runtime: Runtime) -> Callable[[], None]:
    """Returns what flushes and stops it."""
    processor = BatchSpanProcessor(OTLPSpanExporter())
    sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler  # as OTEL_TRACES_SAMPLER has it
    Tracing(sampler, Spans(resource, processor.on_end), runtime.clock).listen(executor, runtime.observers)
    return processor.shutdown


def export_metrics(resource: Resource, readings: Readings) -> Callable[[], None]:
    """Returns what flushes and stops it."""
    reader = otel.PeriodicExportingMetricReader(OTLPMetricExporter(), metric_producers=[_Bridge(readings)])
    return MeterProvider([reader], resource, shutdown_on_exit=False).shutdown


class _Bridge(otel.MetricProducer):
    """Hands over what /metrics shows. The SDK's own instruments would cost an execution many times as much."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._loop = asyncio.get_running_loop()
        self._began = time.time_ns()

    def produce(self, timeout_millis: float = 10_000) -> Iterable[otel.ScopeMetrics]:
        families = asyncio.run_coroutine_threadsafe(self._readings.take(), self._loop).result(timeout_millis / 1000)
        times = self._began, time.time_ns()
        metrics = [_converted(each, times) for each in families if each.name.startswith("onceward_") and each.samples]
        return [otel.ScopeMetrics(SCOPE, metrics, "")]


def _converted(family: Metric, times: tuple[int, int]) -> otel.Metric:
    data: otel.DataT
    if family.type == "histogram":
        data = otel.Histogram(list(_histogram_points(family, times)), _CUMULATIVE)
    else:
        points = [otel.NumberDataPoint(sample.labels, *times, float(sample.value)) for sample in family.samples]
        data = otel.Sum(points, _CUMULATIVE, is_monotonic=True) if family.type == "counter" else otel.Gauge(points)
    return otel.Metric(family.name, family.documentation, "s" if family.name.endswith("_seconds") else "", data)


def _histogram_points(family: Metric, times: tuple[int, int]) -> Iterator[otel.HistogramDataPoint]:
    """Prometheus counts all that is at or below a bound, and OTLP what lies between two."""
    at_or_below: defaultdict[frozenset[tuple[str, str]], dict[float, int]] = defaultdict(dict)
    for sample in family.samples:
        labels = {name: value for name, value in sample.labels.items() if name != "le"}
        buckets = at_or_below[frozenset(labels.items())]
        if "le" in sample.labels:
            buckets[float(sample.labels["le"])] = int(sample.value)
        elif sample.name.endswith("_sum"):  # the last sample of its series
            totals = list(buckets.values())
            counts = [total - below for below, total in zip([0, *totals], totals, strict=False)]
            bounds = list(buckets)[:-1]
            yield otel.HistogramDataPoint(labels, *times, totals[-1], sample.value, counts, bounds, None, None)
