"""Messages between workflows and their senders."""

import json

import pytest

from tests.support.cluster import onceward
from tests.support.crashes import crash_before_commit
from tests.support.waiting import eventually
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    graph,
    manual,
    send_message,
    wait_for_message,
)

KEY = "={{ $json.key }}"


def receiver(**parameters):
    nodes = [called(), wait_for_message("paid", KEY, **parameters), edit_fields("Late", {"late": KEY})]
    return graph(nodes, [("Start", "Receive"), ("Receive", "Late", 1)])


def types_of(cluster, message_id):
    return cluster.column("select type from onceward.events where stream = $1 order by seq", f"message:{message_id}")


def outputs_of(server, execution_id, name="Receive"):
    (run,) = server.execution(execution_id)["data"]["resultData"]["runData"][name]
    return [[(item["json"], item["pairedItem"]["item"]) for item in items] for items in run["data"]["main"]]


@pytest.fixture(scope="module")
def patient(server):
    return server.publish(receiver())


def test_each_item_takes_one_message_or_leaves_by_the_second_output(cluster):
    server = cluster.start()
    server.send("paid", "2", {"sum": 2})
    items = [{"key": 1}, {"key": 2}, {"key": 3}, {"key": 1}]
    execution_id = server.begin(server.publish(receiver(timeout=2, unit="hours")), items)
    cluster.wait_for_waiters(execution_id, 3)
    server.send("paid", 3, "three")
    cluster.wait_for_waiters(execution_id, 2)
    server.execution(execution_id, until=["waiting"])
    server.kill()
    assert cluster.command("rebuild").returncode == 0
    assert cluster.command("send", "paid", "1", "--data", '{"sum": 1}').returncode == 0
    server = cluster.start()
    cluster.wait_for_waiters(execution_id, 1)
    cluster.advance_clock(7201)
    received, late = outputs_of(server, execution_id)
    assert (received, late) == ([({"sum": 1}, 0), ({"sum": 2}, 1), ({"$value": "three"}, 2)], [({"key": 1}, 3)])


def test_the_node_sends_each_item_once_also_when_it_is_retried(server, patient):
    sender = server.publish(chain(called(), send_message("paid", KEY)))
    failed = server.begin(sender, [{"key": "a", "n": 1}, {"key": "a", "n": 2}, {"n": 3}])
    assert "key must be text or a number" in server.result(failed)["error"]["message"]
    assert server.api("POST", f"/executions/{failed}/retry").json["status"] == "error"
    server.send("paid", "a", {"n": "last"})
    taken = server.result(server.begin(patient, [{"key": "a"}] * 3))["result"]
    assert [each["n"] for each in taken] == [1, 2, "last"]


@pytest.mark.parametrize(
    ("item", "cause"), [({"seconds": 1}, "key must be text or a number"), ({"key": "k"}, "gives no value")]
)
def test_an_expression_that_gives_nothing_fails_the_wait(server, item, cause):
    workflow_id = server.publish(receiver(timeout="={{ $json.seconds }}"))
    assert cause in server.result(server.begin(workflow_id, item))["error"]["message"]


