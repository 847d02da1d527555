import asyncio
import dataclasses

import asyncpg
import pytest

from engine.model.credentials import Credential, FixedCredentials
from tests.support.engine import outputs_of, run
from tests.support.postgres import fresh_database
from tests.support.relay import Relay
from tests.support.workflows import chain, node, webhook


class Database:
    def __init__(self, runtime, relay, port, connection):
        self.relay = relay
        self.connection = connection
        self._runtime = runtime
        self.credential = {"host": "127.0.0.1", "port": port, **relay.login}

    def runtime(self, **data):
        stored = FixedCredentials([Credential("db", "Database", "postgres", self.credential | data)])
        return dataclasses.replace(self._runtime, credentials=stored)

    @staticmethod
    def workflow(parameters, version=2.6, **flags):
        step = node("SQL", "postgres", parameters, version=version, credentials={"postgres": {"id": "db"}}, **flags)
        return chain(webhook(), step)

    async def execution(self, parameters, items=({},), **flags):
        return await run(self.runtime(), self.workflow(parameters, **flags), items)

    async def output(self, parameters, items=({},), **flags):
        return outputs_of(await self.execution(parameters, items, **flags))[0]

    async def stored(self):
        return [tuple(row) for row in await self.connection.fetch("select k, s from t order by k")]


@pytest.fixture(scope="module")
def shared_database_url(postgres_url):
    with fresh_database(postgres_url) as url:
        yield url


@pytest.fixture
async def db(runtime, shared_database_url):
    """Holds one empty table, t."""
    connection, relay = await asyncpg.connect(shared_database_url), Relay(shared_database_url)
    await connection.execute("drop schema public cascade; create schema public; create table t (k int unique, s text)")
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
        yield Database(runtime, relay, server.sockets[0].getsockname()[1], connection)
    await connection.close()
