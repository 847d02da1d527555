import asyncio

import pytest

from tests.support.relay import Relay
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import node

LISTENING = "from pg_stat_activity where datname = current_database() and application_name = 'onceward-workflow'"


@pytest.fixture
def workflow(shared_cluster, server):
    relay = Relay(shared_cluster.database_url)
    door = shared_cluster.wait(asyncio.start_server(relay.serve, "127.0.0.1", 0))
    credentials = credential(server, "postgres", host="127.0.0.1", port=door.sockets[0].getsockname()[1], **relay.login)
    parameters = {"triggerMode": "listenTrigger", "channelName": "Chan"}
    workflow = Watched(shared_cluster, server, node("Rows", "postgresTrigger", parameters, credentials=credentials))
    workflow.wait_for("listener.connected")
    yield workflow
    workflow.do("unpublish")
    eventually(lambda: not shared_cluster.rows(f"select pid {LISTENING}"))
    door.get_loop().call_soon_threadsafe(door.close)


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
