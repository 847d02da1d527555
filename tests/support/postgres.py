"""Real Postgres for tests: the one named in the environment, else a container, else the embedded one."""

import asyncio
import os
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import docker
import pytest
from docker.errors import DockerException

from app.platform.embedded import embedded_postgres
from app.platform.embedded.binaries import OLDEST_MAJOR
from scheduler.database import Database
from scheduler.database.migrate import migrate

WAITING_FOR_A_LOCK = "select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"


@pytest.fixture(scope="session")
def postgres_url():
    """A server on which tests may create databases. Each xdist worker starts its own."""
    with any_postgres() as url:
        yield url


@pytest.fixture
def database_url(postgres_url):
    """A new, empty database."""
    with fresh_database(postgres_url) as url:
        yield url


@pytest.fixture(scope="session")
def migrated_template(postgres_url):
    """The name of a database to copy, which costs a fraction of a migration."""

    async def prepare(url):
        async with Database(url) as database:
            await migrate(database)

    with fresh_database(postgres_url) as url:
        _run(prepare(url))
        yield urlsplit(url).path.lstrip("/")


@pytest.fixture
def migrated_url(postgres_url, migrated_template):
    """A new database that has the schema."""
    with fresh_database(postgres_url, migrated_template) as url:
        yield url


@contextmanager
def any_postgres():
    if url := os.environ.get("ONCEWARD_TEST_DATABASE_URL"):
        yield url
    elif docker_answers():
        from testcontainers.postgres import PostgresContainer  # slow to import

        with PostgresContainer(f"postgres:{OLDEST_MAJOR}", driver=None) as container:
            yield _without_fsync(container.get_connection_url())
    else:
        with tempfile.TemporaryDirectory(prefix="onceward-test-") as folder, embedded_postgres(Path(folder)) as url:
            yield _without_fsync(url)


def _without_fsync(url):
    """Only a crash of the machine could tell, and the server is thrown away."""
    for setting in ("fsync", "full_page_writes", "wal_init_zero"):
        query(url, f"ALTER SYSTEM SET {setting} = off")
    query(url, "SELECT pg_reload_conf()")
    return url


def docker_answers():
    try:
        with closing(docker.from_env(timeout=2)) as client:
            return client.ping()
    except (DockerException, OSError):
        return False


@contextmanager
def fresh_database(server_url, template="template0"):
    name = f"onceward_test_{uuid.uuid4().hex}"
    query(server_url, f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8' STRATEGY file_copy")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        query(server_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def query(url, statement, *args):
    """The first value that a statement returns, for code that is not async."""

    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement, *args)
        finally:
            await connection.close()

    return _run(run())


def _run(coroutine):
    # With a factory the runner leaves the thread's current loop, which is pytest-asyncio's, in place.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(coroutine)
