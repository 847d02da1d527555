"""The icons of packaged nodes."""

import asyncio

from litestar import Response, get

from app.platform.errors import NotFound
from app.web.console.context import Context
from app.web.console.views.graph import IMAGE_TYPES, look_of

_HEADERS = {
    # An SVG that is opened as a page could run script. The sandbox forbids that, and takes our origin from it.
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "cache-control": "private, max-age=86400",
}


@get("/node-icon")
async def node_icon(context: Context) -> Response[bytes]:
    if not (file := look_of(context.text("type")).image):
        raise NotFound("that node type has no icon here")
    return Response(await asyncio.to_thread(file.read_bytes), media_type=IMAGE_TYPES[file.suffix], headers=_HEADERS)


ROUTES = [node_icon]
