"""Turns on what the standard OTEL_* variables ask for. With no endpoint, the OpenTelemetry SDK is not even imported."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Literal

from app.platform.errors import BadInput
from app.services.executions.executor import Executor
from app.services.telemetry.readings import Readings
from engine.context.runtime import Runtime
from engine.http.hops import BadRequest, parse_url

_PROTOCOL = "http/protobuf"
_FLUSH_SECONDS = 3


def is_exported(signal: Literal["TRACES", "METRICS"], environment: Mapping[str, str]) -> bool:
    given = {name: value.strip() for name, value in environment.items() if value.strip()}

    def variable(option: str) -> str | None:
        names = (f"OTEL_EXPORTER_OTLP_{signal}_{option}", f"OTEL_EXPORTER_OTLP_{option}")
        return next((name for name in names if name in given), None)

    endpoint, protocol = variable("ENDPOINT"), variable("PROTOCOL")
    exporter = given.get(f"OTEL_{signal}_EXPORTER", "otlp").lower()
    if endpoint is None or exporter == "none" or given.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporter != "otlp":
        raise BadInput(f'OTEL_{signal}_EXPORTER: "{exporter}" is not installed; use "otlp" or "none"')
    if protocol and given[protocol].lower() != _PROTOCOL:
        raise BadInput(
            f'{protocol}: "{given[protocol]}" is not installed; use "{_PROTOCOL}", which collectors take on port 4318'
        )
    try:
        parse_url(given[endpoint])
    except BadRequest as error:
        raise BadInput(f"{endpoint}: {error}") from None
    return True


@asynccontextmanager
async def exporting(
    instance_name: str, executor: Executor, runtime: Runtime, readings: Readings
) -> AsyncIterator[None]:
    traces, metrics = is_exported("TRACES", os.environ), is_exported("METRICS", os.environ)
    shutdowns = []
    if traces or metrics:
        from app.services.telemetry import otlp

        resource = otlp.resource_of(instance_name)
        try:
            if traces:
                shutdowns.append(otlp.export_traces(resource, executor, runtime))
            if metrics:
                shutdowns.append(otlp.export_metrics(resource, readings))
        except ValueError as error:
            raise BadInput(f"an OTEL_* variable is not valid: {error}") from None
    try:
        yield
    finally:
        await _flush(shutdowns)


async def _flush(shutdowns: Sequence[Callable[[], None]]) -> None:
    """Flushes in daemon threads, so that a collector which is down cannot keep the process alive."""
    threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in shutdowns]
    for thread in threads:
        thread.start()
    await asyncio.gather(*(asyncio.to_thread(thread.join, _FLUSH_SECONDS) for thread in threads))
