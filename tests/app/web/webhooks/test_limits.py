import asyncio
import gzip
import http.client
import select
import socket
import zlib
from contextlib import ExitStack
from urllib.parse import urlsplit

import brotli
import pytest

from app.web.webhooks import bodies
from app.web.webhooks.call import Call, RefusedByInstance
from engine.http.compression import zstd
from tests.support.forms import LINK, approval, waiting_link
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, edit_fields, http_post, wait_for_call, webhook

LIMIT = 100_000
HEAD = b"POST /webhook/in HTTP/1.1\r\nhost: a\r\ncontent-type: text/plain\r\n"


@pytest.fixture(scope="module")
def server(shared_cluster):
    server = shared_cluster.start(max_body_bytes=LIMIT, max_callers=20, max_backlog=3, trusted_proxies="127.0.0.1")
    server.publish(chain(webhook("in", options={"responsePropertyName": "body.length"})))
    return server


def sending(server, data):
    host, port = server.url.removeprefix("http://").split(":")
    link = socket.create_connection((host, int(port)), DEADLINE_SECONDS)
    link.sendall(data)
    return link


def status_from(link):
    answer = http.client.HTTPResponse(link)
    answer.begin()
    answer.read()
    return answer.status


def send_text(server, body, encoding="identity"):
    return server.call("in", body, {"content-type": "text/plain", "content-encoding": encoding})


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("x-gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
    ],
)
def test_the_limit_counts_the_bytes_after_decompression(server, encoding, pack):
    assert send_text(server, pack(b"a" * LIMIT), encoding).json == LIMIT
    assert send_text(server, pack(b"a" * (LIMIT + 1)), encoding).status == 413


def test_a_chunked_body_is_refused_when_it_passes_the_limit_and_not_at_its_end(server):
    chunk = b"%x\r\n%s\r\n" % (LIMIT + 1, b"a" * (LIMIT + 1))
    with sending(server, HEAD + b"transfer-encoding: chunked\r\n\r\n" + chunk) as link:
        assert status_from(link) == 413


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("gzip", b"plain", 400),
        ("gzip", gzip.compress(b"a", mtime=0)[:-4], 400),
        ("deflate", b"x\x9cK", 400),
        ("br", b"a", 400),
    ],
)
def test_a_broken_encoding_is_named(server, encoding, body, status):
    refusal = send_text(server, body, encoding)
    assert (refusal.status, encoding in refusal.json["message"]) == (status, True)


async def test_large_bodies_wait_for_room_behind_those_of_their_own_workflow_alone(monkeypatch):
    monkeypatch.setattr(bodies, "_MOST_WAITING", 1)
    limits = bodies.BodyLimits(LIMIT)

    async def read(workflow_id, size):
        async def receive():
            return {"type": "http.request", "body": b"a" * size, "more_body": False}

        call = Call({"method": "POST", "query_string": b"", "client": None, "headers": []}, receive, "in", limits)
        assert len(await call.body(workflow_id)) == size
        return call

    held = [await read("hog", LIMIT) for _ in range(3)]
    waiting = asyncio.create_task(read("hog", LIMIT))
    await asyncio.sleep(0)
    with pytest.raises(RefusedByInstance, match="too many large bodies"):
        await read("hog", LIMIT)
    await read("hog", 1000)
    (await read("other", LIMIT)).release_body()
    assert limits.budget.usage().waiting == {"hog": 1}
    held[0].release_body()
    for call in (await waiting, *held):
        call.release_body()
    assert limits.budget.used == 0


def test_callers_past_their_workflows_share_are_turned_away_until_others_leave(server, recording_upstream):
    recording_upstream.hold("/slow")
    server.publish(chain(webhook("slow"), http_post("Slow", f"{recording_upstream.url}/slow")))
    with ExitStack() as links:
        for _ in range(25):
            links.enter_context(
                sending(server, b"POST /webhook/slow HTTP/1.1\r\nhost: a\r\nidempotency-key: k\r\n\r\n")
            )
        recording_upstream.wait_for("/slow")
        refusal = server.call("slow")
        assert (refusal.status, refusal.headers["retry-after"], server.call("in").status) == (503, "5", 200)
    eventually(lambda: server.call("slow").status == 200)


