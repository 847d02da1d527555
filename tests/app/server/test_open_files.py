import functools
import http.client
import resource
import threading
from contextlib import ExitStack, closing

import pytest

from app.server.open_files import divide
from tests.support.cluster import Cluster, spawn
from tests.support.postgres import fresh_database
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, edit_fields, http_post, split_out, webhook

LIMIT = 320


@pytest.fixture(scope="module")
def cluster(postgres_url, migrated_template, tmp_path_factory):
    limited = functools.partial(spawn, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT)))
    with (
        fresh_database(postgres_url, migrated_template) as url,
        closing(Cluster(url, tmp_path_factory.mktemp("cluster"), limited)) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def server(cluster):
    server = cluster.start()
    server.publish(chain(webhook("hello"), edit_fields("Greet", {"greeting": "hello"})))
    return server


@pytest.mark.parametrize("limit", [1024, 4096, 2**20])
def test_the_shares_leave_files_for_the_instance_itself(limit):
    shares = divide(limit, database_pool_size=100)
    assert min(shares) > 100
    assert sum(shares) < limit - 250


def test_more_slow_calls_than_files_wait_and_all_succeed(cluster, server, recording_upstream):
    answered = threading.Event()
    recording_upstream.before_answer = lambda _: answered.wait()
    slow = http_post("Slow", f"{recording_upstream.url}/slow")
    server.publish(chain(webhook("many", "onReceived"), split_out("Rows", "body.rows"), slow))
    server.publish(chain(webhook("one"), http_post("Health", "=http://{{ $json.headers.host }}/webhook/hello")))
    started = [server.call("many", {"rows": [{}] * 50}).execution_id for _ in range(8)]
    try:
        recording_upstream.wait_for("/slow", 30)
        assert server.call("one").json == {"greeting": "hello"}
        assert len(recording_upstream.calls) < divide(LIMIT, 10).outgoing
    finally:
        answered.set()
    assert {server.execution(each)["status"] for each in started} == {"success"}
    assert len(recording_upstream.calls) == 400


def test_idle_callers_give_way_and_silent_ones_are_refused_before_files_run_out(server):
    def connected():
        link = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)
        link.connect()
        return links.enter_context(closing(link))

    with ExitStack() as links:
        for _ in range(LIMIT):
            (link := connected()).request("GET", "/healthz")
            answer = link.getresponse()
            assert (answer.status, bool(answer.read())) == (200, True)
    with ExitStack() as links:
        last = [connected() for _ in range(LIMIT)][-1]
        assert last.sock.recv(12) == b"HTTP/1.1 503"
    eventually(lambda: _is_served(server))


def _is_served(server):
    try:
        return server.call("hello").status == 200
    except ConnectionError:
        return False
