"""The database, for a command that works on what a server has stored."""

import os
import pwd
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from app.platform.data_dir import with_database
from app.platform.errors import NotFound
from app.platform.logs import configure_logs
from app.platform.settings import Settings, read_settings
from app.server.instance import Instance, Role, open_instance
from app.services.retention import blobs_for
from app.services.workflows.editing import Editor
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.database.migrate import migrate, require_migrated
from scheduler.log import Log
from scheduler.log.actors import act_as
from scheduler.wakeups import Wakeups

_T = TypeVar("_T")


def local_user() -> str:
    """The actor of what a command changes."""
    try:
        return f"user:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:  # as in a container
        return f"user:{os.getuid()}"


def log_for(database: Database, command: str, settings: Settings) -> Log:
    """Servers find what it writes by polling."""
    writer = f"onceward {command}"
    return Log(database, Wakeups(database, writer), writer, blobs_for(settings, database))


async def editor_for(database: Database, command: str, settings: Settings) -> Editor:
    clock = DatabaseClock(database)
    await clock.sync()
    return Editor(log_for(database, command, settings), clock, settings.timezone)


def run_on_database(work: Callable[[Database, Settings], Awaitable[_T]], *, create: bool = False) -> _T:
    """Refuses a place where no server has run: a mistyped setting must not look like an empty, healthy log."""

    async def run(settings: Settings) -> _T:
        act_as(local_user())
        async with Database(settings.database_url) as database:
            await (migrate if create else require_migrated)(database)
            return await work(database, settings)

    given = read_settings()
    if not create and not given.database_url and not given.data_dir.exists():
        raise NotFound(f"{given.data_dir} does not exist; set ONCEWARD_DATA_DIR or ONCEWARD_DATABASE_URL")
    with with_database(given) as settings:
        return uvloop.run(run(settings))


def run_on_instance(work: Callable[[Instance], Awaitable[_T]]) -> _T:
    """For a command that creates executions. The instance runs none of them, and no background loop."""

    async def run(_: Database, settings: Settings) -> _T:
        async with open_instance(settings, Role.WEBHOOK) as instance:
            return await work(instance)

    configure_logs("error")
    return run_on_database(run)
