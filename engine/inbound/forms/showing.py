"""A showing is one rendering of a form's page. Its token comes back with the answers, and lists its fields."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from engine.inbound.forms.model import Field
from engine.model.values import Json, dump_json

# Prefixes of field ids. When a form changes, an answer is carried over only to a field with the same prefix.
_FAMILIES = {"file": "f", "hiddenField": "h", "password": "p"}
_VISIBLE = "v"


class Showing(NamedTuple):
    nonce: str
    field_ids: tuple[str, ...] | None  # in the page's order; None if the sender does not say

    @classmethod
    def new(cls, field_ids: tuple[str, ...] | None = None, prefix: str = "") -> Self:
        return cls(prefix + secrets.token_hex(16), field_ids)

    @classmethod
    def of(cls, token: str) -> Self:
        nonce, dot, listed = token.partition(".")
        return cls(nonce, tuple(listed.split(".")) if dot else None)

    @property
    def token(self) -> str:
        return self.nonce if self.field_ids is None else f"{self.nonce}.{'.'.join(self.field_ids)}"


def ids_of(fields: Sequence[Field], names: Sequence[str]) -> tuple[str, ...]:
    """What identifies each field from one version of a form to the next, wherever it stands."""
    counts, seen, ids = Counter(names), Counter[str](), []
    for field, name in zip(fields, names, strict=True):
        identity: list[Json] = [name]
        if counts[name] > 1:  # fields that share a name can be told apart only while none of them changes
            identity += [counts[name], seen[name], field["label"], field["kind"], field["placeholder"]]
        seen[name] += 1
        ids.append(_FAMILIES.get(field["kind"], _VISIBLE) + short_digest(identity))
    return tuple(ids)


def is_visible(field_id: str) -> bool:
    return field_id.startswith(_VISIBLE)


def is_hidden(field_id: str) -> bool:
    return field_id.startswith(_FAMILIES["hiddenField"])


def short_digest(value: Json) -> str:
    return hashlib.sha256(dump_json(value).encode(errors="surrogatepass")).hexdigest()[:12]
