"""The MCP client nodes against the official server, and the tools that need a package or an agent."""

import asyncio
import json
import socket
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
import uvicorn
from aiohttp import web
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from tests.conformance import models
from tests.support.chats import ai_node
from tests.support.cluster import last_output
from tests.support.mcp import mcp_server, on_loop_of, with_tools, workflow_tool
from tests.support.servers import serving
from tests.support.triggers import credential
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, http_post, manual, node, split_out, wait_for_message

TRANSPORTS = ["httpStreamable", "sse"]


class Shop:
    """An MCP server. The first call for an item that begins with "slow" waits for a word, and with "flaky" fails."""

    def __init__(self):
        self.sold, self.open_requests, self.gates = [], 0, defaultdict(asyncio.Event)
        self.server = MCPServer("shop", log_level="CRITICAL")

        @self.server.tool(structured_output=False)
        async def sell(item: str, context: Context) -> str:
            """Sells an item."""
            is_first = item not in self.sold
            self.sold.append(item)
            if is_first and item.startswith("slow"):
                await self.gates[item].wait()
            if is_first and item.startswith("flaky"):
                raise ToolError(f"no {item} for {context.request_context.request.headers.get('x-pass')}")
            return f"sold {item}"

    @asynccontextmanager
    async def serving(self):
        apps = {"httpStreamable": self.server.streamable_http_app(), "sse": self.server.sse_app()}

        async def app(scope, receive, send):
            self.open_requests += 1
            try:
                await apps["httpStreamable" if scope["path"] == "/mcp" else "sse"](scope, receive, send)
            finally:
                self.open_requests -= 1

        async def run():
            async with self.server.session_manager.run():
                await server.serve([door])

        door = socket.create_server(("127.0.0.1", 0))
        self._url = f"http://127.0.0.1:{door.getsockname()[1]}"
        config = uvicorn.Config(app, lifespan="off", log_config=None, timeout_graceful_shutdown=1, ws="none")
        server, task = uvicorn.Server(config), asyncio.create_task(run())
        yield self
        server.should_exit = True
        await task
        for each in asyncio.all_tasks():  # the library leaves a task behind, which watches for a signal
            if "sse_starlette" in repr(each):
                each.cancel()

    def at(self, transport):
        return {"endpointUrl": self._url + ("/sse" if transport == "sse" else "/mcp"), "serverTransport": transport}


@pytest.fixture(scope="module")
def shop(shared_cluster):
    with on_loop_of(shared_cluster, Shop().serving()) as shop:
        yield shop


@pytest.fixture(scope="module")
def model(shared_cluster):
    """It makes the calls that the prompt lists, and then says what they gave."""

    async def answer(request):
        asked = await request.json()
        prompt, *later = asked["messages"]
        wanted = json.loads(prompt["content"])
        calls = [{"id": f"call_{n}", "name": name, "arguments": given} for n, (name, given) in enumerate(wanted)]
        said = {"text": " | ".join(each["content"] for each in later if each["role"] == "tool")}
        body, kind = models.answer(said if later else {"calls": calls}, {"url": request.path, "json": asked})
        return web.Response(body=body, content_type=kind)

    with on_loop_of(shared_cluster, serving(answer)) as model:
        yield model


def begin_turn(server, model, version, tools, *calls):
    key = credential(server, "openAiApi", apiKey="model-key", url=f"{model.url}/v1")
    agent = ai_node("Agent", "agent", version, {"promptType": "define", "text": json.dumps(calls)})
    document = with_tools(chain(manual(), agent), "Agent", *tools)
    chosen = {"model": {"__rl": True, "mode": "id", "value": "small"}}
    document["nodes"] += [ai_node("Model", "lmChatOpenAi", 1.2, chosen, credentials=key), called()]
    document["connections"]["Model"] = {"ai_languageModel": [[{"node": "Agent", "type": "ai_languageModel"}]]}
    return server.begin(server.publish(document))


def begin_selling(server, place, items, parameters=None, **flags):
    call = {"tool": {"__rl": True, "mode": "id", "value": "sell"}, "inputMode": "json"}
    call["jsonInput"] = "={{ JSON.stringify({item: $json.items}) }}"
    client = ai_node("Sell", "mcpClient", 1.1, {**place, **call, **(parameters or {})}, **flags)
    document = chain(manual(), split_out("Each", "items"), client)
    document["nodes"].append(called())
    return server.begin(server.publish(document), {"items": items})


def output_of(server, execution_id):
    execution = server.execution(execution_id)
    assert execution["status"] == "success", execution["data"]["resultData"].get("error")
    return last_output(execution)


def texts_of(server, execution_id):
    return [item["content"][0]["text"] for item in output_of(server, execution_id)]


