"""Logins. They are kept in the database, so each holds on every instance and ends on all of them at once."""

import hashlib
import hmac
import secrets
from datetime import timedelta
from typing import NamedTuple

from app.server.instance import Instance
from app.services.keys.store import DEFAULT, Key

LIFETIME = timedelta(hours=12)


class Session(NamedTuple):
    token: str
    key: Key


def new_token() -> str:
    return secrets.token_urlsafe(32)


def form_token(cookie: str) -> str:
    """What a form must send beside the cookie. Another site can make a browser send that, but cannot read this."""
    return _keyed(cookie, "form").hex()


async def open_session(instance: Instance, key: Key) -> Session:
    token = new_token()
    seal = _seal(instance, token, key.name)
    await instance.database.fetch("console.open_session", _digest(token), key.name, seal, LIFETIME)
    return Session(token, key)


async def find_session(instance: Instance, token: str) -> Session | None:
    row = await instance.database.fetchrow("console.session", _digest(token)) if token else None
    if row is None or not hmac.compare_digest(row["seal"], _seal(instance, token, row["key_name"])):
        return None
    key = await instance.keys.named(row["key_name"])
    return key and Session(token, key)


async def close_session(instance: Instance, session: Session) -> None:
    await instance.database.fetch("console.close_session", _digest(session.token))


def _seal(instance: Instance, token: str, key_name: str) -> bytes:
    """The default key is revoked by changing it, and keeps its name."""
    secret = instance.settings.api_key if key_name == DEFAULT.name else None
    return _keyed(token, f"seal {secret.get_secret_value() if secret else ''}")


def _keyed(token: str, text: str) -> bytes:
    return hmac.digest(_digest(f"key {token}"), text.encode(errors="surrogatepass"), "sha256")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogatepass")).digest()
