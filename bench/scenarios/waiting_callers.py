import asyncio
import time

import aiohttp
import psutil

from app.server.open_files import raise_limit
from bench.lab import lab
from bench.processes import megabytes
from tests.support.waiting import eventually

_SAMPLE_SECONDS = 3


def scenario(callers: int = 5000, kilobytes: int = 20):
    """A webhook instance while its callers wait for a worker, which then comes and answers them all."""
    raise_limit()
    with lab() as cluster:
        front = cluster.start("--role", "webhook", "--load", "examples/hello.json")
        idle = megabytes(front.process.pid)
        answers = cluster.background(asyncio.run, _greet_all(front.url, callers, "x" * kilobytes * 1000))
        eventually(lambda: answers.done() or cluster.column("select count(*) from onceward.executions") == [callers])
        process = psutil.Process(front.process.pid)
        process.cpu_percent()
        time.sleep(_SAMPLE_SECONDS)
        busy, waiting = process.cpu_percent(), megabytes(front.process.pid)
        cluster.start("--role", "worker")
        right = sum(answers.result())
    return [
        {
            "callers": callers,
            "idle MB": idle,
            "MB while they wait": waiting,
            "KB each": (waiting - idle) * 1000 / callers,
            "% of a core meanwhile": busy,
            "right answers": right,
        }
    ]


async def _greet_all(url, callers, padding):
    async def greet(name):
        async with session.post(f"{url}/webhook/hello", json={"name": name, "padding": padding}) as answer:
            return await answer.json() == {"greeting": f"Hello, {name}"}

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(300)
    ) as session:
        return await asyncio.gather(*(greet(f"caller {number}") for number in range(callers)))
