import asyncpg
import pytest

from app.services import integrity
from app.services.triggers.listeners import MAX_EVENTS
from tests.support.postgres import WAITING_FOR_A_LOCK
from tests.support.programs import free_port
from tests.support.scrape import metric
from tests.support.servers import self_signed
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import node

ACKNOWLEDGED = "Received PUBACK from onceward"
SENT = "Sending PUBLISH to onceward"


def mqtt(server, broker, topics="orders/#", options=None, **data):
    credentials = credential(server, "mqtt", **{"host": "127.0.0.1", "port": broker.port, **data})
    return node("MQTT", "mqttTrigger", {"topics": topics, "options": options or {}}, credentials=credentials)


def listening(cluster, server, trigger):
    workflow = Watched(cluster, server, trigger)
    workflow.wait_for("listener.connected")
    return workflow


def messages(workflow, count=0):
    return [item["message"] for item in workflow.items(count)]


@pytest.mark.parametrize(
    ("options", "items"),
    [
        ({}, [{"message": '{"a":1}', "topic": "orders/1"}, {"message": "x\0\ufffd", "topic": "orders/1"}]),
        (
            {"jsonParseBody": True},
            [{"message": {"a": 1}, "topic": "orders/1"}, {"message": "x\0\ufffd", "topic": "orders/1"}],
        ),
        ({"jsonParseBody": True, "onlyMessage": True}, [[{"a": 1}], ["x\0\ufffd"]]),
    ],
)
def test_items_are_shaped_as_in_n8n(shared_cluster, server, broker, options, items):
    workflow = listening(shared_cluster, server, mqtt(server, broker, options=options))
    broker.publish("orders/1", b'{"a":1}', b"x\0\xff")
    assert workflow.items(2) == items
    assert [each["status"] for each in workflow.wait_for("execution.finished", 2)] == ["success"] * 2
    workflow.do("unpublish")


def test_a_message_in_latin_1_keeps_its_letters(shared_cluster, server, broker):
    workflow = listening(shared_cluster, server, mqtt(server, broker))
    broker.publish("orders/1", "Küche: 21°C".encode("latin-1"))
    assert messages(workflow, 1) == ["Küche: 21°C"]
    workflow.do("unpublish")


def test_messages_start_in_order_and_add_nothing_to_the_listeners_stream(shared_cluster, server, broker):
    workflow = listening(shared_cluster, server, mqtt(server, broker))
    (task,) = workflow.tasks()
    sent = [str(number) for number in range(200)]
    broker.publish("orders/1", *sent)
    assert messages(workflow, 200) == sent
    types = shared_cluster.column("select type from onceward.events where stream = $1 order by seq", task["stream"])
    assert types == ["listener.opened", "task.claimed", "listener.held", "listener.connected"]
    workflow.do("unpublish")


def test_unpublishing_ends_the_listener_and_the_broker_keeps_what_comes_meanwhile(shared_cluster, server, broker):
    workflow = listening(shared_cluster, server, mqtt(server, broker))
    workflow.do("unpublish")
    broker.publish("orders/1", "late")
    eventually(lambda: broker.said("Received DISCONNECT from onceward"))
    assert (workflow.tasks(), workflow.items()) == ([], [])
    workflow.do("publish")
    assert messages(workflow, 1) == ["late"]
    workflow.do("unpublish")


@pytest.mark.parametrize("clean", [False, True])
def test_a_retained_message_starts_one_execution_however_often_it_is_sent(shared_cluster, server, broker, clean):
    def after_being_away(while_away=lambda: None):
        """Gives all messages but the markers, which show that nothing else is on its way."""
        rounds = len(workflow.events("listener.connected"))
        workflow.do("unpublish")
        eventually(lambda: broker.said("Received DISCONNECT from onceward") == rounds)
        while_away()
        workflow.do("publish")
        workflow.wait_for("listener.connected", rounds + 1)
        broker.publish("orders/1", "marker")
        eventually(lambda: messages(workflow).count("marker") == rounds)
        return [each for each in messages(workflow) if each != "marker"]

    broker.publish("orders/1", "before", retain=True)
    workflow = listening(shared_cluster, server, mqtt(server, broker, clean=clean))
    broker.publish("orders/2", "live", "live", retain=True)
    workflow.items(3)
    assert after_being_away() == ["before", "live", "live"]
    assert after_being_away(lambda: broker.publish("orders/2", "queued", retain=True))[3:] == ["queued"]
    assert after_being_away(lambda: broker.publish("orders/2", "not queued", qos=0, retain=True))[4:] == ["not queued"]
    workflow.do("unpublish")


def test_a_new_version_keeps_the_connection_unless_the_trigger_changed(shared_cluster, server, broker):
    trigger = mqtt(server, broker)
    workflow = listening(shared_cluster, server, trigger)
    workflow.republish(trigger, node("Next", "noOp"))
    broker.publish("orders/1", "first")
    (created,) = workflow.wait_for("execution.created")
    assert created["version_id"] == workflow.events("workflow.published")[1]["version_id"]
    assert len(workflow.events("listener.connected")) == 1

    eventually(lambda: broker.said(ACKNOWLEDGED))
    workflow.republish(trigger | {"parameters": {"topics": "refunds/+"}})
    workflow.wait_for("listener.connected", 2)
    broker.publish("orders/1", "no longer wanted")
    broker.publish("refunds/1", "second")
    assert messages(workflow, 2) == ["first", "second"]
    workflow.do("unpublish")


