"""Reads what `n8n export:credentials` writes. Pure. No message here quotes a secret."""

import base64
import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from cryptography.hazmat.primitives import ciphers, padding

from app.platform.errors import BadInput
from app.platform.fields import shown
from app.services.credentials.editing import NewCredential
from app.services.credentials.store import ID
from app.services.credentials.types import checked_data, obsolete_fields
from engine.model.values import Json, parse_json

_SALTED = b"Salted__"


class Exported(NamedTuple):
    id: str  # empty if it has none
    name: str
    type: str
    data: dict[str, Json]
    left_out: list[str]


def read_export(where: str, document: Json, n8n_key: str | None) -> Iterator[Exported | BadInput]:
    """For each credential, what to store or why it cannot be stored."""
    for number, entry in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            yield _read(entry, n8n_key)
        except BadInput as error:
            name = entry.get("name") if isinstance(entry, dict) else None
            yield BadInput(f"{where}: {shown(name) if isinstance(name, str) else f'entry {number}'}: {error}")


def _read(entry: Json, n8n_key: str | None) -> Exported:
    new = NewCredential.read(entry)
    credential_id = "" if entry.get("id") is None else str(entry["id"])
    if credential_id and not ID.fullmatch(credential_id):
        raise BadInput("id: must be up to 64 letters, digits, _ and -")
    data = _decrypted(new.data, n8n_key) if isinstance(new.data, str) else new.data
    obsolete = obsolete_fields(new.type, data) if isinstance(data, dict) else []
    checked = checked_data(new.type, data | dict.fromkeys(obsolete) if obsolete else data)
    return Exported(credential_id, new.name, new.type, checked, [name for name in obsolete if data[name]])


def _decrypted(text: str, n8n_key: str | None) -> Json:
    """The format is that of `openssl enc -aes-256-cbc -md md5 -base64`."""
    if n8n_key is None:
        raise BadInput("data: is encrypted; pass --n8n-key, or export with --decrypted")
    try:
        sealed = base64.b64decode(text, validate=True)
    except ValueError:
        sealed = b""
    if not sealed.startswith(_SALTED):
        raise BadInput("data: is encrypted in a way that only n8n reads; export with --decrypted")
    derived = b""
    while len(derived) < 48:
        derived += hashlib.md5(derived[-16:] + n8n_key.encode() + sealed[8:16], usedforsecurity=False).digest()
    cipher = ciphers.Cipher(ciphers.algorithms.AES(derived[:32]), ciphers.modes.CBC(derived[32:])).decryptor()
    unpadder = padding.PKCS7(128).unpadder()
    try:
        padded = cipher.update(sealed[16:]) + cipher.finalize()
        return parse_json((unpadder.update(padded) + unpadder.finalize()).decode())
    except ValueError:
        raise BadInput("data: was not encrypted with the key that --n8n-key names") from None
