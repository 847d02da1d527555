"""Each test looks for its marker in every column of every table."""

import asyncio
import json
import secrets
from contextlib import closing

import asyncpg
import pytest

from app.services import integrity
from app.services.executions.erasure import GRACE, erase_unsaved
from scheduler.blobs.keeper import REFUSED_GRACE
from scheduler.log import Log
from scheduler.retention import sweep
from scheduler.wakeups import Wakeups
from tests.compatibility.stored_log import LOGS, load
from tests.support.cluster import Cluster
from tests.support.console import logged_in
from tests.support.postgres import query
from tests.support.storage import DAY
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, fail, http_post, labelling, node, wait, webhook

ECHO = "={{ $('Webhook').item.json.body.mark }}"


@pytest.fixture
def mark():
    return f"mark{secrets.token_hex(8)}"


def tables_with(cluster, mark):
    tables = cluster.column("select tablename from pg_tables where schemaname = 'onceward'")
    holds = "select exists (select from onceward.{} t where strpos(t::text, $1) + strpos(t::text, $2) > 0)"
    return {table for table in tables if cluster.column(holds.format(table), mark, mark.encode().hex())[0]}


def with_log(cluster, work):
    return cluster.on_database(lambda database: work(Log(database, Wakeups(database, "test"), "test")))


def let_the_grace_pass(cluster):
    cluster.advance_clock(GRACE.total_seconds())
    while with_log(cluster, erase_unsaved) == 0:
        pass
    eventually(lambda: not cluster.column("select 1 from onceward.erasures"))  # a server may have taken them


def erasure_of(cluster, execution_id):
    query = "select facts::text from onceward.events where stream = $1 and type = 'execution.erased'"
    return [json.loads(facts) for facts in cluster.column(query, f"execution:{execution_id}")]


def test_unsaved_data_goes_after_a_crash_and_the_run_and_its_key_stay(cluster, mark, recording_upstream, tmp_path):
    (store := tmp_path / "blobs").mkdir()
    front, worker = cluster.start("--role", "webhook", blob_store=store), cluster.start("--role", "worker")
    charge = http_post("Charge", f"{recording_upstream.url}/charge", "={{ $json.body }}")
    respond = node("Respond", "respondToWebhook", {"respondWith": "text", "responseBody": ECHO})
    respond["parameters"]["options"] = {"responseCode": 201}
    limit = {"concurrency": {"limit": 1, "key": "={{ $json.body.mark }}"}}
    nodes = webhook(mode="responseNode"), labelling("Label", mark=ECHO), charge, respond
    front.publish(chain(*nodes, saveDataSuccessExecution="none", onceward=limit))
    call = {"mark": mark, "large": mark * 20_000}, {"idempotency-key": "one"}
    first = front.call("in", *call)
    assert (first.status, first.body.decode()) == (201, mark)
    cluster.wait_for_event(first.execution_id, "execution.finished")
    worker.kill()
    front.kill()
    with_log(cluster, erase_unsaved)
    assert tables_with(cluster, mark) == {"events", "labels", "blobs"}
    assert list(store.glob("*/*"))

    let_the_grace_pass(cluster)
    assert tables_with(cluster, mark) == set()
    assert erasure_of(cluster, first.execution_id) == [{"setting": "saveDataSuccessExecution"}]
    server = cluster.start()
    eventually(lambda: not list(store.glob("*/*")))
    repeat = server.call("in", *call)
    assert (repeat.status, repeat.execution_id) == (201, first.execution_id)
    assert "erased" in repeat.json["message"]
    assert len(recording_upstream.calls) == 1
    cluster.advance_clock(REFUSED_GRACE.total_seconds())
    with_log(cluster, lambda log: log.blobs.collect())
    eventually(lambda: not tables_with(cluster, mark))  # the repeat's own body

    assert cluster.on_database(integrity.verify).problems == []
    cluster.on_database(lambda database: integrity.rebuild(database, lease_seconds=120))
    assert (cluster.column("select status from onceward.executions"), tables_with(cluster, mark)) == (
        ["success"],
        set(),
    )
    cluster.advance_clock(3 * 86400)
    for age_class in ("history", "succeeded"):
        cluster.on_database(lambda database, each=age_class: sweep(database, each, DAY))
    assert cluster.event_types(first.execution_id) == []


