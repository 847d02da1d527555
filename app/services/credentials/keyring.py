"""AES-256-GCM under the current key. Other keys serve only the rows that are still under them."""

import base64
import hashlib
import json
import os
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import SecretStr

from app.platform.errors import Conflict
from app.platform.settings import Settings
from engine.model.values import Json, dump_json
from scheduler.database import Row

_NONCE_BYTES = 12


class Keyring:
    def __init__(self, settings: Settings) -> None:
        keys = filter(None, [settings.encryption_key, *settings.old_encryption_keys])
        self._ciphers = {_key_id(key): AESGCM(base64.b64decode(key.get_secret_value())) for key in keys}
        self._current = settings.encryption_key
        self.ids = list(self._ciphers)
        self.has_current = self._current is not None

    @property
    def current_id(self) -> str:
        if self._current is None:
            raise Conflict("set ONCEWARD_ENCRYPTION_KEY to store credentials, as from `openssl rand -base64 32`")
        return _key_id(self._current)

    def seal(self, credential_id: str, type_name: str, data: Mapping[str, Json], key_id: str = "") -> tuple[str, bytes]:
        """The key's id and the ciphertext, which opens in no other row."""
        key_id, nonce = key_id or self.current_id, os.urandom(_NONCE_BYTES)
        sealed = self._ciphers[key_id].encrypt(nonce, dump_json(data).encode(), _bound(credential_id, type_name))
        return key_id, nonce + sealed

    def open(self, row: Row) -> dict[str, Json]:
        cipher, sealed = self._ciphers.get(row["key_id"]), row["sealed"]
        if cipher is None:
            settings = "ONCEWARD_ENCRYPTION_KEY nor ONCEWARD_OLD_ENCRYPTION_KEYS"
            raise Conflict(f'the key that encrypted the credential "{row["name"]}" is in neither {settings}')
        try:
            text = cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _bound(row["id"], row["type"]))
        except (InvalidTag, ValueError):
            raise Conflict(f'the stored data of the credential "{row["name"]}" is damaged; save it again') from None
        data: dict[str, Json] = json.loads(text)
        return data


def _key_id(key: SecretStr) -> str:
    return hashlib.sha256(b"onceward key id" + base64.b64decode(key.get_secret_value())).hexdigest()[:16]


def _bound(credential_id: str, type_name: str) -> bytes:
    return f"{credential_id}/{type_name}".encode()
