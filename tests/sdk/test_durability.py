"""Workers and servers that die, stop, change and misbehave."""

import json
import re
import signal

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from tests.support.cluster import API_KEY, last_output
from tests.support.waiting import eventually
from tests.support.workflows import chain, webhook


def the_execution(cluster):
    return eventually(lambda: cluster.column("select id from onceward.executions"))[0]


def dial(server, key=API_KEY):
    return connect(f"ws{server.url[4:]}/api/v1/workers/connect", additional_headers={"x-n8n-api-key": key}, proxy=None)


def test_no_finished_step_runs_again_when_the_worker_and_then_the_server_are_killed(cluster, workers):
    server = cluster.start()
    worker = workers.start("shop", server)
    cluster.background(server.call, "three", "n")
    workers.wait_for("n", "b")
    worker.kill()
    worker = workers.start("shop", server)
    workers.wait_for("n", "b", times=2)
    server.kill()
    workers.open_gate("n")  # so the step ends while there is no server to tell
    cluster.expire_leases(server)
    server = cluster.start("--port", server.url.rpartition(":")[2])
    assert last_output(server.execution(the_execution(cluster))) == [{"$value": ["a", "b", "c"]}]
    assert workers.marks("n") == ["a", "b", "b", "c"]


def test_a_worker_that_is_told_to_stop_finishes_its_step_and_hands_over(cluster, workers):
    server = cluster.start()
    leaving = workers.start("shop", server)
    call = cluster.background(server.call, "three", "n")
    workers.wait_for("n", "b")
    leaving.process.terminate()
    eventually(lambda: "draining" in leaving.output)
    workers.open_gate("n")
    assert (leaving.process.wait(), workers.marks("n")) == (0, ["a", "b"])
    workers.start("shop", server)
    assert (call.result().json, workers.marks("n")) == (["a", "b", "c"], ["a", "b", "c"])


def test_a_server_that_is_told_to_stop_records_the_running_step(cluster, workers):
    server = cluster.start(shutdown_seconds=20)
    workers.start("shop", server)
    cluster.background(server.call, "three", "n")
    workers.wait_for("n", "b")
    server.process.terminate()
    eventually(lambda: server.logged("stopping"))
    workers.open_gate("n")
    assert server.process.wait() == 0
    server = cluster.start()
    workers.start("shop", server)
    assert server.execution(the_execution(cluster))["status"] == "success"
    assert workers.marks("n") == ["a", "b", "c"]


def test_a_replaced_worker_records_nothing(cluster, workers):
    first, second = cluster.start(), cluster.start()
    replaced = workers.start("shop", first)
    cluster.background(first.call, "three", "n")
    workers.wait_for("n", "b")
    first.freeze()
    replaced.process.send_signal(signal.SIGSTOP)
    cluster.expire_leases(first)
    workers.open_gate("n")
    workers.start("shop", second)
    assert second.execution(execution_id := the_execution(cluster))["status"] == "success"
    first.thaw()
    replaced.process.send_signal(signal.SIGCONT)
    eventually(lambda: first.logged("a task was taken away"))
    assert (workers.marks("n"), cluster.event_types(execution_id).count("step.finished")) == (["a", "b", "b", "c"], 3)


def test_a_worker_takes_no_more_than_its_concurrency(cluster, workers):
    server = cluster.start()
    workers.start("shop", server, "--concurrency", 2)
    calls = [cluster.background(server.call, "three", "n") for _ in range(5)]
    eventually(lambda: cluster.column("select count(*) from onceward.events where facts->>'reason' = 'worker'")[0] >= 3)
    assert workers.marks("n").count("a") == 2
    workers.open_gate("n")
    assert [call.result().status for call in calls] == [200] * 5


def test_a_stuck_function_leaves_room_on_its_worker_and_is_named_as_the_holder(cluster, workers):
    def held():
        return re.findall(rb'onceward_budget_held{budget="worker [^"]+",(.*)', server.request("GET", "/metrics").body)

    server = cluster.start()
    worker = workers.start("shop", server, "--concurrency", 3)
    calls = [cluster.background(server.call, "three", "n") for _ in range(5)]
    eventually(lambda: held() == [b'workflow="three"} 2.0'])
    assert server.call("bill", {"id": "o"}).json["order"] == "o"
    workers.open_gate("n")
    assert [call.result().status for call in calls] == [200] * 5
    worker.stop()
    eventually(lambda: b'budget="worker ' not in server.request("GET", "/metrics").body)