@pytest.mark.parametrize(("path", "called"), [("cold", "cold"), ("orders/:id", "shop/orders/{}")])
def test_a_burst_whose_route_is_yet_to_be_found_leaves_room_for_others(server, path, called):
    server.publish(chain(webhook(path) | {"webhookId": "shop"}))
    eventually(lambda: server.call("in").status == 200)
    paths = [*map(called.format, range(30)), "in"]
    with ExitStack() as stack:
        links = [stack.enter_context(sending(server, b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n")) for _ in paths]
        assert set(map(status_from, links)) == {200}
        server.freeze()  # so that it reads them all before the database has answered for any
        try:
            for link, each in zip(links, paths, strict=True):
                link.sendall(f"POST /webhook/{each} HTTP/1.1\r\nhost: a\r\n\r\n".encode())
        finally:
            server.thaw()
        *of_burst, of_other = map(status_from, links)
    assert (set(of_burst), of_other) == ({200, 503}, 200)


def test_resume_calls_have_a_share_of_their_own(server, recording_upstream):
    recording_upstream.hold("/later")
    link = edit_fields("Link", {"url": "={{ $execution.resumeUrl }}"})
    later = http_post("Later", f"{recording_upstream.url}/later")
    server.publish(chain(webhook("approve"), link, wait_for_call(responseMode="lastNode"), later))
    url = urlsplit(server.call("approve").json["url"])
    head = f"POST {url.path}?{url.query} HTTP/1.1\r\nhost: a\r\nidempotency-key: k\r\n\r\n".encode()
    with ExitStack() as stack:
        links = [stack.enter_context(sending(server, head)) for _ in range(25)]
        refused = eventually(lambda: len(found := select.select(links, [], [], 0)[0]) >= 10 and found)
        assert {status_from(each) for each in refused} == {503}
        assert (server.call("in").status, server.call("approve").status) == (200, 200)
    eventually(lambda: b'onceward_budget_used{budget="callers"} 0.0' in server.request("GET", "/metrics").body)


def test_calls_to_a_waiting_form_count_as_resume_calls(server):
    workflow_id = server.publish(chain(webhook("ask", "onReceived"), LINK, approval()))
    link = waiting_link(server, server.call("ask").execution_id)
    head = f"POST {link} HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n".encode()
    held = f'onceward_budget_held{{budget="callers",workflow="{workflow_id}"}}'.encode()
    with ExitStack() as stack:

        def one_more_fills_the_share():
            stack.enter_context(sending(server, head))
            return held in server.request("GET", "/metrics").body

        eventually(one_more_fills_the_share)
        assert (server.call("in").status, server.call("ask").status) == (200, 200)
    eventually(lambda: b'onceward_budget_used{budget="callers"} 0.0' in server.request("GET", "/metrics").body)


def test_callers_past_the_limit_are_turned_away_until_others_leave(server):
    for number in range(20):
        server.publish(chain(webhook(f"unread-{number}")))
        assert server.call(f"unread-{number}").status == 200
    with ExitStack() as links:
        for number in range(20):
            head = b"POST /webhook/unread-%d HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n" % number
            links.enter_context(sending(server, head))
        refusal = eventually(lambda: (reply := server.call("in")).status != 200 and reply)
        assert (refusal.status, refusal.headers["retry-after"]) == (503, "5")
    eventually(lambda: server.call("in").status == 200)


def test_a_workflows_own_backlog_turns_away_only_its_callers(server):
    workflow_id = server.publish(chain(webhook("paused", "onReceived")))
    assert server.api("POST", f"/workflows/{workflow_id}/pause").status == 200
    refusal = eventually(lambda: (reply := server.call("paused")).status != 200 and reply)
    assert (refusal.status, refusal.headers["retry-after"], server.call("in").status) == (429, "5", 200)
    assert server.api("POST", f"/workflows/{workflow_id}/resume").status == 200
    eventually(lambda: server.call("paused").status == 200)


def test_an_allow_list_sees_the_sender_behind_a_trusted_proxy(server):
    server.publish(chain(webhook("office", options={"ipWhitelist": "192.0.2.0/24"})))
    forwarded = ["192.0.2.1", "192.0.2.1, 198.51.100.1"]
    assert [server.call("office", headers={"x-forwarded-for": each}).status for each in forwarded] == [200, 403]


def test_endless_headers_are_cut_off(server):
    with sending(server, HEAD + b"x-long: ") as link, pytest.raises(ConnectionError):
        link.sendall(b"a" * 2**26)


def test_with_no_worker_slow_senders_time_out_the_backlog_fills_and_a_caller_keeps_waiting(cluster):
    front = cluster.start("--role", "webhook", request_timeout_seconds=2, max_backlog=3)
    front.publish(chain(webhook("in")))
    front.publish(chain(webhook("queue", "onReceived")))
    waiting = cluster.background(front.call, "in")
    eventually(lambda: cluster.column("select id from onceward.executions"))
    beginnings = [b"", HEAD, HEAD + b"content-length: 9\r\n\r\nabc", b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n"]
    with ExitStack() as stack:
        links = [stack.enter_context(sending(front, each)) for each in beginnings]
        assert status_from(links[-1]) == 200
        links[-1].sendall(HEAD)
        assert [(status_from(link), link.recv(1)) for link in links] == [(408, b"")] * 4

    refusal = eventually(lambda: (reply := front.call("queue")).status != 200 and reply)
    assert (refusal.status, refusal.headers["retry-after"]) == (503, "5")
    front.publish(chain(webhook("other", "onReceived")))
    assert front.call("other").status == 200
    cluster.start("--role", "worker")
    assert waiting.result().status == 200
    eventually(lambda: front.call("queue").status == 200)
