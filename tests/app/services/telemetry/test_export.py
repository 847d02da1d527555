"""Which OTEL_* variables turn an exporter on. No exporter is started here."""

import subprocess
import sys

import pytest

from app.platform.errors import BadInput
from app.services.telemetry.export import is_exported
from tests.support.cluster import ROOT

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector:4318"}


@pytest.mark.parametrize(
    ("environment", "traces", "metrics"),
    [
        ({}, False, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": " ", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, False, False),
        (ENDPOINT, True, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector/v1/traces"}, True, False),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False, True),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, False, False),
        (ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}, True, True),
    ],
)
def test_an_endpoint_turns_a_signal_on(environment, traces, metrics):
    assert (is_exported("TRACES", environment), is_exported("METRICS", environment)) == (traces, metrics)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", '"grpc" is not installed; use "http/protobuf"'),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", '"http/json" is not installed'),
        ("OTEL_TRACES_EXPORTER", "zipkin", '"zipkin" is not installed'),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318", 'the URL must start with "http://"'),
    ],
)
def test_what_cannot_work_is_refused_by_name(name, value, advice):
    with pytest.raises(BadInput, match=f"^{name}: {advice}"):
        is_exported("TRACES", ENDPOINT | {name: value})


def test_a_server_does_not_load_the_sdk_until_it_is_asked_for():
    script = (
        "import sys, app.server.serving; print([name for name in sys.modules if name.startswith('opentelemetry.sdk')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
