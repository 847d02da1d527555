from datetime import timedelta

import pytest

from app.platform.errors import BadInput
from app.platform.settings import read_settings
from app.services.retention import blobs_for, remove_definitions
from scheduler.retention import sweep
from tests.support.cluster import last_output
from tests.support.storage import DAY
from tests.support.waiting import eventually
from tests.support.workflows import chain, labelling, node, wait, webhook

TEXT = "QUJD" * 100_000


def test_a_large_call_crosses_instances_and_outlasts_an_outage_of_the_store(cluster, tmp_path):
    store = tmp_path / "blobs"
    store.mkdir()
    front = cluster.start("--role", "webhook", blob_store=store)
    front.publish(chain(webhook(), node("A", "noOp"), node("B", "noOp")))
    call = cluster.background(front.call, body={"text": TEXT})
    eventually(lambda: cluster.column("select stream from onceward.tasks"))

    away = store.rename(tmp_path / "away")
    worker = cluster.start("--role", "worker")
    eventually(lambda: worker.logged("a blob store is unavailable"))
    assert front.call(body={"text": TEXT}).status == 503
    away.rename(store)

    reply = call.result()
    assert reply.json["body"] == {"text": TEXT}
    assert last_output(front.execution(reply.execution_id))[0]["body"] == {"text": TEXT}
    assert [each for each in cluster.event_types(reply.execution_id) if each.startswith("task.")] == ["task.claimed"]

    hidden = [(file, file.rename(tmp_path / file.name)) for file in list(store.glob("*/*"))]
    broken = front.api("GET", f"/executions/{reply.execution_id}?includeData=true")
    assert (broken.status, f"is missing from {store}" in broken.json["message"]) == (500, True)
    events = front.api("GET", f"/events?executionId={reply.execution_id}").json["data"]
    assert (f"is missing from {store}" in events[0]["dataError"], events[-1]["type"]) == (True, "execution.finished")
    for file, moved in hidden:
        moved.rename(file)


def test_a_server_removes_old_executions_and_deleted_workflows_but_nothing_in_use(cluster):
    server = cluster.start()
    live = server.publish(chain(webhook("live"), labelling("A", order="1")))
    first_version = server.api("GET", f"/workflows/{live}").json["versionId"]
    succeeded = server.call("live").execution_id
    server.api("PUT", f"/workflows/{live}", chain(webhook("live", "onReceived"), wait("Wait", 400 * 86400)))
    waiting = server.call("live").execution_id
    server.execution(waiting, until=["waiting"])
    remember = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "one"}
    stop = node("Stop", "stopAndError", {"errorMessage": "no"})
    doomed = server.publish(chain(webhook("doomed"), node("Seen", "removeDuplicates", remember, version=2), stop))
    server.execution(server.call("doomed").execution_id)
    assert cluster.column("select workflow_id from onceward.static_data") == [doomed]
    server.api("POST", f"/workflows/{doomed}/unpublish")
    server.api("DELETE", f"/workflows/{doomed}")
    server.execution(succeeded)
    server.stop()

    cluster.advance_clock(40 * 86400)
    server = cluster.start(retain_succeeded="7d", retain_failed="50d", retain_history="30d")
    eventually(lambda: server.api("GET", f"/executions/{succeeded}").status == 404)
    eventually(lambda: not cluster.column("select id from onceward.events where stream = $1", f"workflow:{doomed}"))
    cluster.on_database(lambda database: remove_definitions(database, 30 * DAY))
    assert doomed in cluster.column("select id from onceward.workflows")  # its failed execution still names it

    eventually(lambda: cluster.on_database(lambda database: sweep(database, "failed", DAY)) and only(cluster, waiting))
    cluster.on_database(lambda database: remove_definitions(database, 30 * DAY))
    assert cluster.column(
        "select distinct workflow_id from onceward.workflow_versions where workflow_id <> '~http'"
    ) == [live]
    assert cluster.column("select stream from onceward.events where strpos(stream, $1) > 0", doomed) == []
    assert server.api("POST", f"/workflows/{live}/publish", {"versionId": first_version}).status == 200
    assert server.call("live").status == 200


def only(cluster, execution_id):
    return cluster.column("select id::text from onceward.executions") == [execution_id]


@pytest.mark.parametrize(
    ("text", "seconds"), [("0s", 0), ("90min", 5400), ("12H", 43200), (" 7 days ", 604800), ("1d", 86400)]
)
def test_an_age_is_a_number_and_a_unit(monkeypatch, text, seconds):
    monkeypatch.setenv("ONCEWARD_RETAIN_SUCCEEDED", text)
    assert read_settings().retain_succeeded == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("RETAIN_FAILED", "30"),
        ("RETAIN_FAILED", "6m"),
        ("RETAIN_FAILED", "-1d"),
        ("RETAIN_HISTORY", "23h"),
        ("BLOB_STORE", "relative/folder"),
        ("BLOB_STORE", "/no/such/folder"),
        ("BLOB_STORE", "s3://bucket-without-keys"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, text):
    monkeypatch.setenv(f"ONCEWARD_{name}", text)
    with pytest.raises(BadInput, match=f"ONCEWARD_{name}"):
        blobs_for(read_settings(), None)


def test_an_execution_whose_blob_is_lost_becomes_a_dead_letter_that_names_it(cluster):
    server = cluster.start()
    server.publish(chain(webhook(mode="onReceived"), wait("Wait", 3600), node("After", "noOp")))
    execution_id = server.call(body={"text": TEXT}).execution_id
    cluster.wait_for_event(execution_id, "execution.waiting")
    cluster.execute("create temp table lost as select * from onceward.blobs; delete from onceward.blobs")

    def is_dead():
        cluster.advance_clock(3600)
        return "task.dead" in cluster.event_types(execution_id)

    eventually(is_dead)
    assert server.api("GET", f"/executions/{execution_id}").json["status"] == "crashed"
    assert "node.finished" not in cluster.event_types(execution_id)
    assert "is missing from onceward.blobs" in server.logged("a task failed")[0]["exception"]
    cluster.execute("insert into onceward.blobs select * from lost")
