"""Workflows that serve tools over MCP, and a load balancer with no sticky sessions."""

import itertools
from contextlib import AsyncExitStack, contextmanager

import aiohttp
from aiohttp import web

from tests.support.chats import ai_node, with_sub_nodes
from tests.support.servers import serving
from tests.support.workflows import graph


def code_tool(name, script, example=None, **parameters):
    schema = {"specifyInputSchema": True, "jsonSchemaExample": example} if example else {}
    return ai_node(name, "toolCode", 1.3, {"description": f"About {name}.", "jsCode": script, **schema, **parameters})


def workflow_tool(name, workflow_id):
    return ai_node(name, "toolWorkflow", 2.2, {"description": f"About {name}.", "workflowId": workflow_id})


def with_tools(document, user, *tools):
    return with_sub_nodes(document, *((tool, "tool", user) for tool in tools))


def mcp_server(path, *tools, version=2, credentials=None, **parameters):
    trigger = ai_node("MCP", "mcpTrigger", version, {"path": path, **parameters}, credentials=credentials or {})
    return with_tools(graph([trigger], []), "MCP", *tools)


@contextmanager
def on_loop_of(cluster, manager):
    """Enters an asynchronous context manager, so that a server answers while the test blocks."""
    stack = AsyncExitStack()
    try:
        yield cluster.wait(stack.enter_async_context(manager))
    finally:
        cluster.wait(stack.aclose())


@contextmanager
def round_robin(cluster, *servers):
    """Gives its URL. Each request goes to the next server."""
    turns = itertools.cycle(servers)

    async def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        url, body = next(turns).url + request.raw_path, await request.read()
        async with aiohttp.request(request.method, url, headers=headers, data=body or None) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    with on_loop_of(cluster, serving(forward)) as proxy:
        yield proxy.url
