"""Connects a command to the database, and gives it the services that it asks for."""

import inspect
import os
import pwd
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

import uvloop

from app.platform.data_dir import with_database
from app.platform.errors import NotFound
from app.platform.logs import configure_logs
from app.platform.settings import Settings, read_settings
from app.server.instance import Role, open_instance
from app.server.services import Services
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.database.migrate import migrate, require_migrated
from scheduler.log.actors import act_as

command_name: ContextVar[str] = ContextVar("command_name")

_T = TypeVar("_T")


def local_user() -> str:
    """The actor that is recorded with the changes that a command makes."""
    try:
        return f"user:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:  # as in a container
        return f"user:{os.getuid()}"


def run_on_database(work: Callable[..., Awaitable[_T]], *, create: bool = False) -> _T:
    """Calls `work` with the attributes of `Services` that its parameters name. Servers find its writes by polling."""

    async def run(database: Database, settings: Settings) -> _T:
        clock = DatabaseClock(database)
        await clock.sync()
        return await _call(work, Services(f"onceward {command_name.get()}", settings, database, clock))

    return _connected(run, create)


def run_on_instance(work: Callable[..., Awaitable[_T]]) -> _T:
    """The same with an `Instance`, for a command that creates executions. It runs none of them, and no loops."""

    async def run(_: Database, settings: Settings) -> _T:
        async with open_instance(settings, Role.WEBHOOK) as instance:
            return await _call(work, instance)

    return _connected(run, create=False)


def _call(work: Callable[..., _T], services: Services) -> _T:
    return work(**{name: getattr(services, name) for name in inspect.signature(work).parameters})


def _connected(work: Callable[[Database, Settings], Awaitable[_T]], create: bool) -> _T:
    """Refuses a database on which no server has run: a mistyped setting must not look like an empty, healthy log."""

    async def run(settings: Settings) -> _T:
        act_as(local_user())
        async with Database(settings.database_url) as database:
            await (migrate if create else require_migrated)(database)
            return await work(database, settings)

    configure_logs("error")
    given = read_settings()
    if not create and not given.database_url and not given.data_dir.exists():
        is_named = "data_dir" in given.model_fields_set
        advice = "check ONCEWARD_DATA_DIR" if is_named else "set ONCEWARD_DATA_DIR or ONCEWARD_DATABASE_URL"
        raise NotFound(f"{given.data_dir} does not exist; {advice}, or create it with `onceward serve`")
    with with_database(given) as settings:
        return uvloop.run(run(settings))
