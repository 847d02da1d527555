"""The official client, through a load balancer, against a webhook instance and a full one. Neither has a package."""

import asyncio
import http.client
import json
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from mcp import Client, MCPError
from mcp.client.sse import sse_client

from tests.support.mcp import code_tool, mcp_server, round_robin, workflow_tool
from tests.support.triggers import credential
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, http_post, node, wait_for_call

STOCK = code_tool("stock", "return `${query.count} of ${query.item}`;", '{"item": "tea", "count": 1}')
BROKEN = code_tool("broken", "throw new Error('the shelf fell');")


@pytest.fixture(scope="module")
def front(shared_cluster):
    return shared_cluster.start("--role", "webhook")


@pytest.fixture(scope="module")
def balancer(shared_cluster, server, front):
    with round_robin(shared_cluster, server, front) as url:
        yield url


@pytest.fixture(scope="module")
def shop(server, shared_workers):
    shared_workers.start("tools", server)
    greeter = server.publish(chain(called(), edit_fields("Greet", {"greeting": "=Hello, {{ $json.query }}"})))
    tools = [
        STOCK,
        BROKEN,
        workflow_tool("greet", greeter),
        node("order", "", {"customer": "Ada"}, type="onceward.function.order"),
        node("halve", "", type="onceward.function.halve"),
        node("day", "dateTimeTool", {"operation": "extractDate", "date": "={{ $fromAI('date') }}"}, version=2),
    ]
    return [server.publish(mcp_server("shop", *tools, version=each, instructions="Be brief.")) for each in (1, 2)]


def post(server, path, method, params=None, headers=None, **fields):
    message = {"jsonrpc": "2.0", "id": 7, "method": method, **({"params": params} if params else {}), **fields}
    return server.request("POST", f"/mcp/{path}", message, headers)


def call(server, path, name, arguments=None, headers=None, **fields):
    return post(server, path, "tools/call", {"name": name, "arguments": arguments or {}}, headers, **fields)


def said(result):
    return result.is_error, result.content[0].text


def statuses(cluster, *workflows):
    query = "select status from onceward.executions where workflow_id = any($1)"
    eventually(lambda: not {"new", "running"} & set(cluster.column(query, workflows)))
    return Counter(cluster.column(query, workflows))


@contextmanager
def stream(server, path, headers=None):
    """Gives where to post, and a way to read the next message, which is None at the stream's end."""
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("GET", f"/mcp/{path}", headers=headers or {})
        lines = (line[6:].decode().strip() for line in link.getresponse() if line.startswith(b"data: "))
        yield next(lines).removeprefix("/mcp/"), lambda: json.loads(next(lines, "null"))


