"""The request that the parameters describe for one item."""

from dataclasses import dataclass

from multidict import CIMultiDict

from engine.context.parameters import choice
from engine.http import Request
from engine.http.client import DEFAULT_MAX_REDIRECTS, DEFAULT_TIMEOUT_SECONDS
from engine.http.encoding import ARRAY_FORMATS, text_of, urlencoded, with_query
from engine.http.hops import BadRequest, parse_url
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Item, Json
from engine.nodes.network.http_request.body import Body, body_of
from engine.nodes.network.http_request.layout import RESPONSE_FORMATS, group, method_of
from engine.nodes.network.http_request.reading import json_object, named_values, number

_REDIRECTS_FOLLOWED_FROM = 4
_MAX_REDIRECTS = 100
_DOCUMENTS = "application/json,text/html,application/xhtml+xml,application/xml,text/*;q=0.9"
_ACCEPT = {"json": "application/json,text/*;q=0.99", "text": f"{_DOCUMENTS}, */*;q=0.1"}
_ACCEPT_ANYTHING = f"{_DOCUMENTS}, image/*;q=0.8, */*;q=0.7"


@dataclass(frozen=True, slots=True)
class Draft:
    """Still in parts, because pagination changes some of them for each page."""

    method: str
    url: str
    query: dict[str, Json]
    headers: dict[str, Json]
    body: Body | None
    parameters: dict[str, Json]
    version: float

    @property
    def options(self) -> dict[str, Json]:
        options: dict[str, Json] = self.parameters["options"]
        return options

    @property
    def response_options(self) -> dict[str, Json]:
        return group(self.parameters, "response")

    @property
    def response_format(self) -> str:
        return choice(self.response_options, "responseFormat", *RESPONSE_FORMATS)

    def request(self) -> Request:
        query = urlencoded(self.query, choice(self.options, "queryParameterArrays", *ARRAY_FORMATS))
        timeout = number(self.options, "timeout", 0) / 1000
        request: Request = {
            "method": self.method,
            "url": with_query(self.url, query),
            "timeout": timeout if timeout > 0 else DEFAULT_TIMEOUT_SECONDS,
            "max_redirects": self._max_redirects(),
        }
        headers = self._headers()
        headers.setdefault("accept", _ACCEPT.get(self.response_format, _ACCEPT_ANYTHING))
        if self.body and self.method != "HEAD":
            own_type = self.options.get("bodyContentCustomMimeType") or headers.get("content-type")
            headers["content-type"], content = self.body.encode(own_type)
            request.update(content)  # type: ignore[typeddict-item]
        if self.options.get("allowUnauthorizedCerts"):
            request["verify_tls"] = False
        request["headers"] = dict(headers)
        return request

    def _headers(self) -> CIMultiDict[str]:
        spell = str.lower if self.options.get("lowercaseHeaders", True) else str
        headers = CIMultiDict[str]()
        for name, value in self.headers.items():
            if value is not None:
                values = value if isinstance(value, list) else [value]
                headers[spell(name.strip())] = ", ".join(map(text_of, values))
        return headers

    def _max_redirects(self) -> int:
        redirect = group(self.parameters, "redirect")
        if not redirect.get("followRedirects", self.version >= _REDIRECTS_FOLLOWED_FROM):
            return 0
        limit = int(number(redirect, "maxRedirects", 0))
        return min(limit, _MAX_REDIRECTS) if limit > 0 else DEFAULT_MAX_REDIRECTS


def draft_of(parameters: dict[str, Json], item: Item, version: float) -> Draft:
    method = method_of(parameters)
    query = _section(parameters, "Query", "queryParameters", gathers=version < 3 or version >= 4.3)
    headers = _section(parameters, "Headers", "headerParameters", gathers=False)
    body = None
    if parameters.get("sendBody"):
        content_type = next((text_of(v) for name, v in headers.items() if name.lower() == "content-type"), None)
        body = body_of(parameters, item, version, content_type)
    return Draft(method, checked_url(parameters.get("url"), "the URL"), query, headers, body, parameters, version)


def checked_url(value: Json, what: str) -> str:
    url = text_of(value).strip()
    try:
        parse_url(url)
    except BadRequest:
        raise NodeError(f'{what} must start with "http://" or "https://" and a host, not {shown(value)}') from None
    return url


def _section(parameters: dict[str, Json], section: str, pairs: str, *, gathers: bool) -> dict[str, Json]:
    """With `gathers`, the values of a repeated name make a list. Otherwise the last one counts."""
    if not parameters.get(f"send{section}"):
        return {}
    if parameters.get(f"specify{section}") == "json":
        return json_object(parameters.get(f"json{section}", ""), f'"json{section}"')
    listed: dict[str, list[Json]] = {}
    for name, value in named_values(parameters.get(pairs, [])):
        listed.setdefault(name, []).append(value)
    return {name: values if gathers and len(values) > 1 else values[-1] for name, values in listed.items()}
