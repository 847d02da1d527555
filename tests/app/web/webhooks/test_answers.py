import http.client
import json
from contextlib import closing, contextmanager

from tests.support.waiting import DEADLINE_SECONDS
from tests.support.workflows import chain, http_post, node, webhook


def say(text):
    return node(text, "respondToWebhook", {"respondWith": "text", "responseBody": text}, version=1.5)


@contextmanager
def stream(server, path, headers):
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("POST", f"/webhook/{path}", headers=headers)
        yield link.getresponse()


def test_a_stream_flows_from_another_instance_and_has_each_chunk_once_after_a_takeover(cluster, recording_upstream):
    front, worker = cluster.start("--role", "webhook"), cluster.start("--role", "worker")
    recording_upstream.hold("/slow")
    slow = http_post("Slow", f"{recording_upstream.url}/slow")
    fail = node("Fail", "stopAndError", {"errorMessage": "private"})
    front.publish(chain(webhook("stream", "streaming"), say("one"), slow, say("two"), say("three"), fail))

    with stream(front, "stream", {"idempotency-key": "k"}) as answer:
        lines = [answer.readline() for _ in range(3)]
        assert "response.streamed" in cluster.event_types(answer.headers["x-execution-id"])
        recording_upstream.wait_for("/slow")
        worker.kill()
        cluster.expire_leases(worker)
        everything = cluster.start()
        lines += answer.readlines()

    parts = [json.loads(line) for line in lines]
    assert [part["type"] for part in parts] == ["begin", "item", "end"] * 3 + ["error"]
    assert [part["content"] for part in parts if part["type"] == "item"] == ["one", "two", "three"]
    assert b"private" not in lines[-1]
    with stream(everything, "stream", {"idempotency-key": "k"}) as repeat:
        assert repeat.readlines() == lines
