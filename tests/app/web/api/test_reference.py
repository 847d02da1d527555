import base64
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from string import Template
from unittest.mock import Mock

import pytest
import schemathesis
from litestar.routes import HTTPRoute

from app.platform.settings import Settings
from app.server.routes import routed_app
from tests.support.cluster import API_KEY
from tests.support.workflows import chain, edit_fields, fail, labelling, webhook

EVERY_ADDRESS = "0.0.0.0/0,::/0"
QUICK = "--phases examples,fuzzing --max-examples 8"


@pytest.fixture(scope="module")
def server(shared_cluster):
    """It runs nothing and can call nobody, whatever it is sent."""
    return shared_cluster.start("--role", "webhook", outgoing_deny=EVERY_ADDRESS, webhook_timeout_seconds=0.05)


@pytest.fixture(scope="module")
def document(server):
    return server.request("GET", "/api/v1/openapi.json").json


def operations_of(document):
    return {(method, path): each for path, methods in document["paths"].items() for method, each in methods.items()}


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_the_document_has_every_route_and_no_other(document):
    handlers = {
        (method.lower(), route.path_format): handler.fn.__qualname__
        for route in routed_app(Mock(settings=Settings())).routes
        if isinstance(route, HTTPRoute) and route.path.startswith(("/api/", "/healthz", "/metrics"))
        if route.path not in ("/api/v1/openapi.json", "/api/v1/docs")
        for method, (handler, _) in route.route_handler_map.items()
        if method != "OPTIONS"
    }
    operations = operations_of(document)

    assert operations.keys() == handlers.keys()
    assert len({each["operationId"] for each in operations.values()}) == len(operations)


def test_every_operation_parameter_and_field_has_its_meaning(document):
    meanings = {}
    for (method, path), operation in operations_of(document).items():
        meanings[method, path] = operation["summary"]
        meanings |= {(method, path, each["name"]): each.get("description") for each in operation["parameters"]}
    for name, shape in document["components"]["schemas"].items():
        meanings |= {(name, field): each.get("description") for field, each in shape.get("properties", {}).items()}

    assert [where for where, meaning in meanings.items() if not meaning] == []


def test_the_defaults_in_the_document_are_those_that_a_schedule_gets(server, document):
    def defaults(shape):
        fields = document["components"]["schemas"][shape]["properties"]
        return {name: each["default"] for name, each in fields.items() if each.get("default") is not None}

    far_off = {"kind": "one_off", "at": "2999-01-01T00:00:00Z"}
    given = {"name": "plain", "schedule": far_off, "target": {"http": {"url": "http://127.0.0.1:1/"}}}
    created = server.api("POST", "/schedules", given).json

    assert defaults("HttpCall") | given["target"]["http"] == created["target"]["http"]
    policies = ("misfire", "graceSeconds", "catchUpLimit", "overlap", "jitterSeconds")
    assert defaults("NewSchedule") == {name: created[name] for name in policies}


def test_the_document_is_valid_openapi(document):
    schemathesis.openapi.from_dict(document).validate()


def test_the_document_has_every_field_that_a_schedule_takes(server, document):
    def taken(body):
        refusal = server.api("POST", "/schedules", body).json["message"]
        return set(refusal.partition("the fields are ")[2].split(", "))

    shapes = document["components"]["schemas"]
    named = {"name": "any", "schedule": {"kind": "interval", "seconds": 60}}

    assert taken({"unknown": 1}) == shapes["NewSchedule"]["properties"].keys()
    assert taken(named | {"target": {"workflowId": "w", "unknown": 1}}) == shapes["WorkflowTarget"]["properties"].keys()
    assert taken(named | {"target": {"http": {"unknown": 1}}}) == shapes["HttpCall"]["properties"].keys()


def test_the_page_shows_every_operation_and_loads_nothing(server, document):
    page = server.request("GET", "/api/v1/docs")
    html, policy = page.body.decode(), page.headers["content-security-policy"]
    anchors = {f"#{each}" for each in re.findall(r' id="(.*?)"', html)}
    (style,) = re.findall(r"<style>(.*)</style>", html, re.DOTALL)

    assert {f"#{each['operationId']}" for each in operations_of(document).values()} <= anchors
    assert set(re.findall(r'(?:href|src)="(.*?)"', html)) - anchors == {"openapi.json"}
    assert "<script" not in html
    assert policy.startswith("default-src 'none';")
    assert f"style-src 'sha256-{base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()}';" in policy


def test_options_names_every_method_of_a_path(server):
    assert server.api("OPTIONS", "/schedules/any").headers["allow"] == "DELETE, GET, OPTIONS, PATCH, PUT"


@pytest.fixture
def things(shared_cluster, server):
    """One of each kind for generated requests to name, made before there are any such requests."""
    worker = shared_cluster.start(outgoing_deny=EVERY_ADDRESS)
    workflow = worker.publish(chain(webhook("good"), labelling("Label", order="4711"), edit_fields("Set", {"a": 1})))
    worker.publish(chain(webhook("bad"), fail()))
    succeeded, failed = (worker.execution(worker.call(path).execution_id)["id"] for path in ("good", "bad"))
    worker.stop()
    hourly = {"kind": "cron", "expression": "@hourly", "timezone": "UTC"}
    schedule = {"name": "invoices", "schedule": hourly, "target": {"workflowId": workflow}}
    assert server.api("POST", "/schedules", schedule).status == 201
    credential = {"name": "Token", "type": "httpBearerAuth", "data": {"token": "t"}}
    return {
        "workflow": workflow,
        "version": server.api("GET", f"/workflows/{workflow}").json["versionId"],
        "succeeded": succeeded,
        "failed": failed,
        "credential": server.api("POST", "/credentials", credential).json["id"],
    }


def close(part, document, within=()):
    """Clients should expect new fields in answers. Here, one that is not declared is a fault."""
    if isinstance(part, dict):
        if "$ref" in part and part["$ref"] not in within:
            *_, kind, name = part["$ref"].split("/")
            close(document["components"][kind][name], document, (*within, part["$ref"]))
        if "properties" in part:
            part.setdefault("additionalProperties", False)
        part = list(part.values())
    for each in part if isinstance(part, list) else ():
        close(each, document, within)


@pytest.mark.long
def test_schemathesis_finds_no_fault(server, things, tmp_path):
    """For all its phases and more examples: SCHEMATHESIS_OPTIONS='--max-examples 50 --seed 7' pytest --timeout 0"""
    document = server.request("GET", "/api/v1/openapi.json").json
    close([operation["responses"] for operation in operations_of(document).values()], document)
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    config = Template(Path(__file__).with_name("schemathesis.toml").read_text())
    (tmp_path / "schemathesis.toml").write_text(config.substitute(things, key=API_KEY))
    command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--origin", server.url]
    options = shlex.split(os.environ.get("SCHEMATHESIS_OPTIONS", QUICK))

    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)

    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert server.logged("a request failed") == []
