import pytest

from tests.support.relay import relayed
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import node

LISTENING = "from pg_stat_activity where datname = current_database() and application_name = 'onceward-workflow'"


@pytest.fixture
def workflow(shared_cluster, server):
    with relayed(shared_cluster, shared_cluster.database_url) as data:
        parameters = {"triggerMode": "listenTrigger", "channelName": "Chan"}
        trigger = node("Rows", "postgresTrigger", parameters, credentials=credential(server, "postgres", **data))
        workflow = Watched(shared_cluster, server, trigger)
        workflow.wait_for("listener.connected")
        yield workflow
        workflow.do("unpublish")
        eventually(lambda: not shared_cluster.rows(f"select pid {LISTENING}"))


def test_items_are_shaped_as_in_n8n(shared_cluster, workflow):
    shared_cluster.execute("""notify chan, '{"lower":1}'; notify "Chan", 'other'; notify chan; notify chan, 'tëxt'""")
    (sender,) = shared_cluster.column("select pg_backend_pid()")
    assert workflow.items(3) == [
        {"length": length, "processId": sender, "channel": "chan", "payload": payload, "name": "notification"}
        for length, payload in [(25, {"lower": 1}), (14, ""), (19, "tëxt")]
    ]


def test_listening_resumes_after_the_connection_dies(shared_cluster, workflow):
    shared_cluster.rows(f"select pg_terminate_backend(pid) {LISTENING}")
    workflow.wait_for("listener.connected", 2)
    assert [each["error"] for each in workflow.events("listener.failed")] == ["the database closed the connection"]
    shared_cluster.execute("notify chan, 'after'")
    assert [item["payload"] for item in workflow.items(1)] == ["after"]
