import http.client
import json
from contextlib import closing

import pytest

from tests.support.cluster import API_KEY
from tests.support.waiting import DEADLINE_SECONDS
from tests.support.workflows import chain, edit_fields, fail, labelling, wait_for_call, webhook

SCHEDULE = {"schedule": {"kind": "cron", "expression": "0 9 1 1 *", "timezone": "UTC"}}


def new_key(server, name, **more):
    created = server.api("POST", "/keys", {"name": name, **more})
    assert created.status == 201, created.body
    return created.json["key"]


def using(server, key):
    return lambda method, path, body=None: server.request(method, f"/api/v1{path}", body, {"x-n8n-api-key": key})


def test_a_key_is_shown_once_stored_as_a_digest_and_revoked_on_every_instance(shared_cluster, server):
    other = shared_cluster.start(api_key="")
    secret = new_key(server, "deploy")
    assert using(other, secret)("GET", "/workflows").status == 200
    assert using(other, API_KEY)("GET", "/workflows").status == 401
    stored = shared_cluster.column(
        "select k::text from onceward.api_keys k union select e::text from onceward.events e"
    )
    for text in (*stored, server.api("GET", "/keys").body.decode()):
        assert secret not in text
        assert secret.encode().hex() not in text

    assert server.api("DELETE", "/keys/deploy").json["revokedAt"]
    assert using(other, secret)("GET", "/workflows").status == 401
    assert server.api("POST", "/keys", {"name": "deploy"}).status == 409
    assert other.stop() == 0


def test_revoking_a_key_ends_its_event_stream(server):
    secret = new_key(server, "follower")
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("GET", "/api/v1/events/stream?last=0", headers={"x-n8n-api-key": secret})
        stream = link.getresponse()
        server.api("DELETE", "/keys/follower")
        assert (stream.status, b"data:" in stream.read()) == (200, False)


@pytest.mark.parametrize(
    ("body", "status"),
    [({"name": "default"}, 409), ({"name": "a b"}, 400), ({"name": "\0"}, 400), ({"name": "x", "readonly": True}, 400)],
)
def test_a_key_that_would_not_be_what_was_meant_is_refused(server, body, status):
    assert server.api("POST", "/keys", body).status == status


def test_a_read_only_key_changes_nothing_and_sees_nothing_that_would_let_it(server):
    link = labelling("Label", url="={{ $execution.resumeUrl }}")
    disguised = edit_fields("Disguise", {"link": "={{ 'marker' + $execution.resumeUrl.base64Encode() }}"})
    document = chain(webhook("marker", "onReceived"), link, disguised, wait_for_call())
    workflow_id = server.publish(document)
    execution_id = server.call("marker", headers={"authorization": "marker"}).execution_id
    assert "marker" in json.dumps(server.execution(execution_id, until=["waiting"])["data"])
    target = {"http": {"url": "http://127.0.0.1:1/marker", "headers": {"a": "marker"}, "body": "marker"}}
    assert server.api("POST", "/schedules", {"name": "ping", "target": target, **SCHEDULE}).status == 201
    reader = using(server, new_key(server, "dashboard", readOnly=True))

    version_id = reader("GET", f"/workflows/{workflow_id}").json["versionId"]
    for path in ("/workflows", f"/workflows/{workflow_id}/{version_id}", "/executions", "/events", "/schedules/ping"):
        assert any(word in server.api("GET", path).body for word in (b"marker", b"signature=")), path
        answer = reader("GET", path)
        assert (answer.status, b"marker" in answer.body) == (200, False), path
    assert reader("GET", f"/executions/{execution_id}").json["customData"]["url"].endswith("signature=hidden")
    for query in ("includeData=true", "includeData=false&includeData=1", "asOf=1"):
        assert reader("GET", f"/executions/{execution_id}?{query}").status == 403
    for method, path in [
        ("POST", "/keys"),
        ("POST", f"/executions/{execution_id}/stop"),
        ("DELETE", "/schedules/ping"),
    ]:
        assert reader(method, path, {"name": "mine"}).status == 403
    assert reader("POST", "/schedules/preview", SCHEDULE).status == 200


def test_changes_name_their_key_and_the_work_that_follows_names_nobody(shared_cluster, server):
    (start,) = shared_cluster.column("select coalesce(max(id), 0) from onceward.events")
    alice = using(server, new_key(server, "alice"))
    workflow_id = alice("POST", "/workflows", chain(webhook("audit"), fail())).json["id"]
    alice("POST", f"/workflows/{workflow_id}/publish")
    alice("POST", "/schedules", {"name": "audit", "target": {"workflowId": workflow_id}, **SCHEDULE})
    alice("POST", "/credentials", {"name": "c", "type": "httpHeaderAuth", "data": {"name": "a", "value": "b"}})
    alice("POST", f"/executions/{server.call('audit').execution_id}/retry")

    rows = shared_cluster.rows("select type, facts ->> 'actor' as actor from onceward.events where id > $1", start)
    assert [row["actor"] for row in rows if row["type"] == "key.created"] == ["key:default"]
    assert {row["type"] for row in rows if row["actor"] == "key:alice"} == {
        *("workflow.saved", "workflow.published", "schedule.created", "credential.created"),
        *("execution.created", "execution.seeded", "task.blocked"),
    }
    assert [row["actor"] for row in rows if row["type"] == "execution.created"].count(None) == 1
