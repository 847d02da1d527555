"""The fields of a form or a query, from bytes to text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl

from engine.model.text import decode, decode_all, is_utf8
from engine.model.values import Json, json_or_text

MAX_FIELDS = 10_000

_T = TypeVar("_T")


class Field(NamedTuple):
    name: bytes
    value: bytes
    charset: str | None = None  # its own


def read_urlencoded(encoded: bytes, charset: str | None = None) -> list[tuple[str, str]]:
    """Raises ValueError. Escapes stand for bytes, which Latin-1 carries through the parser unchanged."""
    pairs = parse_qsl(encoded.decode("latin-1"), True, encoding="latin-1", max_num_fields=MAX_FIELDS)
    if not charset and all(name.isascii() and value.isascii() for name, value in pairs):
        return pairs
    return read_fields([Field(name.encode("latin-1"), value.encode("latin-1")) for name, value in pairs], charset)


def read_fields(fields: Sequence[Field], charset: str | None) -> list[tuple[str, str]]:
    pieces = [piece for field in fields for piece in (field.name, b"" if field.charset else field.value)]
    if not all(map(is_utf8, pieces)):  # otherwise a field of such a name may be about something else
        charset = _value_of(fields, b"_charset_") or _value_of(fields, b"charset") or charset
    texts = decode_all(pieces, charset)
    return [
        (name, decode(field.value, field.charset) if field.charset else value)
        for field, name, value in zip(fields, texts[::2], texts[1::2], strict=True)
    ]


def with_mail_charsets(fields: Sequence[Field]) -> Sequence[Field]:
    """SendGrid leaves a mail's parts as they came, and names the charset of each in the field `charsets`."""
    charsets = json_or_text(_value_of(fields, b"charsets"))
    if not isinstance(charsets, dict):
        return fields
    labels = {name.encode(errors="replace"): label for name, label in charsets.items() if isinstance(label, str)}
    return [field._replace(charset=field.charset or labels.get(field.name)) for field in fields]


def as_object(pairs: Iterable[tuple[str, str]]) -> dict[str, Json]:
    """A name that repeats gives a list."""
    return {name: each[0] if len(each) == 1 else each for name, each in grouped(pairs).items()}


def grouped(pairs: Iterable[tuple[str, _T]]) -> dict[str, list[_T]]:
    groups: dict[str, list[_T]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups


def _value_of(fields: Sequence[Field], name: bytes) -> str:
    return next((decode(field.value, "ascii") for field in fields if field.name == name), "")
