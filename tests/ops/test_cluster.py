"""ops/cluster.py, with a real nginx."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import psutil
import pytest

from ops import cluster as script
from tests.support.cluster import API_KEY, ROOT, Server, environment
from tests.support.programs import installed
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, edit_fields, http_post, node, webhook


class LocalCluster(Server):
    """Is called like a server, through its proxy."""

    def __init__(self, output, settings):
        self._output = output
        command = [sys.executable, "-m", "ops.cluster", "--port=0", "--webhooks=1", "--workers=1", "--load=examples"]
        with output.open("w") as file:
            self.process = subprocess.Popen(command, cwd=ROOT, env=environment(**settings), stdout=file, stderr=file)

    def said(self, pattern, times=1):
        def look():
            assert self.process.poll() is None, self._output.read_text()
            return re.findall(pattern + "\n", self._output.read_text())[times - 1 :]

        return eventually(look)[0]

    @contextmanager
    def stream(self, method, path):
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
            link.request(method, path, headers={"x-n8n-api-key": API_KEY})
            yield link.getresponse()


@pytest.fixture
def local(cluster, tmp_path):
    installed("nginx")
    local = LocalCluster(tmp_path / "output", cluster.settings)
    try:
        local.url = local.said("The cluster is serving (.*)")
        yield local
    finally:
        local.stop()


def test_the_cluster_serves_through_a_kill_and_a_restart_and_leaves_nothing(
    local, cluster, recording_upstream, workers
):
    check_that_calls_pass_unchanged(local)
    check_that_streams_are_not_held_back(local, recording_upstream)
    workers.start("shop", local)
    assert local.call("bill", {"id": "before"}).json["order"] == "before"

    os.kill(int(local.said(r"worker-1 is process (\d+), .*")), signal.SIGKILL)
    local.said("worker-1 is replaced")

    restarted = threading.Event()
    greetings = cluster.background(greet_until, local, restarted)
    local.process.send_signal(signal.SIGUSR1)
    local.said("webhook-1 is replaced")
    restarted.set()
    assert greetings.result() == {200}
    assert local.call("bill", {"id": "after"}).json["order"] == "after"

    # The worker's successor is starting now, and must be stopped too.
    children = psutil.Process(local.process.pid).children(recursive=True)
    local.process.send_signal(signal.SIGINT)
    assert local.process.wait(DEADLINE_SECONDS) == 0
    assert len(children) >= 4
    assert [child for child in children if child.is_running()] == []


def check_that_calls_pass_unchanged(local):
    echo = edit_fields("Echo", {"headers": "={{ JSON.stringify($json.headers) }}"})
    local.publish(chain(webhook("echo", httpMethod="PUT"), echo))
    local.publish(chain(webhook("upload", "onReceived")))

    def seen(**headers):
        return json.loads(local.request("PUT", "/webhook/echo", {}, headers).json["headers"])

    headers = seen(shop_id="7", **{"x-forwarded-for": "192.0.2.1"})
    assert (headers["shop_id"], headers["x-forwarded-for"]) == ("7", "127.0.0.1")
    assert headers["idempotency-key"] != seen()["idempotency-key"]
    assert seen(**{"idempotency-key": "mine"})["idempotency-key"] == "mine"
    assert local.call("upload", b"x" * 2**21, {"content-type": "text/csv"}).status == 200  # nginx's default is 1 MiB
    assert local.request("GET", "/metrics").status == 404


def check_that_streams_are_not_held_back(local, upstream):
    gate = upstream.hold("/slow")
    say = node("Say", "respondToWebhook", {"respondWith": "text", "responseBody": "early"}, version=1.5)
    local.publish(chain(webhook("stream", "streaming"), say, http_post("Slow", f"{upstream.url}/slow")))
    with (
        local.stream("GET", "/api/v1/events/stream?type=response.streamed") as events,
        local.stream("POST", "/webhook/stream") as answer,
    ):
        assert any(b"early" in line for line in answer)
        assert any(b"response.streamed" in line for line in events)
    gate.set()


def greet_until(local, done):
    statuses = set()
    while not done.wait(0.05):
        statuses.add(local.call("hello", {"name": "Ada"}).status)
    return statuses


def test_a_missing_nginx_is_named(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(SystemExit, match=r"nginx was not found\. Install it"):
        script.main()