@pytest.mark.parametrize(
    ("connect", "version"),
    [
        (lambda url: Client(f"{url}/mcp/shop"), "2026-07-28"),
        (lambda url: Client(f"{url}/mcp/shop", mode="legacy"), "2025-11-25"),
        (lambda url: Client(sse_client(f"{url}/mcp/shop/sse"), mode="legacy"), "2025-11-25"),
        (lambda url: Client(sse_client(f"{url}/mcp/shop")), "2026-07-28"),
    ],
    ids=["without a handshake", "streamable HTTP", "SSE", "SSE in version 2"],
)
async def test_the_official_client_lists_and_calls_every_kind_of_tool(shared_cluster, balancer, shop, connect, version):
    before = statuses(shared_cluster, *shop)
    async with connect(balancer) as client:
        assert (client.protocol_version, client.instructions) == (version, "Be brief.")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["stock", "broken", "greet", "order", "halve", "day"]
        assert tools["order"].description == "Orders goods for a customer."
        assert tools["order"].input_schema["required"] == ["lines"]
        assert tools["order"].input_schema["properties"]["lines"]["items"]["required"] == ["item"]
        assert statuses(shared_cluster, *shop) == before

        results = await asyncio.gather(
            client.call_tool("stock", {"item": "té\n🍵", "count": 3}),
            client.call_tool("greet", {"input": "Ada"}),
            client.call_tool("order", {"lines": [{"item": "tea"}], "customer": "someone else"}),
            client.call_tool("halve", {"input": 5}),
            client.call_tool("day", {"date": "2026-03-04"}),
        )
        assert list(map(said, results)) == [
            (False, "3 of té\n🍵"),
            (False, '[{"greeting":"Hello, Ada"}]'),
            (False, "Ada: 1 tea"),
            (False, "2.5"),
            (False, '[{"datePart":3}]'),
        ]
        for name, arguments, cause in [
            ("broken", {}, "the shelf fell"),
            ("halve", {"input": -1}, "it is negative"),
            ("stock", {"item": "tea", "count": "many"}, 'count: "many" is not of type "number"'),
        ]:
            is_error, text = said(await client.call_tool(name, arguments))
            assert is_error
            assert cause in text
        with pytest.raises(MCPError, match='no tool named "absent"'):
            await client.call_tool("absent", {})
    assert statuses(shared_cluster, *shop) - before == {"success": 5, "error": 4}


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{", 400, -32700),
        (b"[" * 100_000, 400, -32700),
        ([{"jsonrpc": "2.0", "id": 1, "method": "ping"}], 400, -32600),
        ("ping", 400, -32600),
        ({"id": 1, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": 1.5, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": "x" * 9000, "method": "ping"}, 400, -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": "resources/list"}, 200, -32601),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call"}, 200, -32602),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a", "arguments": []}}, 200, -32602),
        ({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": {}}}, 200, -32602),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_message_is_refused_and_starts_nothing(server, shop, body, status, code):
    reply = server.request("POST", "/mcp/shop", body)
    assert (reply.status, reply.json["error"]["code"], reply.execution_id) == (status, code, None)


def test_headers_must_agree_with_the_body_and_name_a_known_version(server, shop):
    assert call(server, "shop", "broken", headers={"mcp-name": "stock"}).json["error"]["code"] == -32020
    refused = post(server, "shop", "ping", headers={"mcp-protocol-version": "1999-01-01"})
    assert (refused.status, refused.json["error"]["data"]["requested"]) == (400, "1999-01-01")


def test_a_lone_surrogate_in_the_arguments_is_the_tools_failure(server, shop):
    assert call(server, "shop", "stock", {"item": "\ud800", "count": []}).json["result"]["isError"]


@pytest.mark.parametrize(
    ("method", "kind", "data", "header"),
    [
        ("bearerAuth", "httpBearerAuth", {"token": "open-sesame"}, {"authorization": "Bearer open-sesame"}),
        ("headerAuth", "httpHeaderAuth", {"name": "X-Key", "value": "open-sesame"}, {"x-key": "open-sesame"}),
    ],
)
def test_every_request_passes_the_guard_whose_secret_is_not_logged(shared_cluster, server, method, kind, data, header):
    server.publish(mcp_server(method, STOCK, authentication=method, credentials=credential(server, kind, **data)))
    wrong = {name: value + "x" for name, value in header.items()}
    for headers in ({}, wrong):
        assert server.request("GET", f"/mcp/{method}", headers=headers).status == 403
        assert post(server, method, "tools/list", headers=headers).status == 403
        assert call(server, method, "stock", headers=headers).status == 403
    with stream(server, method, header) as (place, read):
        assert post(server, place, "ping").status == 403
        assert call(server, place, "stock", {"item": "tea", "count": 1}, header).status == 202
        assert read()["result"]["content"][0]["text"] == "1 of tea"
    assert not shared_cluster.column("select id from onceward.events where data::text like '%open-sesame%'")


def test_a_page_of_another_site_is_refused_even_if_its_name_leads_here(server, shop):
    rebound = {"origin": "http://evil.example", "host": "evil.example"}
    assert post(server, "shop", "ping", headers=rebound).status == 403
    assert post(server, "shop", "ping", headers={"origin": "null"}).status == 403
    assert post(server, "shop", "ping", headers={"origin": server.url}).json["result"] == {}


def test_a_server_is_not_reached_as_a_webhook(server, shop):
    for path in ("/webhook/shop", "/webhook//mcp/shop", "/webhook/mcp/shop", "/form/shop", "/mcp/absent"):
        assert server.request("POST", path, {"name": "broken"}).status == 404


def test_a_call_for_the_stream_of_another_server_starts_nothing(shared_cluster, server, front, shop):
    other = server.publish(mcp_server("other", STOCK))
    with stream(server, "shop") as (place, _):
        assert call(front, place.replace("shop", "other"), "stock").status == 404
    assert statuses(shared_cluster, other) == {}


def test_a_repeat_with_an_idempotency_key_gets_the_first_result_under_its_own_id(server, front, shop):
    key, tea = {"idempotency-key": "once"}, {"item": "tea", "count": 1}
    first = call(server, "shop", "stock", tea, key | {"mcp-session-id": "lost"})
    again = call(front, "shop", "stock", tea, key | {"mcp-session-id": "new"}, id=8)
    assert (again.execution_id, again.json) == (first.execution_id, {**first.json, "id": 8})
    assert call(server, "shop", "stock", {**tea, "count": 2}, key).status == 422


def test_a_client_hears_that_a_waiting_tool_goes_on(server):
    server.publish(mcp_server("waits", workflow_tool("ask", server.publish(chain(called(), wait_for_call())))))
    reply = call(server, "waits", "ask")
    assert reply.json["result"]["isError"]
    assert f"goes on as execution {reply.execution_id}" in reply.json["result"]["content"][0]["text"]
    server.execution(reply.execution_id, until=["waiting"])


def test_a_retry_uses_the_failed_tool_again_and_repeats_nothing_that_it_finished(server, recording_upstream):
    inner = server.publish(chain(called(), node("Fail", "stopAndError", {"errorMessage": "not yet"})))
    outer = server.publish(chain(called(), http_post("Pay", f"{recording_upstream.url}/pay"), call_workflow(inner)))
    server.publish(mcp_server("retried", workflow_tool("pay", outer)))
    failed = call(server, "retried", "pay")
    assert server.execution(failed.execution_id)["status"] == "error"
    server.api("PUT", f"/workflows/{inner}", chain(called(), node("Fail", "noOp")))
    server.api("POST", f"/workflows/{inner}/publish")
    retry = server.api("POST", f"/executions/{failed.execution_id}/retry", {})
    assert server.execution(retry.json["id"])["status"] == "success"
    assert recording_upstream.paths == ["/pay"]


def test_tools_that_share_a_name_are_not_listed(server):
    server.publish(mcp_server("twins", code_tool("a b", "return 1"), code_tool("a_b", "return 2")))
    assert 'both offer a tool named "a_b"' in post(server, "twins", "tools/list").json["error"]["message"]


def test_a_draft_takes_one_call_at_its_test_url(server):
    armed = server.api("POST", f"/workflows/{server.create(mcp_server('draft', STOCK))}/test", {})
    assert b"/mcp-test/draft" in armed.body
    assert post(server, "draft", "ping").status == 404
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "stock"}}
    message["params"]["arguments"] = {"item": "tea", "count": 1}
    assert server.request("POST", "/mcp-test/draft", message).json["result"]["content"][0]["text"] == "1 of tea"
    assert server.request("POST", "/mcp-test/draft", message).status == 404


