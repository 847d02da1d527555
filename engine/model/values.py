"""The data that flows between nodes, and its JSON form.

Values are plain JSON and are never changed in place, so nodes share them freely. Like JavaScript's, their strings may
hold lone surrogates, which only the standard library's codec keeps.
"""

import base64
import binascii
import functools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, AnyStr, NoReturn, NotRequired, TypeAlias, TypedDict

import msgspec

Json: TypeAlias = Any

MAX_NESTING = 200
LARGE_BYTES = 256 * 1024
SMALL_BYTES = 16 * 1024  # no value whose JSON is this short `is_large`

_LARGE_VALUES = 10_000
_PIECE_VALUES = 1000
_BASE64_PIECE_BYTES = 3 * 2**17


class Pairing(TypedDict):
    """Points at the input item that an output item was made from."""

    item: int
    input: NotRequired[int]
    sourceOverwrite: NotRequired[dict[str, Json]]  # in place of `input`, for an item held from an earlier run


class Binary(TypedDict):
    data: str  # base64
    mimeType: str
    fileName: NotRequired[str]
    fileExtension: NotRequired[str]
    fileType: NotRequired[str]  # such as "image"
    fileSize: NotRequired[str]  # for people, such as "1.2 kB"
    bytes: NotRequired[int]


class Item(TypedDict):
    json: dict[str, Json]
    binary: NotRequired[dict[str, Binary]]
    pairedItem: NotRequired[Pairing | list[Pairing]]


Outputs: TypeAlias = list[list[Item]]


def fields_of(item: Item) -> dict[str, Json]:
    """An HTTP answer such as `[1, 2]` gives items whose JSON is no object. They have no fields."""
    return item["json"] if isinstance(item["json"], dict) else {}


def file_size(file: Binary) -> int:
    return len(file["data"].rstrip("=")) * 3 // 4


def to_base64(content: bytes) -> str:
    """In pieces, between which other threads can run."""
    starts = range(0, len(content), _BASE64_PIECE_BYTES)
    return "".join(base64.b64encode(content[start : start + _BASE64_PIECE_BYTES]).decode() for start in starts)


def from_base64(text: str) -> bytes:
    """In pieces too, unless line breaks or the like keep it from being cut."""
    step = _BASE64_PIECE_BYTES // 3 * 4
    try:
        return b"".join(binascii.a2b_base64(text[at : at + step], strict_mode=True) for at in range(0, len(text), step))
    except binascii.Error:
        return base64.b64decode(text)


def paired(item: Item, index: int) -> Item:
    """The same item, marked as made from input item `index`."""
    return {**item, "pairedItem": {"item": index}}


def passed_on(items: Sequence[Item]) -> list[Item]:
    return [paired(item, index) for index, item in enumerate(items)]


def dump_json(value: Json) -> str:
    """Compact JSON that UTF-8 can always carry: a lone surrogate is written as its escape."""
    text = _ENCODER.encode(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def pack_json(value: Json) -> bytes:
    """Several times as fast as `dump_json`, but spells some numbers otherwise: not for digests, nor for people."""
    try:
        return msgspec.json.encode(value)
    except (UnicodeEncodeError, TypeError):  # a lone surrogate, or a subclass of str
        return dump_json(value).encode()


def unpack_json(packed: str | bytes) -> Json:
    """Reads what `pack_json` or JavaScript wrote. Raises ValueError or RecursionError."""
    try:
        return msgspec.json.decode(packed)
    except msgspec.DecodeError:  # a lone surrogate
        return json.loads(packed)


def dump_large_json(value: Json) -> str:
    """`dump_json` in pieces, between which other threads can run."""
    return "".join(_pieces(value, dump_json, str)) if is_large(value) else dump_json(value)


def pack_large_json(value: Json) -> bytes:
    """`pack_json` in pieces, between which other threads can run."""
    return b"".join(_pieces(value, pack_json, str.encode)) if is_large(value) else pack_json(value)


def _pieces(
    value: Json, encode: Callable[[Json], AnyStr], mark: Callable[[str], AnyStr], room: int = _PIECE_VALUES
) -> Iterator[AnyStr]:
    """Cuts long lists and texts. It looks for them in about `room` values at each level, and writes the rest whole."""
    step = LARGE_BYTES if isinstance(value, str) else _PIECE_VALUES
    if isinstance(value, (str, list)) and len(value) > step:
        opening, between, closing = map(mark, ('"', "", '"') if isinstance(value, str) else ("[", ",", "]"))
        for start in range(0, len(value), step):
            yield between if start else opening
            yield encode(value[start : start + step])[1:-1]
        yield closing
    elif isinstance(value, list) and 0 < len(value) <= room:
        for place, each in enumerate(value):
            yield mark("," if place else "[")
            yield from _pieces(each, encode, mark, room // len(value))
        yield mark("]")
    elif isinstance(value, dict) and 0 < len(value) <= room:
        for place, (name, each) in enumerate(value.items()):
            yield mark("," if place else "{") + encode({name: 0})[1:-2]
            yield from _pieces(each, encode, mark, room)
        yield mark("}")
    else:
        yield encode(value)


def unpack_large_json(packed: str | bytes) -> Json:
    """`unpack_json`, during which other threads can run."""
    return json.loads(packed, object_hook=_same)


def parse_json(text: str | bytes) -> Json:
    """Reads JSON from outside, with numbers as JavaScript would write them back. Raises ValueError."""
    hook = _same if len(text) > LARGE_BYTES else None
    try:
        value = json.loads(text, cls=_decoder, object_hook=hook)  # type: ignore[arg-type]
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(text) > 2 * MAX_NESTING and is_too_deep(value):
        raise ValueError(_TOO_DEEP)
    return value


def json_or_text(text: str) -> Json:
    try:
        return parse_json(text)
    except ValueError:
        return text


def is_large(data: Json) -> bool:
    """Whether going through it may take more than a few milliseconds. It looks no further than it must."""
    values, characters = [data], 0
    for value in values:
        kind = type(value)
        if kind is str:
            characters += len(value)
        elif kind is dict or kind is list:
            if len(values) + len(value) > _LARGE_VALUES:
                return True
            values += value.values() if kind is dict else value
        elif kind is bytes:
            characters += len(value)
    return characters > LARGE_BYTES


def is_too_deep(value: Json, most: int = MAX_NESTING) -> bool:
    level = [value]
    for _ in range(most + 1):
        containers = [each for each in level if isinstance(each, (dict, list))]
        if not containers:
            return False
        level = [child for each in containers for child in (each.values() if isinstance(each, dict) else each)]
    return True


@functools.cache  # making one costs more than reading a small body
def _decoder(object_hook: Callable[[dict[str, Json]], Json] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(parse_float=_number, parse_constant=_refuse_constant, object_hook=object_hook)


def _same(fields: dict[str, Json]) -> dict[str, Json]:
    """A call back into Python, at which the parser lets other threads run."""
    return fields


def _number(literal: str) -> float | None:
    number = float(literal)
    if math.isinf(number):
        return None
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"))
_TOO_DEEP = f"JSON is nested more than {MAX_NESTING} levels deep"