@pytest.mark.parametrize(
    ("settings", "erased"),
    [
        ({"saveDataSuccessExecution": "all", "saveManualExecutions": True, "redactionPolicy": "none"}, set()),
        ({"saveDataSuccessExecution": "None ", "saveDataErrorExecution": "DEFAULT"}, {"success"}),
        ({"saveDataErrorExecution": "none"}, {"error"}),
        ({"saveManualExecutions": False}, {"manual"}),
        ({"redactionPolicy": "non-manual"}, {"success", "error"}),
        ({"redactionPolicy": "manual-only"}, {"manual"}),
        ({"redactionPolicy": "all"}, {"success", "error", "manual"}),
    ],
)
def test_each_setting_erases_its_kind_of_execution(server, shared_cluster, mark, settings, erased):
    path = secrets.token_hex(4)
    good = server.publish(chain(webhook(path), **settings))
    server.publish(chain(webhook(f"{path}-bad"), fail(ECHO), **settings))
    manual = server.api("POST", f"/workflows/{good}/run", {"input": {"mark": f"{mark}manual"}})
    ids = {
        "success": server.call(path, {"mark": f"{mark}success"}).execution_id,
        "error": server.call(f"{path}-bad", {"mark": f"{mark}error"}).execution_id,
        "manual": manual.json["executionId"],
    }
    for each in ids.values():
        shared_cluster.wait_for_event(each, "execution.finished")
    let_the_grace_pass(shared_cluster)
    assert {kind for kind in ids if not tables_with(shared_cluster, mark + kind)} == erased


def test_a_misspelt_value_is_not_published_and_leaves_the_version_readable(server):
    workflow_id = server.create(chain(webhook("misspelt"), saveDataSuccessExecution="never", redactionPolicy=[1]))
    refused = server.api("POST", f"/workflows/{workflow_id}/publish")
    assert refused.status == 400
    assert (
        'saveDataSuccessExecution: must be one of all, none, true, false or DEFAULT, not "never"'
        in (refused.json["message"])
    )
    assert server.api("GET", f"/workflows/{workflow_id}").status == 200