@pytest.mark.long
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_agent_calls_tools_and_leaves_nothing_open(packaged_server, shop, model, transport):
    tool = ai_node("Shop", "mcpClientTool", 1.4, shop.at(transport))
    calls = [("Shop_sell", {"item": item}) for item in ("tea", "jam")]
    (answer,) = output_of(packaged_server, begin_turn(packaged_server, model, 3.1, [tool], *calls))
    first, second = answer["output"].split(" | ")
    assert ("sold tea" in first, "sold jam" in second) == (True, True)
    eventually(lambda: shop.open_requests == 0)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_retry_repeats_only_the_failed_call_whose_error_shows_no_secret(
    shared_cluster, packaged_server, shop, transport
):
    headers = {"values": [{"name": "X-Pass", "value": "open-sesame"}]}
    flags = {"credentials": credential(packaged_server, "httpMultipleHeadersAuth", headers=headers)}
    items, guarded = [f"good {transport}", f"flaky {transport}"], {"authentication": "multipleHeadersAuth"}
    flags |= {"retryOnFail": True, "waitBetweenTries": 0}
    execution_id = begin_selling(packaged_server, shop.at(transport), items, guarded, **flags)
    assert texts_of(packaged_server, execution_id) == [f"sold {item}" for item in items]
    assert [shop.sold.count(item) for item in items] == [1, 2]
    stored = "".join(shared_cluster.column("select data::text from onceward.events"))
    assert f"no flaky {transport} for [redacted]" in stored
    assert "open-sesame" not in stored


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_call_that_is_never_answered_ends_with_the_nodes_timeout(packaged_server, shop, transport):
    place, options = shop.at(transport), {"options": {"timeout": 200}}
    failed = packaged_server.execution(begin_selling(packaged_server, place, [f"slow for ever {transport}"], options))
    assert "timed out" in failed["data"]["resultData"]["error"]["message"]
    eventually(lambda: shop.open_requests == 0)


def test_an_agent_that_leaves_memory_first_records_the_call_in_flight(
    shared_cluster, packaged_server, shop, model, recording_upstream
):
    asking = recording_upstream.hold("/ask")
    asks = chain(called(), http_post("Ask", f"{recording_upstream.url}/ask"), wait_for_message("approved"))
    tools = [ai_node("Shop", "mcpClientTool", 1.2, shop.at("sse")), workflow_tool("ask", packaged_server.publish(asks))]
    calls = [("Shop_sell", {"item": "slow beside"}), ("ask", {"input": "May I?"})]
    execution_id = begin_turn(packaged_server, model, 2.2, tools, *calls)
    eventually(lambda: "slow beside" in shop.sold)
    asking.set()
    shared_cluster.wait_for_event(execution_id, "child.waiting")
    shared_cluster.wait(open_gate(shop, "slow beside"))
    packaged_server.execution(execution_id, until=["waiting"])
    eventually(lambda: shop.open_requests == 0)
    packaged_server.send("approved")
    assert "sold slow beside" in output_of(packaged_server, execution_id)[0]["output"]
    assert shop.sold.count("slow beside") == 1


async def open_gate(shop, item):
    shop.gates[item].set()


def test_a_function_is_an_agents_tool(packaged_server, model, workers):
    workers.start("tools", packaged_server)
    tool = node("order", "", {"customer": "={{ $fromAI('name').trim() }}"}, type="onceward.function.order")
    call = ("order", {"name": " Ada ", "lines": [{"item": "tea", "count": 2}]})
    execution_id = begin_turn(packaged_server, model, 3.1, [tool], call)
    assert "Ada: 2 tea" in output_of(packaged_server, execution_id)[0]["output"]
    (offered,) = (each["function"] for each in model.received[-1].json["tools"])
    assert offered["description"] == "Orders goods for a customer."
    assert offered["parameters"]["required"] == ["lines", "name"]


async def test_a_server_offers_a_packages_own_tools_and_those_of_another_server(packaged_server, shop):
    tools = [ai_node("Sums", "toolCalculator", 1), ai_node("Shop", "mcpClientTool", 1.2, shop.at("sse"))]
    packaged_server.publish(mcp_server("hosted", *tools))
    async with Client(f"{packaged_server.url}/mcp/hosted") as client:
        listed = {tool.name: list(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools}
        assert listed == {"Sums": ["input"], "Shop_sell": ["item"]}
        assert (await client.call_tool("Sums", {"input": "6 * 7"})).content[0].text == "42"
        assert (await client.call_tool("Shop_sell", {"item": "flaky proxied"})).is_error
        assert "sold flaky proxied" in (await client.call_tool("Shop_sell", {"item": "flaky proxied"})).content[0].text


def test_a_crash_repeats_only_the_call_in_flight_which_was_committed_as_begun(cluster, packages_dir, shop):
    doomed = cluster.start(packages_dir=packages_dir)
    items = {transport: [f"first {transport}", f"slow crash {transport}"] for transport in TRANSPORTS}
    ids = {transport: begin_selling(doomed, shop.at(transport), items[transport]) for transport in TRANSPORTS}
    eventually(lambda: all(slow in shop.sold for _, slow in items.values()))
    doomed.kill()
    assert [cluster.event_types(each).count("step.started") for each in ids.values()] == [2, 2]
    cluster.expire_leases(doomed)
    survivor = cluster.start(packages_dir=packages_dir)
    for transport in TRANSPORTS:
        assert texts_of(survivor, ids[transport]) == [f"sold {item}" for item in items[transport]]
        assert [shop.sold.count(item) for item in items[transport]] == [1, 2]
