"""Runs in DBOS's own environment: `migrate URL`, `work URL`, or `serve URL UPSTREAM SOCKET`."""

import asyncio
import socket
import sys

import aiohttp
import uvloop
from aiohttp import web
from dbos import DBOS, SetWorkflowID

# A ping before each use of a connection would only slow it down here.
POOL = {"sys_db_pool_size": 20, "db_engine_kwargs": {"pool_pre_ping": False}}
# Its default of a second would leave the worker idle between batches.
QUEUE = {"polling_interval_sec": 0.1, "worker_concurrency": 500}

upstream = None


@DBOS.step()
async def greet(name):
    return f"Hello, {name}"


@DBOS.workflow(name="greeting")
async def greeting(name):
    return await greet(name)


@DBOS.step()
async def post(body):
    async with upstream.post("/", json=body, raise_for_status=True) as answer:
        return await answer.json()


@DBOS.workflow()
async def three_steps(body):
    return await post(await post(await post(body)))


@DBOS.step()
async def nothing(value):
    return value


@DBOS.workflow()
async def three_empty_steps(body):
    return {"name": await nothing(await nothing(await nothing(body["name"])))}


async def handle(request):
    body = await request.json()
    with SetWorkflowID(body["name"]):
        workflow = three_empty_steps if request.path == "/empty" else three_steps
        return web.json_response(await workflow(body), headers={"x-execution-id": body["name"]})


async def serve(upstream_url, descriptor):
    global upstream
    upstream = aiohttp.ClientSession(upstream_url)
    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.SockSite(runner, socket.socket(fileno=int(descriptor))).start()
    await asyncio.Future()


async def work():
    await DBOS.register_queue_async("backlog", **QUEUE)
    await asyncio.Future()


async def migrate():
    """Launching has done it."""
    DBOS.destroy()


async def main(command, url, *arguments):
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR", "enable_otlp": False, **POOL})
    DBOS.launch()
    await {"serve": serve, "work": work, "migrate": migrate}[command](*arguments)


uvloop.run(main(*sys.argv[1:]))
