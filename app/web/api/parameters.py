"""Holds a list's query against the parameters that its handler takes."""

from functools import cache
from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from app.platform.errors import BadInput
from app.platform.fields import shown


async def refuse_unapplied_parameters(
    connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
) -> None:
    """A script must not act on all that a filter would have left out. An empty one leaves nothing out."""
    known = _parameters_of(handler)
    for name, value in connection.query_params.multi_items():
        if value and name not in known:
            raise BadInput(
                f"{shown(name)[1:-1]}: is not a parameter here; the parameters are {', '.join(sorted(known))}"
            )
    for name, takes_several in known.items():
        if not takes_several and len(set(connection.query_params.getall(name, []))) > 1:
            raise BadInput(f"{name}: takes one value, and is given several")


@cache
def _parameters_of(handler: BaseRouteHandler) -> dict[str, bool]:
    """Each with whether it takes several values."""
    return {each.field_alias: each.is_sequence for each in handler.create_kwargs_model({}).expected_query_params}
