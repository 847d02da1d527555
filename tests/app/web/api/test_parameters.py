"""Each query parameter that n8n has for one of our routes is applied or refused."""

import pytest

from tests.support.workflows import chain, webhook


@pytest.mark.parametrize(
    "path",
    [
        "/executions?projectId=p",
        "/executions?offset=5",
        "/executions?status=unknown",
        "/executions?startedAfter=yesterday",
        "/executions?startedAfter=2030-01-02T00:00:00Z&startedBefore=2030-01-01T00:00:00Z",
        "/executions?redactExecutionData=true&includeData=true",
        "/executions/1?redactExecutionData=true&includeData=true",
        "/executions?workflowID=w",
        "/workflows?projectId=p",
        "/credentials?offset=5",
        "/executions?workflowId=a&workflowId=b",
        "/workflows?active=true&active=false",
        "/workflows/w/versions?offset=5",
        "/schedules?workflowID=w",
        "/events?startedAfter=2030-01-01T00:00:00Z",
        "/keys?name=k",
    ],
)
def test_a_refusal_names_the_parameter(server, path):
    refused = server.api("GET", path)
    assert (refused.status, refused.json["message"].partition(":")[0]) == (400, path.split("?")[1].split("=")[0])


def test_what_asks_for_nothing_is_taken(server):
    query = "projectId=&ignoreDataSizeLimit=true&redactExecutionData=false&limit=5&limit=5&status=new&status=error"
    assert server.api("GET", f"/executions?{query}").status == 200


def test_an_offset_is_applied_once(server):
    ids = sorted(server.create(chain(webhook(), name="Offset")) for _ in range(4))
    first = server.api("GET", "/workflows?name=Offset&offset=1&limit=2").json
    second = server.api("GET", f"/workflows?name=Offset&offset=1&limit=2&cursor={first['nextCursor']}").json
    assert [each["id"] for each in first["data"] + second["data"]] == ids[1:]


def test_pinned_data_can_be_left_out(server):
    workflow_id = server.publish(chain(webhook("pinned"), name="Pinned") | {"pinData": {"Webhook": [{"json": {}}]}})
    for path in ("/workflows?name=Pinned&", f"/workflows/{workflow_id}?"):
        assert b"pinData" in server.api("GET", path).body
        assert b"pinData" not in server.api("GET", f"{path}excludePinnedData=true").body
