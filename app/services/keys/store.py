"""Creates, checks and revokes keys. Nothing is cached, so a revocation holds at once on every instance."""

import hashlib
import hmac
import re
import secrets
from typing import Annotated, NamedTuple

from typing_extensions import TypedDict

from app.platform.errors import Conflict, NotFound
from app.platform.fields import Input, TimeText, doc, matching, shown
from app.platform.settings import Settings
from scheduler.clock import format_instant
from scheduler.database import Row
from scheduler.log import Log
from scheduler.writes import Entry, Write

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_PREFIX = "owk_"  # lets secret scanners recognise a leaked key


class Key(NamedTuple):
    name: str
    read_only: bool

    @property
    def actor(self) -> str:
        return f"key:{self.name}"


DEFAULT = Key("default", read_only=False)  # ONCEWARD_API_KEY


class NewKey(Input):
    name: Annotated[
        str,
        matching(NAME, "1 to 64 letters, digits or _.@- and not begin with those"),
        doc("A name that no key has had. The log gives it as the actor."),
    ]
    read_only: Annotated[bool, doc("Whether it is barred from changes, run data and nodes' parameters.")] = False


class ApiKey(TypedDict):
    name: Annotated[str, doc("Its name.")]
    readOnly: Annotated[bool, doc("Whether it can only read.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    revokedAt: Annotated[TimeText | None, doc("When it was revoked.")]


class KeyWithSecret(ApiKey):
    key: Annotated[str, doc("The secret to send with requests. It is never shown again.")]


class Keys:
    def __init__(self, log: Log, settings: Settings) -> None:
        self._log = log
        self._default = settings.api_key and _digest(settings.api_key.get_secret_value())

    async def authenticate(self, secret: str) -> Key | None:
        digest = _digest(secret.strip())
        if self._default and hmac.compare_digest(digest, self._default):
            return DEFAULT
        row = await self._log.database.fetchrow("keys.live_by_digest", digest)
        return Key(*row) if row else None

    async def named(self, name: str) -> Key | None:
        """Looks a key up by name, for logins and streams that outlive a request. None once the key is revoked."""
        if name == DEFAULT.name:
            return DEFAULT if self._default else None
        row = await self._log.database.fetchrow("keys.live_by_name", name)
        return Key(*row) if row else None

    async def listed(self, after: str = "", limit: int | None = None) -> list[Row]:
        return await self._log.database.fetch("keys.list", after, limit)

    async def create(self, new: NewKey) -> KeyWithSecret:
        """The only time that the secret, `key`, is given out."""
        name, read_only = new.name, new.read_only
        if name == DEFAULT.name:
            raise Conflict(f'name: "{name}" stands for ONCEWARD_API_KEY')
        secret = _PREFIX + secrets.token_urlsafe(32)
        async with self._log.transaction() as transaction:
            row = await transaction.session.fetchrow("keys.create_if_absent", name, _digest(secret), read_only)
            if row is None:
                raise Conflict(f'name: a key is called "{name}", or was before it was revoked')
            await transaction.append(_noted(row, "key.created"))
        return {**described(row), "key": secret}

    async def revoke(self, name: str) -> ApiKey:
        if name == DEFAULT.name:
            raise Conflict(f'the key "{name}" is ONCEWARD_API_KEY; change that, and restart each instance')
        async with self._log.transaction() as transaction:
            row = await transaction.session.fetchrow("keys.lock", name) if NAME.fullmatch(name) else None
            if row is None:
                raise NotFound(f"there is no key {shown(name)}")
            if not row["revoked_at"]:
                (row,) = await transaction.session.fetch("keys.revoke", name)
                await transaction.append(_noted(row, "key.revoked"))
        return described(row)


def described(row: Row) -> ApiKey:
    return {
        "name": row["name"],
        "readOnly": row["read_only"],
        "createdAt": format_instant(row["created_at"]),
        "revokedAt": row["revoked_at"] and format_instant(row["revoked_at"]),
    }


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()


def _noted(row: Row, event_type: str) -> Write:
    return Write(f"key:{row['name']}", [Entry(event_type, {"read_only": row["read_only"]})])
