"""Recognises a request that differs from an earlier one only by the clock or by chance."""

from engine.expressions import UNDEFINED
from engine.expressions.volatile import is_volatile, with_volatile_as_written
from engine.history.calls import digest_of
from engine.model.parameters.base import Verbatim
from engine.model.values import Json
from engine.nodes.network.http_request.parameters import Pages, RequestParameters

# Fingerprints are stored, so these names, their order and the order within a row must stay as they are.
_PAYLOAD = (
    *("method", "url", "legacyFields", "sendQuery", "specifyQuery", "queryParameters", "jsonQuery", "sendBody"),
    *("contentType", "specifyBody", "bodyParameters", "jsonBody", "rawContentType", "body", "inputDataFieldName"),
)
_ROW = ("value", "parameterType", "name", "inputDataFieldName")


def volatile_payload(written: RequestParameters, pages: Pages | None) -> dict[str, Json] | None:
    """The parameters that make the method, the URL and the body, if those can change with the clock or by chance."""
    payload = {name: written.json[name] for name in _PAYLOAD if written.json.get(name, False) is not False}
    paging = [each.value if isinstance(each, Verbatim) else each for each in pages.json.values()] if pages else []
    return payload if is_volatile([payload, paging]) else None


def fingerprint_of(payload: dict[str, Json], resolved: RequestParameters) -> str:
    values = with_volatile_as_written(payload, {name: resolved.json[name] for name in payload if name in resolved.json})
    for name in ("queryParameters", "bodyParameters"):
        if isinstance(rows := values.get(name), dict) and isinstance(rows.get("parameters"), list):
            values[name] = [_in_order({"value": "", **row}) for row in rows["parameters"]]
    return digest_of(values)


def _in_order(row: dict[str, Json]) -> dict[str, Json]:
    return {name: row[name] for name in _ROW if row.get(name, UNDEFINED) is not UNDEFINED}
