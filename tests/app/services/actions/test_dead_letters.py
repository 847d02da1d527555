import pytest

from app.services import integrity
from scheduler.worker.reaper import DEAD_AFTER
from tests.support.crashes import add_fruitless_claims
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, http_post, node, wait_for_call, webhook


@pytest.fixture
def kill(shared_cluster, server):
    """Makes a dead letter of an execution that waits."""

    def kill(execution_id):
        server.execution(execution_id, until=["waiting"])
        add_fruitless_claims(shared_cluster, execution_id, DEAD_AFTER)
        assert server.execution(execution_id)["status"] == "crashed"
        return execution_id

    return kill


def waiting(path, **settings):
    return chain(webhook(path, "onReceived"), wait_for_call(), **settings)


def only_execution(server, workflow_id):
    return eventually(lambda: server.api("GET", f"/executions?workflowId={workflow_id}").json["data"])[0]["id"]


def act(server, action, execution_id):
    return server.api("POST", f"/executions/{execution_id}/{action}")


def test_a_requeued_dead_letter_queues_for_a_permit_again(shared_cluster, server, kill):
    server.publish(waiting("permit", onceward={"concurrency": 1}))
    dead = kill(server.call("permit").execution_id)
    holder = server.call("permit").execution_id
    server.execution(holder, until=["waiting"])

    requeued = act(server, "requeue", dead).json
    assert (requeued["status"], requeued["stoppedAt"]) == ("new", None)
    assert shared_cluster.on_database(integrity.verify).problems == []
    assert act(server, "requeue", dead).status == act(server, "discard", dead).status == 409
    act(server, "stop", holder)
    server.execution(dead, until=["waiting"])


def test_a_resume_call_to_a_requeued_execution_is_not_answered_with_its_earlier_death(shared_cluster, server, kill):
    link = node("Link", "respondToWebhook", {"respondWith": "json", "responseBody": "={{ [$execution.resumeUrl] }}"})
    server.publish(chain(webhook("revived", "responseNode"), link, wait_for_call(responseMode="lastNode")))
    started = server.call("revived")
    act(server, "requeue", kill(started.execution_id))
    server.execution(started.execution_id, until=["waiting"])
    asked = [f"execution:{started.execution_id}"], ["a call"], [0]
    assert shared_cluster.on_database(lambda database: database.fetch("executions.answers", *asked)) == []
    resumed = server.request("POST", started.json[0].removeprefix(server.url), {"say": "yes"})
    assert (resumed.status, resumed.json["body"]) == (200, {"say": "yes"})


def test_a_parent_that_was_told_of_the_death_is_not_told_again(shared_cluster, server, kill):
    child = server.publish(chain(called(), wait_for_call()))
    tolerant = call_workflow(child, onError="continueRegularOutput")
    server.publish(chain(webhook("told", "onReceived"), tolerant, wait_for_call()))
    parent = server.call("told").execution_id
    dead = kill(only_execution(server, child))
    shared_cluster.wait_for_event(parent, "resume.awaited")

    act(server, "requeue", dead)
    server.execution(dead, until=["waiting"])
    assert act(server, "stop", dead).json["status"] == "canceled"
    assert shared_cluster.event_types(parent).count("child.finished") == 1
    run_data = server.execution(parent, until=["waiting"])["data"]["resultData"]["runData"]
    assert (len(run_data["Child"]), run_data["Wait"][0]["executionStatus"]) == (1, "waiting")


@pytest.mark.parametrize("action", ["discard", "stop"])
def test_a_discarded_dead_letter_ends_with_the_child_that_it_waited_for(server, kill, action):
    child = server.publish(chain(called(), wait_for_call()))
    server.publish(chain(webhook(action, "onReceived"), call_workflow(child)))
    dead = kill(server.call(action).execution_id)
    assert act(server, action, dead).json["status"] == "canceled"
    assert server.execution(only_execution(server, child))["status"] == "canceled"


def test_a_dead_letter_that_was_retried_cannot_be_requeued_as_well(server, kill):
    server.publish(waiting("retried"))
    dead = kill(server.call("retried").execution_id)
    assert act(server, "retry", dead).json["status"] == "waiting"
    assert act(server, "requeue", dead).status == 409


def test_a_deleted_workflow_leaves_no_task_and_no_gate_and_starts_nothing(
    shared_cluster, server, kill, recording_upstream
):
    charge = http_post("Charge", recording_upstream.url)
    workflow_id = server.publish(chain(webhook("deleted", "onReceived"), charge, wait_for_call()))
    kill(server.call("deleted").execution_id)
    server.api("POST", f"/workflows/{workflow_id}/pause")
    server.call("deleted")
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert server.api("DELETE", f"/workflows/{workflow_id}").status == 200

    eventually(lambda: not shared_cluster.column("select stream from onceward.tasks where subject = $1", workflow_id))
    assert shared_cluster.column("select name from onceward.gates where name = 'workflow:' || $1", workflow_id) == []
    assert len(recording_upstream.calls) == 1
