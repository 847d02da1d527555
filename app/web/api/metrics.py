"""/metrics, in Prometheus's text format."""

from types import SimpleNamespace

from litestar import Response, get
from litestar.exceptions import NotFoundException
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.web.api.wire import AnyRequest, ThisInstance


@get("/metrics", media_type="text/plain")
async def scrape(instance: ThisInstance, request: AnyRequest) -> Response[bytes]:
    _, port = request.scope["server"] or ("", None)
    if request.app.state.metrics_port not in (None, port):
        raise NotFoundException
    families = await instance.readings.take()
    text = generate_latest(SimpleNamespace(collect=lambda: families))
    return Response(text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})
