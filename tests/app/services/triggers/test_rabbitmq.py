import base64
import uuid
from datetime import UTC, datetime

import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import check_workflow
from tests.support.crashes import crash_before_commit, held_commit
from tests.support.relay import cuttable
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import chain, node

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")


@pytest.fixture
def queue(rabbit):
    with rabbit.channel() as channel:
        return channel.queue_declare(uuid.uuid4().hex, durable=True).method.queue


def consuming(server, rabbit, queue, options=None, **data):
    credentials = credential(server, "rabbitmq", **rabbit.credential | data)
    return node("Queue", "rabbitmqTrigger", {"queue": queue, "options": options or {}}, credentials=credentials)


def contents(workflow, count=0):
    return [item["content"] for item in workflow.items(count)]


def test_items_are_shaped_as_in_n8n(shared_cluster, server, rabbit, queue):
    headers = {"x": 1, "b": b"\xff", "t": datetime(2020, 1, 1, tzinfo=UTC)}
    rabbit.publish(queue, "Köln".encode("latin-1"), headers=headers, message_id="m", timestamp=5)
    workflow = Watched(shared_cluster, server, consuming(server, rabbit, queue))
    (item,) = workflow.items(1)
    assert item["fields"].pop("consumerTag")
    assert item == {
        "fields": {"deliveryTag": 1, "redelivered": False, "exchange": "", "routingKey": queue},
        "properties": {
            "headers": {"x": 1, "b": {"type": "Buffer", "data": [255]}, "t": {"!": "timestamp", "value": 1577836800}},
            "messageId": "m",
            "timestamp": 5,
        },
        "content": "Köln",
    }
    for count, options in enumerate([{"jsonParseBody": True, "onlyContent": True}, {"contentIsBinary": True}], 2):
        workflow.do("unpublish")
        eventually(lambda: rabbit.counts(queue) == (0, 0))
        workflow.republish(consuming(server, rabbit, queue, options))
        workflow.do("publish")
        rabbit.publish(queue, b'{"a":1}')
        workflow.items(count)
    _, parsed, binary = (created["outputs"][0][0] for created in workflow.events("execution.created"))
    assert (parsed["json"], base64.b64decode(binary["binary"]["data"]["data"])) == ({"a": 1}, b'{"a":1}')
    workflow.do("unpublish")


def test_it_creates_and_binds_its_queue_and_keeps_the_order(shared_cluster, server, rabbit):
    options = {
        "assertQueue": True,
        "arguments": {"argument": [{"key": "x-message-ttl", "value": "600000"}]},
        "binding": {"bindings": [{"exchange": "amq.topic", "routingKey": "orders.#"}]},
    }
    workflow = Watched(shared_cluster, server, consuming(server, rabbit, "orders", options))
    workflow.wait_for("listener.connected")
    sent = [str(number // 2) for number in range(50)]  # a publisher's own repeats are no redeliveries
    rabbit.publish("orders.new", *sent, exchange="amq.topic", message_id="same")
    assert contents(workflow, 50) == sent

    with rabbit.channel() as channel:
        channel.queue_delete("orders")
    workflow.wait_for("listener.connected", 2)
    assert [each["error"] for each in workflow.events("listener.failed")] == ["the broker has removed the queue"]
    workflow.do("unpublish")


def test_tls_checks_the_brokers_name_and_signs_in_by_certificate(shared_cluster, server, rabbit, queue):
    _, begin, rest = rabbit.pem.read_text().partition("-----BEGIN CERTIFICATE")
    tls = {"ssl": True, "port": rabbit.tls_port, "ca": begin + rest}
    misnamed = Watched(shared_cluster, server, consuming(server, rabbit, queue, **tls))
    assert "CERTIFICATE_VERIFY_FAILED" in misnamed.wait_for("listener.failed")[0]["error"]
    misnamed.do("unpublish")

    tls |= {"hostname": "localhost", "password": "", **rabbit.client_certificate()}
    workflow = Watched(shared_cluster, server, consuming(server, rabbit, queue, **tls))
    rabbit.publish(queue, "a" * 50_000)
    assert contents(workflow, 1) == ["a" * 50_000]
    workflow.do("unpublish")


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ({}, "NOT_FOUND - no queue 'absent'"),
        ({"password": "wrong"}, "the broker refused the user or the password"),
        ({"vhost": "other"}, "the broker refused access to the virtual host"),
    ],
)
def test_a_failure_names_its_cause(shared_cluster, server, rabbit, data, error):
    workflow = Watched(shared_cluster, server, consuming(server, rabbit, "absent", **data))
    assert error in workflow.wait_for("listener.failed")[0]["error"]
    workflow.do("unpublish")


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({"acknowledge": "executionFinishes"}, []),
        ({"acknowledge": "executionFinishesSuccessfully"}, ["warning"]),
        ({"acknowledge": "executionFinishes", "parallelMessages": 1}, ["unsupported"]),
        ({"acknowledge": "laterMessageNode"}, ["unsupported"]),
    ],
)
def test_check_names_what_would_differ_from_n8n(options, kinds):
    trigger = node("Queue", "rabbitmqTrigger", {"queue": "q", "options": options}, credentials={"rabbitmq": "R"})
    assert [each.kind for each in check_workflow(parse_workflow(chain(trigger, node("Next", "noOp"))))] == kinds


def test_a_kill_before_the_commit_loses_nothing_and_a_break_after_it_repeats_nothing(cluster, rabbit, queue):
    with cuttable(cluster, rabbit.port) as (port, cut):
        first = cluster.start()
        workflow = Watched(cluster, first, consuming(first, rabbit, queue, port=port))
        with crash_before_commit(cluster, first, 0):
            rabbit.publish(queue, "a", message_id="1")
        eventually(lambda: rabbit.counts(queue) == (1, 0))
        assert workflow.items() == []

        with held_commit(cluster, 0) as until_held:
            second = cluster.start()
            until_held()
            cut()
            eventually(lambda: rabbit.counts(queue) == (1, 0))
        rabbit.publish(queue, "b", message_id="2")
        assert contents(workflow, 2) == ["a", "b"]
        assert second.stop() == 0
        assert rabbit.counts(queue) == (0, 0)