def test_an_update_can_change_no_event_of_an_execution_that_is_not_erased(server, shared_cluster):
    server.publish(chain(webhook("kept")))
    stream = f"execution:{server.call('kept').execution_id}"
    update = f"update onceward.events set data = '[]' where stream = '{stream}'"
    for script in (update, f"set local onceward.erasing = on; {update}"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            shared_cluster.execute(script)


def test_a_workflow_of_0_1_0_is_honoured_with_the_executions_that_it_has_had(database_url, tmp_path):
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        seconds_to_then = runner.run(load(LOGS / "0.1.0.sql", database_url, "http://127.0.0.1:1"))
    before = '"settings":{'
    after = before + '"saveDataSuccessExecution":"none","saveDataErrorExecution":"sometimes",'
    edit = "update onceward.workflow_versions set document = replace(document::text, $1, $2)::json"
    query(database_url, edit, before, after)
    with closing(Cluster(database_url, tmp_path)) as cluster:
        cluster.advance_clock(seconds_to_then)
        let_the_grace_pass(cluster)
        of_users = "select id from onceward.executions where workflow_id <> '~http'"
        succeeded = cluster.column(f"{of_users} and status = 'success' and mode <> 'manual' order by id")
        assert len(succeeded) > 1
        assert cluster.column(f"{of_users} and onceward.erased_at(id) is not null order by id") == succeeded


def test_an_operator_erases_an_execution_and_everything_shows_it_so(server, shared_cluster, mark):
    workflow_id = server.publish(chain(webhook("asked"), labelling("Label", mark=ECHO), fail(ECHO)))
    execution_id = server.call("asked", {"mark": mark}).execution_id
    path = f"/executions/{execution_id}"
    server.execution(execution_id)
    reader = server.api("POST", "/keys", {"name": "reader", "readOnly": True}).json["key"]
    assert server.request("DELETE", f"/api/v1{path}", None, {"x-n8n-api-key": reader}).status == 403

    first, again = (server.api("DELETE", path).json for _ in range(2))
    assert (first["id"], first["status"], first["customData"], again) == (int(execution_id), "error", {}, first)
    assert (tables_with(shared_cluster, mark), erasure_of(shared_cluster, execution_id)) == (
        set(),
        [{"actor": "key:default"}],
    )
    (listed,) = server.api("GET", f"/executions?workflowId={workflow_id}&includeData=true").json["data"]
    assert (listed["erasedAt"], listed["data"]) == (first["erasedAt"], {"resultData": {"runData": {}}})
    assert shared_cluster.column("select erased_at from onceward.v_executions where id = $1", first["id"]) != [None]
    assert "data erased, asked for by key:default" in shared_cluster.command("show", execution_id).stdout
    page = logged_in(server).text(path)
    assert ("have been erased" in page, "Retry" in page, "Fork" in page) == (True, False, False)

    for action, body in (
        (f"{path}/retry", {}),
        (f"{path}/fork", {"node": "Label"}),
        (f"/workflows/{workflow_id}/run", {"reuse": execution_id}),
    ):
        refused = server.api("POST", action, body)
        assert (refused.status, refused.json["message"]) == (
            409,
            f"the data of execution {execution_id} has been erased",
        )
    (verdict,) = server.api("POST", "/executions/retry", {"workflowId": workflow_id, "dryRun": True}).json["data"]
    assert verdict["outcome"] == "skipped"
    assert server.request("POST", f"/webhook-waiting/{execution_id}?signature={'a' * 64}", {}).status == 404


def test_only_what_has_ended_can_be_erased(server, shared_cluster, mark):
    server.publish(chain(webhook("waits", "onReceived"), wait("Wait", 86400)))
    execution_id = server.call("waits", {"mark": mark}).execution_id
    server.execution(execution_id, until=["waiting"])
    assert [server.api("DELETE", f"/executions/{each}").status for each in (execution_id, 10**9)] == [409, 404]
    server.api("POST", f"/executions/{execution_id}/stop")
    logged_in(server).act(f"/executions/{execution_id}/erase")
    assert tables_with(shared_cluster, mark) == set()


def test_the_command_names_the_executions_that_hold_copies(server, shared_cluster, mark):
    child = server.publish(chain(called(), node("Pass", "noOp")))
    handler = server.publish(chain(node("Error", "errorTrigger")))
    server.publish(chain(webhook("family"), call_workflow(child), fail(ECHO), errorWorkflow=handler))
    execution_id = server.call("family", {"mark": mark}).execution_id
    server.execution(execution_id)
    server.api("POST", f"/executions/{execution_id}/retry")
    eventually(lambda: not shared_cluster.column("select 1 from onceward.tasks where kind = 'execution'"))
    left, erased = [execution_id], []
    while left:
        outcomes = json.loads(shared_cluster.command("erase", *left, "--json").stdout)
        erased, left = erased + left, [each for outcome in outcomes for each in outcome["related"]]
    assert (len(erased), tables_with(shared_cluster, mark)) == (5, set())


def test_an_execution_of_a_deleted_workflow_can_be_erased(server, shared_cluster, mark):
    workflow_id = server.publish(chain(webhook("deleted")))
    execution_id = server.call("deleted", {"mark": mark}).execution_id
    server.execution(execution_id)
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert server.api("DELETE", f"/workflows/{workflow_id}").status == 200
    assert (server.api("DELETE", f"/executions/{execution_id}").status, tables_with(shared_cluster, mark)) == (
        200,
        set(),
    )
