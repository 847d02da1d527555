"""The files that no test can run: against their schemas, and against the product that they name."""

import inspect
import json
import re
import socket
import subprocess
import sys
import tomllib
from importlib import resources

import jsonschema
import kubernetes_validate
import pytest
import yaml

from app.cli.serve import serve
from app.platform.settings import Settings
from app.server.instance import Role
from tests.support.cluster import ROOT
from tests.support.programs import installed

OPS = ROOT / "ops"
DEFAULTS = Settings.model_construct()
FLAGS = inspect.signature(serve).parameters
SECONDS_TO_EXIT = 10  # after the drain and the grace period

DOCKERFILE = (OPS / "Dockerfile").read_text()
UNIT = (OPS / "onceward.service").read_text()
PROXY = (OPS / "nginx/compose.conf").read_text()
COMPOSE = yaml.safe_load((OPS / "compose.yml").read_text())
INSTANCES = {name: service for name, service in COMPOSE["services"].items() if "build" in service}
MANIFESTS = [
    manifest
    for name in yaml.safe_load((OPS / "kubernetes/kustomization.yml").read_text())["resources"]
    for manifest in yaml.safe_load_all((OPS / "kubernetes" / name).read_text())
]
PODS = [manifest["spec"]["template"]["spec"] for manifest in MANIFESTS if manifest["kind"] == "Deployment"]
CONTAINERS = [container for pod in PODS for container in pod["containers"]]
EVERYTHING = "\n".join(
    path.read_text() for path in OPS.rglob("*") if path.is_file() and path.suffix not in ("", ".pyc")
)


def numbers(pattern, text):
    return {int(number) for number in re.findall(pattern, text)}


def test_the_compose_file_follows_its_schema_and_names_files_that_exist():
    schema = resources.files("check_jsonschema") / "builtin_schemas/vendor/compose-spec.json"
    jsonschema.validate(COMPOSE, json.loads(schema.read_text()))
    mounted = [each.split(":")[0] for service in COMPOSE["services"].values() for each in service.get("volumes", [])]
    built = [f"{service['build']['context']}/{service['build']['dockerfile']}" for service in INSTANCES.values()]
    assert {name for name in mounted + built if not (OPS / name).is_file()} == set(COMPOSE["volumes"])


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda each: f"{each['kind']}/{each['metadata']['name']}")
def test_a_manifest_follows_its_schema(manifest):
    kubernetes_validate.validate(manifest, "1.33", strict=True)


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_systemd_has_nothing_to_say_about_the_unit(tmp_path):
    unit = tmp_path / "onceward.service"
    unit.write_text(UNIT.replace("/opt/onceward/bin/onceward", sys.executable))
    command = [installed("systemd-analyze"), "verify", "--recursive-errors=no", unit]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_image_is_built_from_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    needed = {
        *packages,
        project["project"]["readme"],
        "pyproject.toml",
        "hatch_build.py",
        "onceward_server.py",
        "constraints.txt",
    }
    assert set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)) == needed


def test_every_setting_exists():
    named = {name.lower() for name in re.findall(r"ONCEWARD_(\w+)", EVERYTHING + DOCKERFILE)}
    assert "database_url" in named
    assert named <= set(Settings.model_fields)


def test_every_command_line_is_one_that_serve_takes():
    lines = [
        json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]),
        ["serve", *re.search(r"SERVE_FLAGS=(.*)", UNIT)[1].split()],
        *(service["command"] for service in INSTANCES.values()),
        *(container["args"] for container in CONTAINERS),
    ]
    for command, *words in lines:
        given = dict(zip(words[::2], words[1::2], strict=True))
        assert command == serve.__name__
        assert set(given) <= {f"--{name.replace('_', '-')}" for name in FLAGS}
        assert given.get("--role", Role.ALL) in list(Role)


def test_ports_lead_to_where_something_listens():
    to_instances = r"(?:EXPOSE |127\.0\.0\.1:|http, containerPort: |server webhook-\d:)(\d+)"
    assert numbers(to_instances, EVERYTHING + DOCKERFILE) == {FLAGS["port"].default}
    assert numbers(r":(\d+)$", COMPOSE["services"]["proxy"]["ports"][0]) == numbers(r"listen (\d+)", PROXY)
    otlp = yaml.safe_load((OPS / "collector.yml").read_text())["receivers"]["otlp"]["protocols"]["http"]
    assert numbers(r"http://collector:(\d+)", EVERYTHING) == numbers(r":(\d+)", otlp["endpoint"])
    behind_the_proxy = re.findall(r"server ([\w-]+):", PROXY)
    assert behind_the_proxy == [name for name, service in INSTANCES.items() if "webhook" in service["command"]]


def test_no_service_leads_to_the_metrics_and_prometheus_finds_them():
    served = {port["targetPort"] for each in MANIFESTS if each["kind"] == "Service" for port in each["spec"]["ports"]}
    for template in (each["spec"]["template"] for each in MANIFESTS if each["kind"] == "Deployment"):
        (container,) = template["spec"]["containers"]
        flags = dict(zip(container["args"][1::2], container["args"][2::2], strict=True))
        port = flags.get("--metrics-port", str(FLAGS["port"].default))
        (name,) = (each["name"] for each in container["ports"] if str(each["containerPort"]) == port)
        assert template["metadata"]["annotations"]["prometheus.io/port"] == port
        assert flags["--role"] == Role.WORKER or name not in served


def test_metrics_with_a_port_of_their_own_are_served_only_there(cluster):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = cluster.start("--role", "webhook", "--metrics-port", port)
    assert server.request("GET", "/metrics", headers={"host": f"127.0.0.1:{port}"}).status == 404
    server.url = f"http://127.0.0.1:{port}"
    assert b"onceward_" in server.request("GET", "/metrics").body


def test_a_worker_answers_every_probe(cluster):
    paths = set(re.findall(r"(?:path: |:5678(?=/))([/\w]+)", EVERYTHING + DOCKERFILE))
    worker = cluster.start("--role", "worker")
    assert {path: worker.request("GET", path).status for path in paths} == dict.fromkeys(
        ["/healthz", "/healthz/readiness", "/metrics"], 200
    )


def test_nothing_is_killed_before_it_has_had_its_time_to_stop():
    needed = DEFAULTS.shutdown_seconds + SECONDS_TO_EXIT
    assert min(numbers(r"TimeoutStopSec=(\d+)", UNIT)) >= needed
    for service in INSTANCES.values():
        assert int(service["stop_grace_period"].removesuffix("s")) >= needed
    for pod in PODS:
        settings = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
        assert pod["terminationGracePeriodSeconds"] >= needed + int(settings.get("ONCEWARD_DRAIN_SECONDS", 0))


def test_the_proxy_allows_what_an_instance_does():
    assert numbers(r"client_max_body_size (\d+)m", PROXY) == {DEFAULTS.max_body_bytes / 2**20}
    assert min(numbers(r"proxy_read_timeout (\d+)s", PROXY)) > DEFAULTS.webhook_timeout_seconds


def test_no_secret_has_a_default():
    values = re.findall(r"^ *\w*(?:PASSWORD|_KEY): (\S+)", (OPS / "compose.yml").read_text(), re.MULTILINE)
    assert values
    assert [value for value in values if not re.match(r"\$\{\w+:\?", value)] == []
