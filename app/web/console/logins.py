"""Logins. They are kept in the database, so each holds on every instance and ends on all of them at once."""

import hmac
import secrets
from datetime import timedelta
from typing import NamedTuple

from pydantic import SecretStr

from app.platform.tokens import token_digest
from app.services.access import DEFAULT, Key
from app.services.keys.store import Keys
from scheduler.database import Database

LIFETIME = timedelta(hours=12)


class Login(NamedTuple):
    token: str
    key: Key


def new_token() -> str:
    return secrets.token_urlsafe(32)


def form_token(cookie: str) -> str:
    """What a form must send beside the cookie. Another site can make a browser send that, but cannot read this."""
    return _keyed(cookie, "form").hex()


class Logins:
    def __init__(self, database: Database, keys: Keys, default_key: SecretStr | None) -> None:
        self._database = database
        self._keys = keys
        self._default_key = default_key

    async def create(self, key: Key) -> Login:
        token = new_token()
        await self._database.fetch(
            "console.create_login", token_digest(token), key.name, self._seal(token, key.name), LIFETIME
        )
        return Login(token, key)

    async def find(self, token: str) -> Login | None:
        row = await self._database.fetchrow("console.login", token_digest(token)) if token else None
        if row is None or not hmac.compare_digest(row["seal"], self._seal(token, row["key_name"])):
            return None
        key = await self._keys.named(row["key_name"])
        return key and Login(token, key)

    async def end(self, login: Login) -> None:
        await self._database.fetch("console.end_login", token_digest(login.token))

    def _seal(self, token: str, key_name: str) -> bytes:
        """Ties a login to the value of ONCEWARD_API_KEY, so that changing the key ends its logins."""
        secret = self._default_key if key_name == DEFAULT.name else None
        return _keyed(token, f"seal {secret.get_secret_value() if secret else ''}")


def _keyed(token: str, text: str) -> bytes:
    return hmac.digest(token_digest(f"key {token}"), text.encode(errors="surrogatepass"), "sha256")