def test_a_broker_that_is_down_is_tried_again(shared_cluster, server, stopped_broker):
    workflow = Watched(shared_cluster, server, mqtt(server, stopped_broker))
    assert "Connection refused" in workflow.wait_for("listener.failed", 2)[1]["error"]
    stopped_broker.start()
    workflow.wait_for("listener.connected")
    stopped_broker.close()
    stopped_broker.start()
    workflow.wait_for("listener.connected", 2)
    stopped_broker.publish("orders/1", "back")
    assert messages(workflow, 1) == ["back"]
    assert "the connection to the broker was lost" in [each["error"] for each in workflow.events("listener.failed")]
    assert [task["epoch"] for task in workflow.tasks()] == [1]
    workflow.do("unpublish")


def test_a_refused_login_is_named(shared_cluster, server, stopped_broker):
    stopped_broker.start("allow_anonymous false")
    workflow = Watched(shared_cluster, server, mqtt(server, stopped_broker))
    assert workflow.wait_for("listener.failed")[0]["error"] == "the broker refused the connection: Not authorized"
    workflow.do("unpublish")


def test_tls_checks_the_brokers_name_and_shows_a_client_certificate(shared_cluster, server, stopped_broker, tmp_path):
    pem, port = tmp_path / "localhost.pem", free_port()
    self_signed(pem)
    files = (f"{setting} {pem}" for setting in ("cafile", "certfile", "keyfile"))
    stopped_broker.start(f"listener {port} 127.0.0.1", *files, "require_certificate true")
    key, begin, rest = pem.read_text().partition("-----BEGIN CERTIFICATE")
    tls = {"protocol": "mqtts", "port": port, "ca": begin + rest, "cert": begin + rest, "key": key}

    misnamed = Watched(shared_cluster, server, mqtt(server, stopped_broker, **tls))
    assert "CERTIFICATE_VERIFY_FAILED" in misnamed.wait_for("listener.failed")[0]["error"]
    misnamed.do("unpublish")
    workflow = listening(shared_cluster, server, mqtt(server, stopped_broker, host="localhost", **tls))
    sent = ["a", "b" * 100_000, "c"]
    stopped_broker.publish("orders/1", *sent)
    assert messages(workflow, 3) == sent
    workflow.do("unpublish")


def test_a_kill_between_receipt_and_commit_loses_nothing(cluster, broker):
    first = cluster.start()
    workflow = listening(cluster, first, mqtt(first, broker))
    blocker = cluster.wait(asyncpg.connect(cluster.database_url))
    cluster.wait(blocker.execute("begin; select from onceward.tasks where kind = 'trigger' for update"))
    broker.publish("orders/1", "precious")
    eventually(lambda: metric(first, "onceward_appends_waiting_for_locks"))
    first.kill()
    # Or its session would commit for the dead.
    cluster.rows(f"select pg_terminate_backend(pid, 30000) from ({WAITING_FOR_A_LOCK}) blocked")
    cluster.wait(blocker.close())
    assert (broker.said(SENT), broker.said(ACKNOWLEDGED), workflow.items()) == (1, 0, [])

    cluster.expire_leases(first)
    cluster.start()
    eventually(lambda: broker.said(ACKNOWLEDGED))
    assert messages(workflow) == ["precious"]


def test_a_replaced_holder_starts_nothing_and_a_stopping_one_hands_over(cluster, broker):
    first = cluster.start()
    workflow = listening(cluster, first, mqtt(first, broker))
    first.freeze()
    broker.publish("orders/1", "once")
    eventually(lambda: broker.said(SENT))  # it lies in the frozen process's socket
    cluster.expire_leases(first)
    second = cluster.start()
    eventually(lambda: broker.said(ACKNOWLEDGED))
    first.thaw()
    eventually(lambda: first.logged("a task was taken away"))
    assert [each["instance"] for each in workflow.events("execution.created")] == [second.name]

    sent = [str(number) for number in range(100)]
    publishing = cluster.background(broker.publish, "orders/1", *sent)
    workflow.items(10)
    assert second.stop() == 0
    publishing.result()
    broker.publish("orders/1", "last")
    assert messages(workflow, 102) == ["once", *sent, "last"]
    assert workflow.events("execution.created")[-1]["instance"] == first.name


def test_a_listener_outlives_many_takeovers_in_short_streams(cluster, broker):
    server = cluster.start()
    workflow = listening(cluster, server, mqtt(server, broker))
    (task,) = workflow.tasks()
    for takeovers in range(1, 7):
        cluster.expire_leases(server)
        workflow.wait_for("listener.connected", takeovers + 1)
    padding = """
        select onceward.append('test', array[json_populate_record(null::onceward.write, json_build_object(
            'append', 0, 'stream', $1::text, 'needs_task', true, 'entry_count', $2::int
        ))], array(select (1, n, 'listener.failed', 1, true, '{}', '{}')::onceward.entry from generate_series(1, $2) n))
    """
    cluster.execute(padding, task["stream"], MAX_EVENTS)
    cluster.expire_leases(server)
    (closed,) = workflow.wait_for("listener.closed")
    assert [each["stream"] for each in workflow.tasks()] == [closed["successor"]]
    cluster.on_database(lambda database: integrity.rebuild(database, lease_seconds=120))
    broker.publish("orders/1", "still here")
    assert messages(workflow, 1) == ["still here"]
    workflow.do("unpublish")
    assert workflow.tasks() == []


def test_a_webhook_instance_holds_no_listener_and_the_guard_applies(cluster, broker):
    desk = cluster.start("--role", "webhook")
    workflow = Watched(cluster, desk, mqtt(desk, broker))
    worker = cluster.start("--role", "worker", outgoing_deny="127.0.0.1/32")
    assert "outgoing calls to 127.0.0.1 are not allowed" in workflow.wait_for("listener.failed")[0]["error"]
    assert [each["instance"] for each in workflow.events("task.claimed")] == [worker.name]
    assert not broker.said("New connection")
