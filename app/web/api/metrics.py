"""/metrics, in Prometheus's text format."""

from types import SimpleNamespace

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.services.telemetry.readings import Readings
from app.web.parameters import AnyRequest


@get("/metrics", media_type="text/plain")
async def scrape(readings: NamedDependency[Readings], request: AnyRequest) -> Response[bytes]:
    """Read the metrics, in Prometheus's text format."""
    _, port = request.scope["server"] or ("", None)
    if request.app.state.metrics_port not in (None, port):
        raise NotFoundException
    families = await readings.take(whole_group=True)
    text = generate_latest(SimpleNamespace(collect=lambda: families))
    return Response(text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})
