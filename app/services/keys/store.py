"""Creates, checks and revokes keys. Nothing is cached, so a revocation holds at once on every instance."""

import hmac
import re
import secrets
from typing import Annotated, Self

from pydantic import model_validator
from typing_extensions import TypedDict

from app.platform.errors import Conflict, NotFound
from app.platform.fields import Input, InvalidField, TimeText, doc, matching, shown
from app.platform.settings import Settings
from app.platform.tokens import token_digest
from app.services.access import DEFAULT, Key, Role
from app.services.workflows.listing import WORKFLOW_ID
from scheduler.clock import format_instant
from scheduler.database import Row
from scheduler.log import Log
from scheduler.writes import Entry, Write

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_MOST_WORKFLOWS = 100
_PREFIX = "owk_"  # lets secret scanners recognise a leaked key


class NewKey(Input):
    name: Annotated[
        str,
        matching(NAME, "1 to 64 letters, digits or _.@- and not begin with those"),
        doc("A name that no key has had. The log gives it as the actor."),
    ]
    role: Annotated[Role | None, doc("What it may do. Without this and readOnly, it is an admin.")] = None
    read_only: Annotated[bool, doc("The same as the role viewer.")] = False
    workflows: Annotated[
        list[Annotated[str, matching(WORKFLOW_ID, "a workflow's id")]] | None,
        doc("The ids of the only workflows and functions that it reaches.", min_length=1, max_length=_MOST_WORKFLOWS),
    ] = None

    @property
    def key(self) -> Key:
        role = self.role or ("viewer" if self.read_only else "admin")
        return Key(self.name, role, self.workflows and sorted(set(self.workflows)))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.read_only and self.key.role != "viewer":
            raise InvalidField("readOnly", f"means the role viewer, and cannot go with the role {self.role}")
        if self.workflows and self.key.role in ("admin", "sender"):
            raise InvalidField("workflows", "needs the role viewer, operator, developer or worker")
        return self


class ApiKey(TypedDict):
    name: Annotated[str, doc("Its name.")]
    role: Annotated[Role, doc("What it may do.")]
    readOnly: Annotated[bool, doc("Whether it is a viewer.")]
    workflows: Annotated[list[str] | None, doc("The workflows that it is limited to, or null for all.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    revokedAt: Annotated[TimeText | None, doc("When it was revoked.")]


class KeyWithSecret(ApiKey):
    key: Annotated[str, doc("The secret to send with requests. It is never shown again.")]


class Keys:
    def __init__(self, log: Log, settings: Settings) -> None:
        self._log = log
        self._default = settings.api_key and token_digest(settings.api_key.get_secret_value())

    async def authenticate(self, secret: str) -> Key | None:
        digest = token_digest(secret.strip())
        if self._default and hmac.compare_digest(digest, self._default):
            return DEFAULT
        row = await self._log.database.fetchrow("keys.live_by_digest", digest)
        return _key_of(row) if row else None

    async def named(self, name: str) -> Key | None:
        """Looks a key up by name, for logins and streams that outlive a request. None once the key is revoked."""
        if name == DEFAULT.name:
            return DEFAULT if self._default else None
        row = await self._log.database.fetchrow("keys.live_by_name", name)
        return _key_of(row) if row else None

    async def listed(self, after: str = "", limit: int | None = None) -> list[Row]:
        return await self._log.database.fetch("keys.list", after, limit)

    async def create(self, new: NewKey) -> KeyWithSecret:
        """The only time that the secret, `key`, is given out."""
        name, role, workflows = new.key
        if name == DEFAULT.name:
            raise Conflict(f'name: "{name}" stands for ONCEWARD_API_KEY')
        secret = _PREFIX + secrets.token_urlsafe(32)
        async with self._log.transaction() as transaction:
            row = await transaction.session.fetchrow(
                "keys.create_if_absent", name, token_digest(secret), role, workflows
            )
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
    role = _key_of(row).role
    return {
        "name": row["name"],
        "role": role,
        "readOnly": role == "viewer",
        "workflows": row["workflows"],
        "createdAt": format_instant(row["created_at"]),
        "revokedAt": row["revoked_at"] and format_instant(row["revoked_at"]),
    }


def _key_of(row: Row) -> Key:
    return Key(row["name"], row["role"] or ("viewer" if row["read_only"] else "admin"), row["workflows"])


def _noted(row: Row, event_type: str) -> Write:
    key = _key_of(row)
    facts = {"read_only": key.role == "viewer", "role": key.role, "workflows": key.workflows}
    return Write(key.actor, [Entry(event_type, facts)])
