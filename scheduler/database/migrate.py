"""Brings the schema up to date, safely beside other instances that do the same or are at work."""

import asyncio

import asyncpg
import structlog

import sql
from scheduler.database import Database, Session
from scheduler.errors import Unsuitable
from scheduler.loops import backoff

OLDEST_MAJOR = 15

_logger = structlog.get_logger()


async def migrate(database: Database) -> None:
    """A migration that waits for a lock holds up every writer, so it soon gives up the wait and tries again."""
    attempt = 0
    while True:
        try:
            if not await _apply_next(database):
                return
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            attempt += 1
            if attempt.bit_count() == 1:
                _logger.warning("a migration waits for a table that is in use, perhaps by a backup", attempts=attempt)
            await asyncio.sleep(backoff(attempt, first=0.5, longest=10))
        except asyncpg.InsufficientPrivilegeError as error:
            raise Unsuitable(
                f"{error}. The role must own the schema onceward and what is in it, or be allowed to create it: "
                "CREATE SCHEMA onceward AUTHORIZATION the_role"
            ) from None


async def require_migrated(database: Database) -> None:
    """For a command, which leaves migrating to servers."""
    async with database.session() as session:
        if not await session.fetchval("database.is_migrated"):
            raise Unsuitable("this database holds no Onceward log; `onceward serve` creates it")
        if await _pending(session):
            raise Unsuitable("the database is older than this release; `onceward serve` brings it up to date")


async def _apply_next(database: Database) -> bool:
    """Each has a transaction of its own, so that the locks of one are not held while the next waits."""
    async with database.transaction(slow=True) as session:
        if (major := await session.fetchval("database.major_version")) < OLDEST_MAJOR:
            raise Unsuitable(f"this is Postgres {major}, and Onceward needs {OLDEST_MAJOR} or later")
        await session.execute("database.prepare_migration")
        if pending := await _pending(session):
            migration = pending[0]
            await session.run_script(migration.script)
            await session.execute("database.note_migration", migration.version, migration.needs, migration.checksum)
        else:
            await session.execute("tail.renew_era")
    return bool(pending)


async def _pending(session: Session) -> list[sql.Migration]:
    known = sql.migrations()
    applied = {row["version"]: row for row in await session.fetch("database.applied_migrations")}
    if (needed := max((row["needs"] for row in applied.values()), default=0)) > known[-1].version:
        raise Unsuitable(
            f"this release is too old for the database: it knows migrations up to {known[-1].version}, and the "
            f"database, at {max(applied)}, needs a release that knows {needed}. Upgrade Onceward."
        )
    for migration in known:
        if (row := applied.get(migration.version)) and row["checksum"] not in (None, migration.checksum):
            raise Unsuitable(
                f"migration {migration.version} has changed since it was applied to this database, so the schema is "
                "not the one that this build expects. Run the build that applied it, or use a new database. "
                "Only a build between two releases, or an edit under sql/, can cause this."
            )
    return [migration for migration in known if migration.version not in applied]
