import json
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.timeline import cron
from tests.support.waiting import eventually
from tests.support.workflows import chain, node

FILE = Path(__file__).parents[3] / "conformance" / "schedules.jsonl"
VECTORS = [json.loads(line) for line in FILE.read_text(encoding="utf-8").splitlines()]
FAR_OFF = {"kind": "one_off", "at": "2999-01-01T00:00:00Z"}
URL = "http://127.0.0.1:1/"


def body(name="refused", **fields):
    return {"name": name, "schedule": FAR_OFF, "target": {"http": {"url": URL}}, **fields}


def call(**fields):
    return {"target": {"http": {"url": URL, **fields}}}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["id"])
def test_preview(server, vector):
    reply = server.api("POST", "/schedules/preview", {key: vector[key] for key in ("schedule", "after", "count")})
    if vector.get("invalid"):
        assert (reply.status, reply.json["message"][:8]) == (400, "schedule")
    else:
        assert (reply.status, reply.json) == (200, {"instants": vector["instants"]})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": None}, "name: is required"),
        ({"name": "a/b"}, "name: must be 1 to 200 characters"),
        ({"name": "a\0\ud800"}, "name: must be 1 to 200 characters"),
        ({"name": "preview"}, "name: must not start with sch_ or be one of"),
        ({"schedule": cron("61 * * * *")}, "schedule.expression: "),
        ({"schedule": "daily"}, "schedule: must be an object"),
        ({"schedule": FAR_OFF | {"at": "0001-01-01T00:00:00Z"}}, "schedule.at: must lie in the years"),
        ({"misfire": ["skip"]}, "misfire: must be one of skip, coalesce"),
        ({"overlap": "never"}, "overlap: must be one of allow, skip"),
        ({"graceSeconds": True}, "graceSeconds: must be a whole number from 1 to 2,592,000"),
        ({"catchUpLimit": 1001}, "catchUpLimit: must be a whole number from 1 to 1,000"),
        ({"jitter": 5}, "jitter: is not a field here"),
        ({"startAt": "2030-01-01T09:00"}, "startAt: needs a time that ends in Z"),
        ({"startAt": "0001-01-01T00:00+05:00"}, "startAt: must lie in the years"),
        ({"startAt": "2030-01-02T00:00Z", "endAt": "2030-01-01T00:00Z"}, "endAt: must not be before startAt"),
        ({"target": {}}, "target.workflowId: is required"),
        ({"target": {"workflowId": "nowhere"}}, "target.workflowId: there is no published workflow"),
        ({"target": {"workflowId": "~http"}}, "target.workflowId: "),
        ({"target": {"workflowId": "w", "input": [1]}}, "target.input: must be an object"),
        ({"target": {"workflowId": "w", "http": {"url": URL}}}, "target.workflowId: is not a field here"),
        (call(url="example"), "target.http.url: the URL must start with"),
        (call(method="FETCH"), "target.http.method: must be one of"),
        (call(headers={"a": "b\r\nc: d"}), 'target.http.headers: the header "a" holds a character'),
        (call(credentialId="\0"), "target.http.credentialId: there is no such credential"),
        (call(body="x" * 70_000), "target: must be at most 65,536 characters"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(server, fields, message):
    reply = server.api("POST", "/schedules", body() | fields)
    assert (reply.status, reply.json["message"][: len(message)]) == (400, message)


def test_the_life_of_a_schedule(server):
    name = "naïve 100% [b]?#"
    path = f"/schedules/{quote(name)}"
    given = body(name, **call(body={"b": "\0\ud800", "a": 1}))
    created = server.api("POST", "/schedules", given)
    assert (created.status, created.json["nextRun"]) == (201, "2999-01-01T00:00:00.000Z")
    assert created.json["target"]["http"]["body"] == {"b": "\0\ud800", "a": 1}
    again = server.api("POST", "/schedules", body(name, **call(body={"a": 1, "b": "\0\ud800"})))
    assert (again.status, again.json) == (200, created.json)
    assert server.api("POST", "/schedules", given | {"overlap": "skip"}).status == 409

    assert server.api("PATCH", path, {"overlap": "skip"}).json == created.json | {"overlap": "skip"}
    assert server.api("PUT", f"/schedules/{created.json['id']}", created.json).json == created.json
    assert server.api("POST", f"{path}/pause").json["status"] == "paused"
    assert [each["name"] for each in server.api("GET", "/schedules?status=paused").json["data"]] == [name]
    assert server.api("POST", f"{path}/resume").json["status"] == "active"

    server.api("POST", "/schedules", body("taken"))
    assert server.api("PATCH", path, {"name": "taken"}).status == 409
    assert server.api("DELETE", path).status == 200
    assert [server.api("GET", each).status for each in (path, "/schedules/%00")] == [404, 404]


def test_a_batch_is_all_or_none_and_its_list_comes_in_pages(server):
    names = [f"order-{number}" for number in range(5)]
    server.api("POST", "/schedules", body("in-the-way", overlap="skip"))
    refused = server.api("POST", "/schedules/batch", {"schedules": [*map(body, names), body("in-the-way")]})
    assert (refused.status, refused.json["message"][:18]) == (409, "schedules[5].name:")
    assert server.api("GET", "/schedules?prefix=order-").json["data"] == []
    assert "at most 5,000" in server.api("POST", "/schedules/batch", {"schedules": [{}] * 5001}).json["message"]

    created = server.api("POST", "/schedules/batch", {"schedules": list(map(body, [*names, names[0]]))}).json["data"]
    assert sum(each["created"] for each in created) == 5
    first = server.api("GET", "/schedules?prefix=order-&limit=3").json
    second = server.api("GET", f"/schedules?prefix=order-&limit=3&cursor={first['nextCursor']}").json
    assert [each["name"] for each in first["data"] + second["data"]] == names
    assert server.api("POST", "/schedules/cancel", {"names": names}).json["cancelled"] == names


def test_a_schedule_trigger_is_listed_and_can_be_run_but_not_changed(server):
    workflow_id = server.publish(chain(node("Timer", "scheduleTrigger", {"rule": {"interval": [{"field": "weeks"}]}})))
    (listed,) = server.api("GET", f"/schedules?workflowId={workflow_id}").json["data"]
    assert (listed["readOnly"], listed["misfire"]) == (True, "coalesce")
    assert server.api("DELETE", f"/schedules/{listed['id']}").status == 409
    assert server.api("POST", f"/schedules/{listed['id']}/run").status == 202
    last_run = eventually(lambda: server.api("GET", f"/schedules/{listed['id']}").json["lastRun"])
    assert server.execution(last_run["executionId"])["workflowId"] == workflow_id


def test_a_url_is_called_in_an_ordinary_execution_and_the_secret_stays_out_of_it(
    server, shared_cluster, recording_upstream
):
    secret = "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
    signer = {"name": "Signer", "type": "crypto", "data": {"hmacSecret": f"whsec_{secret}"}}
    assert server.api("POST", "/credentials", signer).status < 300
    target = call(url=f"{recording_upstream.url}/due", body={"order": 4711}, signingCredentialId="Signer")
    server.api("POST", "/schedules", body("due", schedule={"kind": "one_off", "at": "2020-01-01T00:00Z"}, **target))
    last_run = eventually(lambda: server.api("GET", "/schedules/due").json["lastRun"])
    assert server.execution(last_run["executionId"])["status"] == "success"
    assert [(each.path, each.body) for each in recording_upstream.calls] == [("/due", b'{"order":4711}')]
    assert shared_cluster.column("select id from onceward.events e where strpos(e::text, $1) > 0", secret) == []
    assert "~http" not in [each["id"] for each in server.api("GET", "/workflows").json["data"]]
