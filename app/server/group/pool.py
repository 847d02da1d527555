"""Divides the database's connections among the members."""

from app.platform.errors import BadInput
from app.platform.settings import Settings
from scheduler.database import Database

_SETTING = "ONCEWARD_DATABASE_POOL_SIZE"
_OUTSIDE_POOL = 2  # one listens, and one renews leases
_SMALLEST_POOL = 2
_COMFORTABLE_POOL = 4
_MOST_BY_DEFAULT = 80  # Postgres allows 100 unless told otherwise, and commands and backups need some


def pool_of_each(settings: Settings, processes: int) -> int:
    """The setting is the size of all pools together. Only its default grows with the group."""
    share = settings.database_pool_size // processes
    if "database_pool_size" not in settings.model_fields_set:
        return max(share, min(_COMFORTABLE_POOL, _MOST_BY_DEFAULT // processes - _OUTSIDE_POOL), _SMALLEST_POOL)
    if share < _SMALLEST_POOL:
        raise BadInput(
            f"{_SETTING}: {processes} processes share it, so it must be at least {processes * _SMALLEST_POOL}"
        )
    return share


async def check_room(database_url: str, processes: int, pool_size: int) -> None:
    """Pools fill only under load, which is too late to find that they do not fit."""
    async with Database(database_url) as database:
        allowed = await database.fetchval("database.connections_allowed")
        needed = processes * (pool_size + _OUTSIDE_POOL)
        if needed > allowed and not database.through_pooler:
            raise BadInput(
                f"{processes} processes need up to {needed} connections, and Postgres allows {allowed}. "
                f"Lower --processes or {_SETTING}, or raise max_connections."
            )
