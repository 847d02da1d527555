"""Sends executions with their data. Node runs share values, so their text may be far larger than they are in memory."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from litestar import MediaType, Response
from litestar.response import Stream

from app.web.api.auth import conceal_from_readers
from engine.model.values import Json, dump_json

_CHUNK_BYTES = 2**20
# The keys that lead from a page or an execution to its node runs, which are encoded one at a time.
_WAY = ("data", "resultData", "runData")


async def streamed_if_large(response: Response[Any]) -> Response[Any]:
    """In place of the router's `after_request`."""
    response = await conceal_from_readers(response)
    if "data" not in response.content:
        return response
    chunks = _chunks(_pieces(response.content))
    if len(first := next(chunks)) < _CHUNK_BYTES:
        return Response(first, status_code=response.status_code, media_type=MediaType.JSON)
    return Stream(chain([first], chunks), status_code=response.status_code, media_type=MediaType.JSON)


def _pieces(value: Json, is_run_data: bool = False) -> Iterator[str]:
    if isinstance(value, list):
        yield "["
        for place, each in enumerate(value):
            yield "," if place else ""
            yield from [dump_json(each)] if is_run_data else _pieces(each)
        yield "]"
    elif isinstance(value, dict) and (is_run_data or not value.keys().isdisjoint(_WAY)):
        yield "{"
        for place, (key, each) in enumerate(value.items()):
            yield f"{',' if place else ''}{dump_json(key)}:"
            yield from (
                _pieces(each, is_run_data or key == "runData") if is_run_data or key in _WAY else [dump_json(each)]
            )
        yield "}"
    else:
        yield dump_json(value)


def _chunks(pieces: Iterator[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        chunk += piece.encode()
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