def test_calls_that_a_stream_waits_for_count_against_their_workflows_share(cluster, recording_upstream):
    server = cluster.start(max_callers=5)
    slow = server.publish(chain(called(), http_post("Slow", f"{recording_upstream.url}/slow")))
    server.publish(mcp_server("slow", workflow_tool("slow", slow)))
    server.publish(mcp_server("other", STOCK))
    recording_upstream.hold("/slow")
    with stream(server, "slow") as (place, _):
        eventually(lambda: call(server, place, "slow").status == 503)
        assert post(server, "other", "ping").status == 200


def test_a_call_survives_the_instance_that_took_it_and_a_stream_ends_with_its_own(cluster, recording_upstream):
    doomed, holder = cluster.start(), cluster.start("--role", "webhook")
    steps = [http_post(name, f"{recording_upstream.url}/{name}") for name in ("pay", "ship")]
    doomed.publish(mcp_server("sell", workflow_tool("sell", doomed.publish(chain(called(), *steps))), version=1))
    recording_upstream.hold("/ship")
    with stream(holder, "sell/sse") as (place, read):
        assert call(doomed, place, "sell").status == 202
        recording_upstream.wait_for("/ship")
        doomed.kill()
        holder.process.terminate()  # it first sends the answer that is due
        cluster.expire_leases(doomed)
        cluster.start("--role", "worker")
        assert json.loads(read()["result"]["content"][0]["text"]) == [{"path": "/ship", "got": {}}]
        assert read() is None
    assert recording_upstream.paths == ["/pay", "/ship", "/ship"]
    assert holder.process.wait(DEADLINE_SECONDS) == 0
