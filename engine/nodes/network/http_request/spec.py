"""The request that the parameters describe for one item."""

from msgspec import Struct
from multidict import CIMultiDict

from engine.http import Request
from engine.http.client import DEFAULT_MAX_REDIRECTS, DEFAULT_TIMEOUT_SECONDS
from engine.http.encoding import text_of, urlencoded, with_query
from engine.http.hops import BadRequest, parse_url
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Item, Json
from engine.nodes.network.http_request.body import Body, body_of
from engine.nodes.network.http_request.json_text import json_object
from engine.nodes.network.http_request.parameters import (
    Redirects,
    RequestOptions,
    RequestParameters,
    Response,
    named_values,
)

_MAX_REDIRECTS = 100
_DOCUMENTS = "application/json,text/html,application/xhtml+xml,application/xml,text/*;q=0.9"
_ACCEPT = {"json": "application/json,text/*;q=0.99", "text": f"{_DOCUMENTS}, */*;q=0.1"}
_ACCEPT_ANYTHING = f"{_DOCUMENTS}, image/*;q=0.8, */*;q=0.7"


class RequestSpec(Struct, frozen=True):
    """Still in parts, because pagination changes some of them for each page."""

    method: str
    url: str
    query: dict[str, Json]
    headers: dict[str, Json]
    body: Body | None
    options: RequestOptions
    version: float

    @property
    def response(self) -> Response:
        return self.options.response.response

    def request(self) -> Request:
        options = self.options
        timeout = options.timeout / 1000
        request: Request = {
            "method": self.method,
            "url": with_query(self.url, urlencoded(self.query, options.query_parameter_arrays)),
            "timeout": timeout if timeout > 0 else DEFAULT_TIMEOUT_SECONDS,
            "max_redirects": _max_redirects(options.redirect.redirect),
        }
        headers = self._headers()
        headers.setdefault("accept", _ACCEPT.get(self.response.response_format, _ACCEPT_ANYTHING))
        if self.body and self.method != "HEAD":
            own_type = options.body_content_custom_mime_type or headers.get("content-type")
            headers["content-type"], content = self.body.encode(own_type)
            request.update(content)  # type: ignore[typeddict-item]
        if options.allow_unauthorized_certs:
            request["verify_tls"] = False
        request["headers"] = dict(headers)
        return request

    def _headers(self) -> CIMultiDict[str]:
        spell = str.lower if self.options.lowercase_headers else str
        headers: CIMultiDict[str] = CIMultiDict()
        for name, value in self.headers.items():
            if value is not None:
                values = value if isinstance(value, list) else [value]
                headers[spell(name.strip())] = ", ".join(map(text_of, values))
        return headers


def _max_redirects(redirects: Redirects) -> int:
    if not redirects.follow_redirects:
        return 0
    limit = int(redirects.max_redirects)
    return min(limit, _MAX_REDIRECTS) if limit > 0 else DEFAULT_MAX_REDIRECTS


def spec_of(parameters: RequestParameters, item: Item, version: float) -> RequestSpec:
    method, query, headers, body = parameters.method, _query(parameters, version), _headers(parameters), None
    if parameters.send_body:
        content_type = next((text_of(v) for name, v in headers.items() if name.lower() == "content-type"), None)
        body = body_of(parameters, item, version, content_type)
    return RequestSpec(
        method, checked_url(parameters.url, "the URL"), query, headers, body, parameters.options, version
    )


def checked_url(value: Json, what: str) -> str:
    url = text_of(value).strip()
    try:
        parse_url(url)
    except BadRequest:
        raise NodeError(f'{what} must start with "http://" or "https://" and a host, not {shown(value)}') from None
    return url


def _query(parameters: RequestParameters, version: float) -> dict[str, Json]:
    """The values of a repeated name make a list, except from version 3 to 4.2, where the last one counts."""
    if not parameters.send_query:
        return {}
    if parameters.specify_query == "json":
        return json_object(parameters.json_query, '"jsonQuery"')
    listed: dict[str, list[Json]] = {}
    for name, value in named_values(parameters.query_parameters):
        listed.setdefault(name, []).append(value)
    return {name: each[-1] if len(each) == 1 or 3 <= version < 4.3 else each for name, each in listed.items()}


def _headers(parameters: RequestParameters) -> dict[str, Json]:
    if not parameters.send_headers:
        return {}
    if parameters.specify_headers == "json":
        return json_object(parameters.json_headers, '"jsonHeaders"')
    return dict(named_values(parameters.header_parameters))
