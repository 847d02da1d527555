"""Values as they are written into URLs and forms."""

import base64
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from engine.http.messages import utf8
from engine.model.values import Json, dump_json

JSON_TYPE = "application/json"
FORM_TYPE = "application/x-www-form-urlencoded"

ARRAY_FORMATS = {"indices": "{name}[{index}]", "brackets": "{name}[]", "repeat": "{name}"}


def text_of(value: Json) -> str:
    return value if isinstance(value, str) else "" if value is None else dump_json(value)


def basic_authorization(user: str, password: str) -> dict[str, str]:
    return {"authorization": f"Basic {base64.b64encode(utf8(f'{user}:{password}')).decode()}"}


def urlencoded(fields: Mapping[str, Json], arrays: str = "indices") -> str:
    """Nested values get names with brackets: `ids[0]=1&filter[open]=true`."""
    pairs = (pair for name, value in fields.items() for pair in _flattened(name, value, ARRAY_FORMATS[arrays]))
    return "&".join(f"{quote(utf8(name), safe='')}={quote(utf8(text), safe='')}" for name, text in pairs)


def with_query(url: str, query: str) -> str:
    if not query:
        return url
    url = url.partition("#")[0]
    return f"{url}{'&' if '?' in url else '?'}{query}"


def _flattened(name: str, value: Json, element_name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(f"{name}[{key}]", each, element_name)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _flattened(element_name.format(name=name, index=index), each, element_name)
    else:
        yield name, text_of(value)
