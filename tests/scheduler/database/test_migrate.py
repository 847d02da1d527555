"""Releases that share a database."""

import asyncio

import pytest

import sql
from scheduler.database import Database, retry_on_outage
from scheduler.database.migrate import migrate, require_migrated
from scheduler.errors import Unsuitable
from tests.compatibility.stored_log import LOGS, load
from tests.support.scheduler import note
from tests.support.waiting import DEADLINE_SECONDS

OURS = sql.migrations()
LATEST = OURS[-1].version
ADD_COLUMN = "alter table onceward.events add column later text"


def with_edit(position):
    return [*OURS[:position], OURS[position]._replace(script=ADD_COLUMN), *OURS[position + 1 :]]


def newer_release(patch, needs):
    patch.setattr(sql, "migrations", lambda: [*OURS, sql.Migration(LATEST + 1, needs, ADD_COLUMN)])


async def test_a_release_goes_on_and_starts_again_after_a_migration_that_allows_it(world, monkeypatch):
    old = await world.peer()

    async def write_and_read():
        async with old.log.transaction() as transaction:
            await transaction.append(note("x"))
            return await transaction.session.fetch("log.read_stream", "note:x", 0)

    await write_and_read()
    with monkeypatch.context() as patch:
        newer_release(patch, needs=LATEST)
        new = await world.peer()
        with pytest.raises(Unsuitable, match="older than this release"):
            await require_migrated(new.database)
        await migrate(new.database)

    assert len(await retry_on_outage(write_and_read)) == 2
    await migrate(old.database)
    await require_migrated(old.database)


async def test_a_release_that_is_too_old_refuses_to_start(world, monkeypatch):
    database = (await world.peer()).database
    with monkeypatch.context() as patch:
        newer_release(patch, needs=LATEST + 1)
        await migrate(database)
    for start in (migrate, require_migrated):
        with pytest.raises(Unsuitable, match=f"too old .* needs a release that knows {LATEST + 1}"):
            await start(database)


@pytest.mark.parametrize("changed", range(len(OURS)))
async def test_a_migration_that_has_changed_since_it_was_applied_is_refused(world, monkeypatch, changed):
    database = (await world.peer()).database
    monkeypatch.setattr(sql, "migrations", lambda: with_edit(changed))
    for start in (migrate, require_migrated):
        with pytest.raises(Unsuitable, match=f"migration {changed + 1} has changed since it was applied"):
            await start(database)


async def test_a_database_of_release_0_1_0_gets_the_checksum_of_what_that_release_applied(database_url, monkeypatch):
    await load(LOGS / "0.1.0.sql", database_url, "http://127.0.0.1")
    async with Database(database_url) as database:
        with pytest.raises(Unsuitable, match="older than this release"):
            await require_migrated(database)
        with monkeypatch.context() as patch:
            patch.setattr(sql, "migrations", lambda: with_edit(0))
            with pytest.raises(Unsuitable, match="migration 1 has changed"):
                await migrate(database)
        await migrate(database)
        applied = await database.fetch("database.applied_migrations")
    assert {row["version"]: row["checksum"] for row in applied} == {each.version: each.checksum for each in OURS}


async def test_a_migration_that_waits_for_a_backup_lets_writers_pass(world, monkeypatch):
    old, new, backup = await world.peer(), await world.peer(), await world.connect()
    newer_release(monkeypatch, needs=LATEST)
    async with backup.transaction():
        await backup.execute("lock onceward.events in access share mode")
        migrating = asyncio.create_task(migrate(new.database))
        await world.someone_is_blocked()
        await asyncio.wait_for(old.log.append(note("x")), DEADLINE_SECONDS)
        assert not migrating.done()
    await migrating
    await require_migrated(new.database)


def test_a_migration_states_whom_it_allows_or_allows_no_older_release(tmp_path, monkeypatch):
    for folder, script in {"0001": "select 1", "0002": "-- needs: 1\nselect 2", "0003": "select 3"}.items():
        (tmp_path / "migrations" / folder).mkdir(parents=True)
        (tmp_path / "migrations" / folder / "10.sql").write_text(script)
    monkeypatch.setattr(sql, "_ROOT", tmp_path)
    assert [(each.version, each.needs) for each in sql.migrations()] == [(1, 1), (2, 1), (3, 3)]
