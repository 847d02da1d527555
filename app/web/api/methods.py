"""OPTIONS. Litestar's own answer names only the method of a path that it met first."""

from litestar import Response

from app.web.api.wire import AnyRequest


async def answer_options(request: AnyRequest) -> Response[None] | None:
    if request.method != "OPTIONS":
        return None
    routes = (route for route in request.app.routes if route.path_format == request.scope["path_template"])
    allowed = {method for route in routes for method in route.methods}
    return Response(None, status_code=204, headers={"Allow": ", ".join(sorted(allowed))})
