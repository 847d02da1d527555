from urllib.parse import quote

import pytest

from app.services import integrity
from tests.support.cluster import last_output
from tests.support.workflows import chain, edit_fields, http_post, labelling, node, webhook


@pytest.fixture(scope="module")
def server(shared_cluster):
    return shared_cluster.start(blob_threshold=1024)


def found(server, query):
    reply = server.api("GET", f"/executions?{query}")
    assert reply.status == 200, reply.body
    return [each["id"] for each in reply.json["data"]]


def code(name, script):
    return node(name, "code", {"jsCode": script}, version=2)


def test_executions_are_found_by_their_labels(server):
    server.publish(chain(webhook("orders"), labelling("Label", order="={{ $json.body.order }}", shop="north")))
    first, second, odd = (server.call("orders", {"order": each}).execution_id for each in (4711, "north", "a=\0" * 300))
    assert found(server, "label=order=4711") == found(server, "label=4711&label=shop=north") == [first]
    assert found(server, "label=north") == [odd, second, first]
    assert found(server, "label=order=north") == [second]
    assert found(server, "label=shop=4711") == found(server, "label=4711&status=error") == []
    (listed,) = server.api("GET", "/executions?label=order=" + quote("a=\0" * 300)).json["data"]
    assert listed["customData"] == {"order": ("a=\0" * 300)[:512], "shop": "north"}


def test_expressions_and_scripts_share_the_labels_and_a_retry_keeps_them(server):
    script = """
        const data = $execution.customData;
        data.setAll({ b: Object.keys(data.getAll()).length + 1, none: null, ["k".repeat(60)]: "long" });
        for (let n = 0; n < 20; n++) data.set(`n${n}`, n);
        data.set("a", data.get("a") + data.get("b") + typeof data.get("toString"));
        throw new Error("after labelling");
    """
    first = edit_fields(
        "First", {"got": "={{ $execution.customData.set('a', 'x') ?? $execution.customData.get('a') }}"}
    )
    server.publish(chain(webhook("scripted"), first, code("Code", script)))
    execution = server.execution(server.call("scripted").execution_id)
    assert "after labelling" in execution["data"]["resultData"]["error"]["message"]
    assert execution["data"]["resultData"]["runData"]["First"][0]["data"]["main"][0][0]["json"] == {"got": "x"}
    assert execution["customData"] == {"a": "x2undefined", "b": "2", "k" * 50: "long"} | {
        f"n{n}": str(n) for n in range(7)
    }
    retry = server.api("POST", f"/executions/{execution['id']}/retry").json
    assert retry["customData"]["a"] == "x2undefined11undefined"
    assert found(server, "label=n0=0&mode=retry") == [retry["id"]]


def test_an_execution_is_found_by_its_callers_key_and_by_the_key_that_it_sent(server, recording_upstream):
    server.publish(chain(webhook("keyed"), http_post("Call", f"{recording_upstream.url}/call")))
    made = [server.call("keyed", headers={"idempotency-key": key}).execution_id for key in ("k1", "k12")]
    assert [found(server, f"idempotencyKey={key}") for key in ("k1", "k12", "k", "%00")] == [made[:1], made[1:], [], []]
    assert [found(server, f"idempotencyKey={call.key}") for call in recording_upstream.calls] == [made[:1], made[1:]]


def test_an_execution_is_shown_as_of_any_of_its_events(server):
    server.publish(chain(webhook("past"), labelling("Label", step="one"), edit_fields("Reply", {"ok": True})))
    execution_id = server.call("past").execution_id
    events = server.api("GET", f"/events?executionId={execution_id}").json["data"]
    states = [server.api("GET", f"/executions/{execution_id}?asOf={event['id']}").json for event in events]
    assert [
        (each["status"], each["customData"], each["data"]["resultData"]["lastNodeExecuted"]) for each in states
    ] == [
        ("running", {}, "Webhook"),
        ("running", {"step": "one"}, "Webhook"),
        ("running", {"step": "one"}, "Label"),
        ("running", {"step": "one"}, "Reply"),
        ("running", {"step": "one"}, "Reply"),
        ("success", {"step": "one"}, "Reply"),
    ]
    assert last_output(states[-1]) == [{"ok": True}]
    listed = server.api("GET", f"/executions/{execution_id}").json
    assert listed == {name: states[-1][name] for name in listed}
    refused = server.api("GET", f"/executions/{execution_id}?asOf={int(events[-1]['id']) + 1}")
    assert (refused.status, refused.json["message"][:5]) == (400, "asOf:")


@pytest.mark.parametrize("query", ["status=fine", "mode=webhook,x", "since=2h", "workflowId=%00", "scheduleId=nobody"])
def test_a_bad_filter_is_named(server, query):
    reply = server.api("GET", f"/executions?{query}")
    assert (reply.status, reply.json["message"].partition(":")[0]) == (400, query.partition("=")[0])


def test_verify_notices_wrong_labels_and_rebuild_restores_them(server, shared_cluster):
    server.publish(chain(webhook("checked"), labelling("Label", kept="1", lost="2")))
    execution_id = server.call("checked").execution_id
    shared_cluster.execute("""
        update onceward.labels set value = 'other' where key = 'kept';
        update onceward.labels set execution_id = 0 where key = 'lost'
    """)
    assert shared_cluster.on_database(integrity.verify).problems == [
        f"execution:{execution_id}: its label 'kept' has value other where the log gives 1",
        f"execution:{execution_id}: its label 'lost' is missing",
        "execution:0: has a row in labels but no events",
    ]
    shared_cluster.on_database(lambda database: integrity.rebuild(database, 120))
    assert found(server, "label=kept=1&label=lost=2") == [execution_id]
