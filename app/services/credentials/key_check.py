"""Keeps an instance with the wrong key from running, and from storing what no other instance could read."""

from app.platform.errors import Conflict
from app.services.credentials.keyring import Keyring
from scheduler.database import Database, Session

_NEITHER = "is in neither ONCEWARD_ENCRYPTION_KEY nor ONCEWARD_OLD_ENCRYPTION_KEYS"


async def check_keys(database: Database, keyring: Keyring) -> None:
    async with database.transaction() as session:
        if names := [row["name"] for row in await session.fetch("credentials.under_none_of", keyring.ids)]:
            raise Conflict(
                f'wrong encryption key: the one that encrypted the credential "{names[0]}" {_NEITHER}. '
                f"If it is lost, delete the credentials that need it ({len(names):,}) and run `onceward reencrypt`."
            )
        await require_database_key(session, keyring)


async def require_database_key(session: Session, keyring: Keyring) -> None:
    """The first key that is brought becomes the database's, so a wrong one shows before there is a credential."""
    if keyring.has_current:
        await session.execute("credentials.offer_key", keyring.current_id)
    if await session.fetchval("credentials.database_key") not in (None, *keyring.ids):
        raise Conflict(
            f"wrong encryption key: the one that this database is used with {_NEITHER}. "
            "To change it, run `onceward reencrypt` with the new one."
        )
