"""JSON in and out of the API. Litestar's own codec would refuse the lone surrogates in users' data."""

import base64
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any, TypeAlias, TypeVar

from litestar import Request, Response
from litestar.di import NamedDependency
from litestar.params import QueryParameter, SkipValidation
from pydantic import TypeAdapter

from app.platform.errors import BadInput
from app.server.instance import Instance
from engine.http.headers import charset
from engine.model.text import decode
from engine.model.values import Json, dump_json, parse_json
from scheduler.clock import format_instant
from scheduler.database import Row

PREFIX = "/api/v1"

AnyRequest: TypeAlias = Request[Any, Any, Any]
Answer: TypeAlias = Response[bytes]
ThisInstance: TypeAlias = NamedDependency[SkipValidation[Instance]]
Limit: TypeAlias = Annotated[int, QueryParameter(ge=1, le=250)]
IncludeData: TypeAlias = Annotated[bool, QueryParameter(name="includeData")]

_Key = TypeVar("_Key")


def answer(value: Json, status: int = 200, headers: dict[str, str] | None = None) -> Answer:
    return Response(dump_json(value).encode(), status_code=status, media_type="application/json", headers=headers)


async def read_object(request: AnyRequest) -> dict[str, Json]:
    text = decode(await request.body(), charset(request.headers.get("content-type", "")))
    try:
        body = parse_json(text.strip() or "{}")
    except ValueError as error:
        raise BadInput(f"the body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise BadInput("the body must be a JSON object")
    return body


def timestamp(moment: datetime | None) -> str | None:
    return format_instant(moment) if moment else None


def page(rows: Sequence[Row], limit: int, key: Callable[[Row], object], data: list[Json]) -> Answer:
    """`rows` were fetched with a limit of one more, to tell whether a next page exists."""
    return answer({"data": data, "nextCursor": cursor_of(key(rows[limit - 1])) if len(rows) > limit else None})


def cursor_of(key: object) -> str:
    return base64.urlsafe_b64encode(_ANYTHING.dump_json(key)).decode().rstrip("=")


def read_cursor(cursor: str | None, shape: TypeAdapter[_Key]) -> _Key | None:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(cursor + "==")) if cursor else None
    except ValueError:
        raise BadInput("cursor: not one that this list gave out") from None


_ANYTHING: TypeAdapter[object] = TypeAdapter(Any)
