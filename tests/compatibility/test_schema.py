"""sql/schema and the migrations describe the same database, and the previous release can still use it."""

import asyncio
import difflib
import json
import shutil
import subprocess
from contextlib import asynccontextmanager
from unittest.mock import patch

import asyncpg
import pytest

import sql
from app import VERSION
from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from scheduler.database import Database
from scheduler.database.migrate import migrate
from tests.compatibility.freeze import MIGRATIONS, RELEASED, freeze, released_checksums
from tests.compatibility.stored_log import LOGS, about, load
from tests.support.postgres import fresh_database

SCHEMA = MIGRATIONS.with_name("schema")
RELEASED_LOGS = [path for path in sorted(LOGS.glob("*.sql")) if path.stem != VERSION]
NOT_THERE_YET = (
    asyncpg.UndefinedFunctionError,
    asyncpg.UndefinedObjectError,
    asyncpg.UndefinedTableError,
    asyncpg.ForeignKeyViolationError,
)
# What a release's statements rely on. It sends a composite value by position, so a type can gain no field.
INTERFACE = """
    select format('function %s gives %s', p.oid::regprocedure, pg_get_function_result(p.oid)) from pg_proc p
    where pronamespace = 'onceward'::regnamespace and prorettype <> 'trigger'::regtype
    union all
    select format('type %s has %s', relname, array_agg(attname || ' ' || atttypid::regtype order by attnum))
    from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = 'onceward'::regnamespace and relkind = 'c' group by relname
    union all
    select format('column %s.%s is %s', table_name, column_name, udt_name) from information_schema.columns
    where table_schema = 'onceward'
    union all
    select format('an insert into %s needs %s', table_name, array_agg(column_name order by column_name)
                  filter (where is_nullable = 'NO' and column_default is null))
    from information_schema.columns where table_schema = 'onceward' and table_name <> 'migrations' group by table_name
"""
CALLED_ONLY_BY_OTHER_FUNCTIONS = ("function lanes(",)


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


async def create_schema(url):
    """The files state no order, so one that needs another is tried again after the rest."""
    async with connected(url) as connection:
        await connection.execute("create schema onceward")
        files = sorted(SCHEMA.rglob("*.sql"))
        while files:
            failed = {}
            for file in files:
                try:
                    await connection.execute(file.read_text("utf-8"))
                except NOT_THERE_YET as error:
                    failed[file] = str(error)
            assert len(failed) < len(files), failed
            files = list(failed)


async def upgrade(url):
    async with Database(url) as database:
        await migrate(database)


def catalog_of(url):
    command = [find_binaries(Account.for_new_cluster()).directory / "pg_dump", "--schema-only", url]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [line for line in dump.splitlines() if not line.startswith(("\\restrict", "\\unrestrict"))]  # random keys


async def rows_of(url):
    """Without their times, and without the tables in which migrating notes what it did."""
    tables = """select table_name, array_agg(quote_ident(column_name) order by column_name) as columns
                from information_schema.columns
                where table_schema = 'onceward' and table_name not in ('migrations', 'era')
                  and udt_name <> 'timestamptz'
                group by table_name order by table_name"""
    async with connected(url) as connection:
        return [
            f"{table} {row[0]}"
            for table, columns in await connection.fetch(tables)
            for row in await connection.fetch(f"select row({','.join(columns)})::text from onceward.{table} order by 1")
        ]


def assert_same(defined, migrated):
    if difference := "\n".join(difflib.unified_diff(defined, migrated, "sql/schema", "migrated", lineterm="")):
        pytest.fail(f"Include each changed file in the newest migration, or alter it there:\n{difference}", False)


@pytest.fixture(scope="module")
def defined_url(postgres_url):
    with fresh_database(postgres_url) as url, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(create_schema(url))
        yield url


async def test_migrating_an_empty_database_gives_the_schema(defined_url, migrated_url):
    assert_same(catalog_of(defined_url), catalog_of(migrated_url))
    assert_same(await rows_of(defined_url), await rows_of(migrated_url))


@pytest.mark.parametrize("path", RELEASED_LOGS, ids=lambda path: path.stem)
async def test_migrating_a_released_database_gives_the_schema(path, defined_url, database_url):
    await load(path, database_url, "http://127.0.0.1")
    await upgrade(database_url)
    assert_same(catalog_of(defined_url), catalog_of(database_url))