def test_a_repeat_counts_once_also_after_the_message_is_taken(server, shared_cluster, patient):
    def send(key="once"):
        return server.api("POST", "/messages", {"name": "paid", "key": key}, {"idempotency-key": "k"}).json

    replies = [each.result() for each in [shared_cluster.background(send) for _ in range(6)]]
    assert (len({each["messageId"] for each in replies}), sum(each["isNew"] for each in replies)) == (1, 1)
    server.result(server.begin(patient, {"key": "once"}))
    by_command = shared_cluster.command("send", "paid", "once", "--idempotency-key", "k", "--json")
    assert json.loads(by_command.stdout) == send() == {**replies[0], "isNew": False}
    assert send("another mailbox")["isNew"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "name: is required"),
        ({"name": " "}, "1 to 200 characters"),
        ({"name": "a\x00"}, "1 to 200 characters"),
        ({"name": "a", "key": {"id": 1}}, "key: must be text or a number"),
        ({"name": "a", "data": "x" * 2**20}, "the limit is 1,048,576"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(server, body, cause):
    reply = server.api("POST", "/messages", body)
    assert (reply.status, cause in reply.json["message"]) == (400, True)


def test_any_text_survives_as_a_key_and_as_data(server, patient):
    odd = "\x00 \ud800 é"
    server.send("paid", odd, {"odd": odd})
    assert server.result(server.begin(patient, {"key": odd}))["result"] == [{"odd": odd}]


def test_the_oldest_waiter_is_woken_and_no_other(server, shared_cluster, patient):
    waiting = []
    for _ in range(3):
        waiting.append(server.begin(patient, {"key": "line"}))
        server.execution(waiting[-1], until=["waiting"])
    server.send("paid", "line")
    assert server.result(waiting[0])["status"] == "success"
    assert "message.arrived" not in shared_cluster.event_types(waiting[2])


def test_a_waiter_that_cannot_come_does_not_keep_the_message_from_the_next(server, shared_cluster, patient, workers):
    worker = workers.start("mail", server)
    server.execution(stranded := server.begin("collect", {"key": "k"}), until=["waiting"])
    worker.stop()
    able = server.begin(server.publish(chain(called(), wait_for_message("parcel", "k"))))
    shared_cluster.wait_for_waiters(able)
    server.send("parcel", "k", {"n": 1})
    assert server.result(able)["result"] == [{"n": 1}]
    workers.start("mail", server)
    shared_cluster.wait_for_waiters(stranded)
    server.send("parcel", "k", {"n": 2})
    assert server.result(stranded)["result"] == [{"n": 2}]


def test_kill_9_before_each_commit_loses_no_message_and_doubles_none(cluster):
    server = cluster.start()
    workflow_id = server.publish(chain(called(), wait_for_message("in"), send_message("out")))
    server.send("in", data={"seq": 0})
    server.result(server.begin(workflow_id))
    commits = cluster.column(
        "select max(seq) from onceward.events where starts_with(stream, 'execution:') group by txn::text order by 1"
    )
    assert len(commits) == 4

    for seq in commits[:-1]:
        server.send("in", data={"seq": seq})
        with crash_before_commit(cluster, server, after_seq=seq):
            cluster.background(server.begin, workflow_id)
        (execution_id,) = cluster.column("select id from onceward.executions where status = 'running'")
        server = cluster.start()
        assert server.result(execution_id)["result"] == [{"seq": seq}]
    collector = server.publish(chain(called(), wait_for_message("out", timeout=0)))
    assert server.result(server.begin(collector, [{}] * 9))["result"] == [{"seq": seq} for seq in (0, *commits[:-1])]


def test_an_early_message_rests_for_its_lifetime_then_expires_and_is_removed(cluster):
    server = cluster.start(retain_succeeded="1d")
    workflow_id = server.publish(receiver(timeout=0))
    taken, left = (server.send("paid", key, {"key": key}) for key in ("taken", "left"))
    eventually(lambda: types_of(cluster, left)[-1] == "message.offered")
    cluster.advance_clock(7 * 86400 - 600)
    assert server.result(server.begin(workflow_id, {"key": "taken"}))["result"] == [{"key": "taken"}]
    assert (types_of(cluster, taken)[-1], len(types_of(cluster, left))) == ("message.taken", 2)
    cluster.advance_clock(600)
    eventually(lambda: types_of(cluster, left)[-1] == "message.expired")
    assert server.result(server.begin(workflow_id, {"key": "left"}))["result"] == [{"late": "left"}]
    server.kill()
    cluster.advance_clock(86401)
    cluster.start(retain_succeeded="1d")
    eventually(lambda: types_of(cluster, left) == types_of(cluster, taken) == [])


def test_erasing_the_receiver_leaves_nothing_of_the_message(server, shared_cluster):
    def traces():
        query = "select count(*) from onceward.events where data::text || facts::text ~ 'private-(key|data)'"
        return shared_cluster.column(query)[0]

    server.send("paid", "private-key", "private-data")
    execution_id = server.begin(
        server.publish(chain(called(), wait_for_message("paid", KEY), fail())), {"key": "private-key"}
    )
    assert (server.result(execution_id)["status"], traces() > 1) == ("error", True)
    assert server.api("DELETE", f"/executions/{execution_id}").status == 200
    assert traces() == 0


def test_verify_notices_lost_rows_and_rebuild_brings_them_back(cluster):
    server = cluster.start()
    message_id, execution_id = server.send("other"), server.begin(server.publish(receiver()), {"key": 1})
    cluster.wait_for_waiters(execution_id)
    cluster.execute("delete from onceward.messages; delete from onceward.waiters")
    report = cluster.command("verify")
    assert f"message:{message_id}: its row in messages is missing" in report.stdout + report.stderr
    assert f"execution:{execution_id}: its wait at step 0 is missing" in report.stdout + report.stderr
    assert cluster.command("rebuild").returncode == 0
    server.send("paid", 1)
    assert server.result(execution_id)["status"] == "success"


def test_onceward_run_delivers_a_childs_message(tmp_path):
    child = chain(called(), send_message("done", data="={{ {by: 'child'} }}")) | {"id": "child"}
    parent = chain(manual(), call_workflow("child", waits=False), wait_for_message("done"))
    for name, document in (("child", child), ("parent", parent)):
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    ran = onceward("run", tmp_path / "parent.json", "--with", tmp_path / "child.json", data_dir=tmp_path / "none")
    assert json.loads(ran.stdout)["output"] == [{"by": "child"}]
