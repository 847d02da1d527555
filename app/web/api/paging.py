"""Lists in pages. A cursor holds the sort key of the last row of the page before."""

import base64
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeAlias, TypeVar

import pydantic_core
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from app.platform.errors import BadInput
from app.platform.fields import Between, Input, StorableText, doc
from scheduler.database import Row

Limit: TypeAlias = Annotated[int, Between(1, 250), doc("The size of a page.")]

_TEXT: TypeAdapter[str] = TypeAdapter(StorableText)
_Key = TypeVar("_Key")
_Item = TypeVar("_Item")


class Paging(Input):
    limit: Limit = 100
    cursor: Annotated[str, doc("The nextCursor of the page before.")] = ""

    def position(self, shape: TypeAdapter[_Key]) -> _Key | None:
        try:
            return shape.validate_json(base64.urlsafe_b64decode(self.cursor + "==")) if self.cursor else None
        except ValueError:
            raise BadInput("cursor: not one that this list gave out") from None

    @property
    def after(self) -> str:
        """The position in a list that is sorted by a text."""
        return self.position(_TEXT) or ""

    def page(self, rows: Sequence[Row], key: Callable[[Row], object], show: Callable[[Row], _Item]) -> "Page[_Item]":
        """`rows` were fetched with a limit of one more, to tell whether a next page exists."""
        next_cursor = cursor_at(key(rows[self.limit - 1])) if len(rows) > self.limit else None
        return {"data": [show(row) for row in rows[: self.limit]], "nextCursor": next_cursor}


class Page(TypedDict, Generic[_Item]):
    data: Annotated[list[_Item], doc("This page of the list.")]
    nextCursor: Annotated[str | None, doc("The cursor of the next page, if there is one.")]


def cursor_at(key: object) -> str:
    return base64.urlsafe_b64encode(pydantic_core.to_json(key)).decode().rstrip("=")