async def test_the_oldest_release_that_may_still_run_finds_all_that_it_uses(database_url, migrated_url):
    ours = sql.migrations()
    with patch.object(sql, "migrations", lambda: ours[: max(each.needs for each in ours)]):
        await upgrade(database_url)
    async with connected(database_url) as then, connected(migrated_url) as now:
        lost = {row[0] for row in await then.fetch(INTERFACE)} - {row[0] for row in await now.fetch(INTERFACE)}
    assert [each for each in lost if not each.replace("onceward.", "").startswith(CALLED_ONLY_BY_OTHER_FUNCTIONS)] == []


async def test_release_0_1_0_finds_the_same_executions_after_the_migration(database_url):
    await load(LOGS / "0.1.0.sql", database_url, "http://127.0.0.1")
    search = """select array(select id from onceward.find_executions(
                    json_populate_record(null::onceward.execution_search, $1), 'infinity', 0, 100))"""
    async with connected(database_url) as connection:
        (any_of,) = await connection.fetch(
            """select array_agg(distinct status) as statuses, array_agg(distinct mode) as modes,
                      (percentile_disc(0.5) within group (order by created_at))::text as middle,
                      mode() within group (order by workflow_id) as workflow_id,
                      (select array[min(value)] from onceward.labels) as label_values
               from onceward.executions"""
        )
        conditions = [{}, {"since": any_of["middle"]}, {"until": any_of["middle"]}, {"statuses": ["canceled"]}]
        conditions += [{name: any_of[name]} for name in ("workflow_id", "label_values")]
        filters = [json.dumps({"statuses": any_of["statuses"], "modes": any_of["modes"]} | each) for each in conditions]
        before = [await connection.fetchval(search, each) for each in filters]
        await upgrade(database_url)
        assert [await connection.fetchval(search, each) for each in filters] == before
    assert all(before)


def test_a_released_migration_is_frozen_and_has_not_changed():
    released = released_checksums()
    last_released = max(about(path)["migration"] for path in RELEASED_LOGS)
    assert last_released in released, "run `python -m tests.compatibility.freeze` on the commit of that release"
    assert {each.version: each.checksum for each in sql.migrations() if each.version in released} == released


def test_freezing_keeps_each_checksum_and_detaches_the_migrations_from_the_schema(tmp_path, monkeypatch):
    checksums = {each.version: each.checksum for each in sql.migrations()}
    root = shutil.copytree(MIGRATIONS.parent, tmp_path / "sql")
    listed = shutil.copyfile(RELEASED, tmp_path / RELEASED.name)
    monkeypatch.setattr(sql, "_ROOT", root)
    freeze(root / "migrations", listed)
    shutil.rmtree(root / "schema")
    assert {each.version: each.checksum for each in sql.migrations()} == released_checksums(listed) == checksums


async def test_workflows_of_0_1_0_keep_their_tags_and_can_be_rolled_back(database_url):
    await load(LOGS / "0.1.0.sql", database_url, "http://127.0.0.1")
    document = json.dumps({"nodes": [], "notes": "\0\ud83d", "tags": [{"name": "billing"}, " eu ", {}, 5]})
    async with connected(database_url) as connection:
        workflow_id, published = await connection.fetchrow(
            """select id, published_version_id from onceward.workflows
               where id <> '~http' and published_version_id is not null order by id"""
        )
        await connection.execute(
            """with saved as (insert into onceward.workflow_versions (id, workflow_id, document)
                              values (gen_random_uuid(), $1, $2) returning id)
               update onceward.workflows w set draft_version_id = saved.id, published_version_id = null
               from saved where w.id = $1""",
            workflow_id,
            document,
        )
        await upgrade(database_url)
        row = await connection.fetchrow(
            """select earlier_version_ids, array(
                   select t.name from onceward.workflow_tags join onceward.tags t on t.id = tag_id
                   where workflow_id = w.id order by 1
               ) from onceward.workflows w where id = $1""",
            workflow_id,
        )
    assert tuple(row) == ([published], ["billing", "eu"])
