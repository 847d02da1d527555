"""The floor: a bare Litestar handler that makes the greeting's writes, with no engine, checks or fencing.

Each request shares one commit, which writes four events and an execution row.
"""

import asyncio
import functools
import itertools
import json
import socket
import sys
from contextlib import asynccontextmanager, contextmanager

import asyncpg
import uvicorn
from litestar import Litestar, Request, Response, post

from app.server.connections import GuardedProtocol
from app.server.serving import tune_collector
from bench.contenders import Contender, stored_by_id
from bench.load import closed_loop
from bench.processes import serving
from bench.workloads import GREETING
from tests.support.postgres import fresh_database

_MOST_CONNECTIONS = 10_000

SCHEMA = """
create schema floor;
create table floor.events (
    id bigint generated always as identity primary key, stream bigint, seq integer, type text, dedup_key text unique,
    at timestamptz default now(), data json, unique (stream, seq));
create table floor.executions (id bigint primary key, status text, created_at timestamptz, stopped_at timestamptz);
"""
WRITE = """
with execution as (insert into floor.executions select unnest($1::bigint[]), 'success', now(), now())
insert into floor.events (stream, seq, type, data)
select stream, seq, type, (case seq when 1 then request else answer end)::json
from unnest($1::bigint[], $2::text[], $3::text[]) new (stream, request, answer),
     (values (1, 'execution.created'), (2, 'node.finished'), (3, 'response.sent'), (4, 'execution.finished'))
     events (seq, type)
"""


class SharedStatement:
    def __init__(self, connection, statement):
        self._connection, self._statement, self._waiting, self._sender = connection, statement, [], None

    def submit(self, stream, request, answer):
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append((stream, json.dumps(request), json.dumps(answer), committed))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send())
        return committed

    async def _send(self):
        while self._waiting:
            (*columns, futures), self._waiting = zip(*self._waiting, strict=True), []
            await self._connection.execute(self._statement, *columns)
            for committed in futures:
                committed.set_result(None)


def floor_app(database_url):
    ids, shared = itertools.count(1), None

    @asynccontextmanager
    async def connected(_):
        nonlocal shared
        connection = await asyncpg.connect(database_url)
        shared = SharedStatement(connection, WRITE)
        await connection.execute(SCHEMA)
        yield

    @post("/webhook/hello", status_code=200)
    async def hello(request: Request) -> Response[dict[str, str]]:
        stream, body = next(ids), await request.json()
        greeting = {"greeting": "Hello, " + body["name"]}
        await shared.submit(stream, {"headers": dict(request.headers), "body": body}, greeting)
        return Response(greeting, headers={"x-execution-id": str(stream)})

    return Litestar([hello], lifespan=[connected], logging_config=None, openapi_config=None)


@contextmanager
def floor(postgres_url):
    succeeded = "select id from floor.executions where id = any ($1::text[]::bigint[]) and status = 'success'"
    with fresh_database(postgres_url) as database, serving([sys.executable, "-m", __name__, database]) as (url, pid):
        contender = Contender("floor", GREETING, [f"{url}/webhook/hello"], stored_by_id(database, succeeded))
        closed_loop(contender.urls, GREETING, callers=1, calls=1)  # is answered once it has started
        yield contender._replace(pids=(pid,), database_url=database)


if __name__ == "__main__":
    protocol = functools.partial(GuardedProtocol, _MOST_CONNECTIONS)
    config = uvicorn.Config(
        floor_app(sys.argv[1]), http=protocol, log_level="error", access_log=False, proxy_headers=False
    )
    tune_collector()
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