def test_new_code_takes_over_executions_that_are_under_way(cluster, workers):
    server = cluster.start()
    old = workers.start("shop", server)
    changes = {"insert": "insert", "keep": "arguments", "send": "arguments", "mend": "arguments"}
    ids = {name: server.call("deploy", {"name": name, "change": each}).execution_id for name, each in changes.items()}
    old.stop()
    new = workers.start("shop", server, RELEASE="2")
    cluster.advance_clock(86401)

    def retried(name, **options):
        failed = server.execution(ids[name])
        assert 'the step "charge" does not match' in failed["data"]["resultData"]["error"]["message"]
        assert workers.marks(name) == ["charge"]
        return server.api("POST", f"/executions/{ids[name]}/retry", options).json["id"]

    assert (server.execution(ids["insert"])["status"], workers.marks("insert")) == ("success", ["charge", "check"])
    retries = [retried("keep", changedWrites="keep"), retried("send", changedWrites="send")]
    assert [last_output(server.execution(each)) for each in retries] == [[{"$value": "charge"}], [{"$value": "other"}]]
    server.execution(ids["mend"])
    new.stop()
    workers.start("shop", server)
    mended = retried("mend")
    assert (last_output(server.execution(mended)), workers.marks("mend")) == ([{"$value": "charge"}], ["charge"])


@pytest.mark.parametrize(
    "nonsense",
    [
        "not JSON",
        '[{"type": "dance"}]',
        '[{"type": "finished", "run": 1, "key": "k", "name": "\\u0000", "kind": "step", "outcome": {"result": 1}}]',
        '[{"type": "finished", "run": 1, "key": "k", "name": "a", "kind": "step", "outcome": {}}]',
        '[{"type": "returned", "run": 1, "result": ' + "[" * 100_000 + "]" * 100_000 + "}]",
    ],
    ids=["text", "type", "name", "outcome", "depth"],
)
def test_a_worker_that_speaks_nonsense_is_dropped_and_loses_no_work(server, shared_cluster, workers, nonsense):
    workers.start("shop", server).stop()
    with dial(server) as impostor:
        impostor.send(
            json.dumps([{"type": "hello", "protocol": 1, "name": "x", "concurrency": 1, "functions": ["bill"]}])
        )
        call = shared_cluster.background(server.call, "bill", {"id": "o"})
        assert json.loads(impostor.recv())[0]["type"] == "start"
        impostor.send(nonsense)
        with pytest.raises(ConnectionClosedError, match="1008"):
            impostor.recv()
    workers.start("shop", server)
    assert call.result().json["order"] == "o"


def test_only_a_full_key_may_be_a_worker(server, workers):
    reader = server.api("POST", "/keys", {"name": "reader", "readOnly": True}).json["key"]
    for key in (reader, "wrong"):
        with pytest.raises(InvalidStatus):
            dial(server, key)
        refused = workers.launch("shop", server, ONCEWARD_API_KEY=key)
        assert (refused.process.wait(), "key" in refused.output) == (1, True)


def test_a_function_does_not_replace_a_workflow_that_has_its_name_as_an_id(cluster, workers, tmp_path):
    (tmp_path / "bill.json").write_text(json.dumps(chain(webhook()) | {"id": "bill", "name": "bill"}))
    server = cluster.start("--load", tmp_path / "bill.json")
    refused = workers.launch("shop", server)
    assert (refused.process.wait(), "another name" in refused.output) == (1, True)


def test_without_a_worker_work_waits_unclaimed_and_status_says_so(cluster, workers):
    server = cluster.start()
    workers.start("shop", server).stop()
    calls = [cluster.background(server.call, "bill", {"id": each}) for each in "ab"]

    def stuck():
        return [
            (each["standing"], each["count"])
            for each in json.loads(cluster.command("status", "--json").stdout)["stuck"]
        ]

    eventually(lambda: stuck() == [("unserved", 2)])
    assert cluster.column("select distinct state from onceward.tasks where kind = 'execution'") == ["waiting"]
    cancelled = server.api("POST", f"/executions/{the_execution(cluster)}/stop").json["id"]
    assert server.execution(cancelled)["status"] == "canceled"
    workers.start("shop", cluster.start("--role", "webhook"))
    assert sorted(call.result().status for call in calls) == [200, 500]
