import pytest

from tests.support.cluster import API_KEY
from tests.support.workflows import chain, edit_fields, node, webhook


def replying(path, version):
    return chain(webhook(path), edit_fields("Reply", {"version": version}), name=f"Serves {path}")


def cron(expression):
    return node(
        "Timer", "scheduleTrigger", {"rule": {"interval": [{"field": "cronExpression", "expression": expression}]}}
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"x-n8n-api-key": "wrong"}, 401),
        ({"x-n8n-api-key": "é"}, 401),
        ({"authorization": f"Basic {API_KEY}"}, 401),
        ({"x-n8n-api-key": API_KEY}, 200),
        ({"authorization": f"bearer {API_KEY}"}, 200),
    ],
)
@pytest.mark.parametrize("path", ["/api/v1/workflows", "/api/v1/executions"])
def test_the_api_needs_its_key(server, path, headers, status):
    assert server.request("GET", path, headers=headers).status == status


def test_with_no_key_set_the_api_is_closed(shared_cluster):
    refusal = shared_cluster.start("--role", "webhook", api_key="").request(
        "GET", "/api/v1/workflows", headers={"x-n8n-api-key": ""}
    )
    assert refusal.status == 401
    assert "ONCEWARD_API_KEY" in refusal.json["message"]


def test_a_draft_changes_nothing_until_it_is_published_and_old_versions_can_come_back(server):
    path = f"/workflows/{server.publish(replying('drafts', 1))}"
    first = server.api("GET", path).json["versionId"]
    draft = server.api("PUT", f"{path}?publishIfActive=false", replying("drafts", 2)).json
    assert draft["activeVersionId"] == first != draft["versionId"]
    assert server.call("drafts").json == {"version": 1}
    server.api("POST", f"{path}/publish")
    assert server.call("drafts").json == {"version": 2}
    server.api("POST", f"{path}/publish", {"versionId": first})
    assert server.call("drafts").json == {"version": 1}

    newest = server.api("GET", f"{path}/versions?limit=1").json
    oldest = server.api("GET", f"{path}/versions?cursor={newest['nextCursor']}").json
    assert [each["versionId"] for each in newest["data"] + oldest["data"]] == [draft["versionId"], first]
    assert server.api("GET", f"{path}/{first}").json["nodes"] == replying("drafts", 1)["nodes"]


@pytest.mark.parametrize(
    ("bad_node", "settings", "named"),
    [
        (node("Mystery", "teleport"), {}, ['"Mystery"', "n8n-nodes-base.teleport"]),
        (node("Future", "set", version=9), {}, ['"Future"', "version 9"]),
        (cron("61 * * * *"), {}, ['"Timer"', "61"]),
        (cron("0 0 30 2 *"), {}, ['"Timer"', "expression"]),
        (cron("0 9 * * *"), {"timezone": "Mars/Olympus"}, ["timezone", "Mars/Olympus"]),
        (node("Pause", "wait", {"amount": "soon"}), {}, ['"Pause"', "soon"]),
        (node("Odd", "webhook", {"path": "odd", "options": ["rawBody"]}), {}, ['"Odd"', "layout"]),
        (node("Twin", "webhook", {"path": "half", "httpMethod": "POST"}), {}, ['"Twin"', "also listens"]),
    ],
)
def test_what_cannot_run_is_named_and_nothing_is_half_published(server, shared_cluster, bad_node, settings, named):
    workflow_id = server.create(chain(webhook("half"), bad_node, **settings))
    refusal = server.api("POST", f"/workflows/{workflow_id}/publish")
    assert refusal.status == 400
    assert all(part in refusal.json["message"] for part in named), refusal.json
    assert server.api("GET", f"/workflows/{workflow_id}").json["active"] is False
    assert server.call("half").status == 404
    assert shared_cluster.column("select type from onceward.events where subject = $1", workflow_id) == [
        "workflow.saved"
    ]


def test_an_update_that_cannot_be_published_leaves_the_old_version_serving(server):
    server.publish(replying("taken", 0))
    path = f"/workflows/{server.publish(replying('mine', 1))}"
    before = server.api("GET", path).json
    assert server.api("PUT", path, replying("taken", 2)).status == 409
    assert server.api("PUT", path, chain(webhook("mine"), node("Mystery", "teleport"))).status == 400
    assert server.api("GET", path).json == before
    assert (server.call("mine").json, server.call("taken").json) == ({"version": 1}, {"version": 0})


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"nodes": [', "not valid JSON"),
        (b"[" * 100_000, "nested"),
        (b"[]", "object"),
        ({"name": "x"}, "nodes"),
        ({"nodes": [{"name": "Half"}]}, 'node "Half": type'),
        ({"nodes": [{"name": "a\0b", "type": "x"}]}, "name"),
        ({"nodes": [{"name": "a\ud83d", "type": "x"}]}, "name"),
        ({"nodes": [webhook(), webhook()]}, "same name"),
        ({"nodes": [webhook()], "connections": {"Webhook": [1]}}, 'node "Webhook": its connections'),
        ({"nodes": [], "name": "a\0b"}, "name"),
    ],
)
def test_a_malformed_workflow_is_refused_with_its_cause(server, body, named):
    refusal = server.api("POST", "/workflows", body)
    assert refusal.status == 400
    assert named in refusal.json["message"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/workflows/unknown", 404),
        ("/workflows/a%00b", 400),
        ("/workflows?name=%00", 400),
        ("/workflows?limit=0", 400),
        ("/workflows?cursor=nonsense", 400),
        ("/executions/999999999", 404),
        (f"/executions/{10**30}", 400),
        ("/executions?workflowId=%00", 400),
        ("/executions?cursor=nonsense", 400),
    ],
)
def test_a_bad_address_is_the_callers_fault(server, path, status):
    assert server.api("GET", path).status == status


def test_a_filter_that_only_n8n_has_is_refused_and_does_not_match_everything(server):
    name = "projectId"
    refused = server.api("GET", f"/workflows?{name}=staging")

    assert (refused.status, refused.json["message"].partition(":")[0]) == (400, name)
    assert server.api("GET", f"/workflows?{name}=").status == 200


@pytest.mark.parametrize("version_id", ["", 0, False, [], {}])
def test_an_empty_version_id_does_not_publish_the_draft(server, version_id):
    workflow_id = server.create(replying("empty-version", 1))

    assert server.api("POST", f"/workflows/{workflow_id}/publish", {"versionId": version_id}).status == 400
    assert not server.api("GET", f"/workflows/{workflow_id}").json["active"]
