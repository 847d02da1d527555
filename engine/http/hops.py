"""What goes on the wire: a request joined with its secrets, and what is left of both after a redirect."""

import functools
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, unquote_plus, urljoin

from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict
from yarl import URL

from engine.http.encoding import FORM_TYPE, JSON_TYPE, urlencoded, with_query
from engine.http.messages import Request, Secrets, bytes_of, utf8
from engine.model.values import Json, dump_json, parse_json

_TOKEN = re.compile(r"[!#$%&'*+\-.^_`|~0-9a-zA-Z]+")
_NOT_IN_HEADERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding"})
_ORIGIN_HEADERS = ("authorization", "proxy-authorization", "cookie", "host")
_KEPT_IN_PATHS = "!$%&'()*+,/:;=@[]|"
_KEPT_IN_QUERIES = f"{_KEPT_IN_PATHS}?\\^`{{}}"
_NO_SECRETS = Secrets()


class BadRequest(Exception):
    """The request cannot be sent. The message quotes no URL and no header's value."""


class Hop(Struct, frozen=True):
    """One request in a chain of redirects."""

    method: str
    url: URL
    headers: CIMultiDict[str]
    body: bytes
    secrets: Secrets
    silence_timeout: float | None = None

    __repr__ = object.__repr__  # its URL, headers and body may hold a credential


def first_hop(request: Request, secrets: Secrets | None) -> Hop:
    secrets = secrets or _NO_SECRETS
    if not _TOKEN.fullmatch(request["method"]):
        raise BadRequest(f"{dump_json(request['method'])} is not an HTTP method")
    headers: CIMultiDict[str] = CIMultiDict()
    for name, value in (*request.get("headers", {}).items(), *secrets.headers.items()):
        if not _TOKEN.fullmatch(name) or _NOT_IN_HEADERS.search(value.strip()):
            raise BadRequest(f"the header {dump_json(name)} holds a character that headers cannot carry")
        if name.lower() not in _FRAMING_HEADERS:
            headers[name] = value.strip()
    body = bytes_of(request)
    if secrets.body:
        body = _with_fields(body, headers.setdefault("content-type", JSON_TYPE), secrets.body)
    url = parse_url(request["url"])
    if secrets.query:
        url = URL(with_query(str(_without(url, secrets.query)), urlencoded(secrets.query)), encoded=True)
    if "authorization" in headers:
        url = url.with_user(None)
    return Hop(request["method"], url, headers, body, secrets, request.get("silence_timeout"))


def redirected(hop: Hop, status: int, location: str) -> Hop:
    try:
        url = parse_url(urljoin(str(hop.url), location))
    except (BadRequest, ValueError):
        raise BadRequest("the answer redirects to something other than an http or https URL") from None
    hop, origin = replace(hop, url=url, headers=hop.headers.copy()), _origin(hop.url)
    if (status == 303 and hop.method != "HEAD") or (status in (301, 302) and hop.method == "POST"):
        hop.headers.popall("content-type", None)
        hop = replace(hop, method="GET", body=b"")
    if _origin(url) == origin:
        return hop
    if hop.body and hop.secrets.body:
        raise BadRequest("the answer redirects to another origin, and the request's body holds a credential")
    for name in (*_ORIGIN_HEADERS, *hop.secrets.headers):
        hop.headers.popall(name, None)
    # A server that has moved often repeats the query in its redirect.
    return replace(hop, url=_without(url, hop.secrets.query), secrets=_NO_SECRETS)


@functools.lru_cache(maxsize=256)
def parse_url(text: str) -> URL:
    """Escapes only what a URL cannot hold. Existing escapes stay as they are, since a signature may cover them."""
    try:
        origin = URL(text.strip())
        if origin.scheme in ("http", "https") and origin.host:
            rest = URL(text.strip(), encoded=True)
            return URL.build(
                scheme=origin.scheme,
                authority=origin.raw_authority,
                path=quote(utf8(_resolved_path(rest.raw_path)), _KEPT_IN_PATHS),
                query_string=quote(utf8(rest.raw_query_string), _KEPT_IN_QUERIES),
                encoded=True,
            )
    except ValueError:
        pass
    raise BadRequest('the URL must start with "http://" or "https://" and a valid host')


def _resolved_path(path: str) -> str:
    """As browsers read it: a backslash is a slash, and `.` and `..` are steps."""
    kept: list[str] = []
    step = ""
    for segment in path.replace("\\", "/").split("/")[1:]:
        step = segment.lower().replace("%2e", ".")
        if step == "..":
            del kept[-1:]
        elif step != ".":
            kept.append(segment)
    return "/".join(["", *kept, *([""] if step in (".", "..") else [])])


def _without(url: URL, names: Collection[str]) -> URL:
    """yarl's own method would escape the other parameters anew, and spoil those that are not UTF-8."""
    kept = (pair for pair in url.raw_query_string.split("&") if unquote_plus(pair.partition("=")[0]) not in names)
    return URL(with_query(str(url.with_query(None)), "&".join(kept)), encoded=True)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


def _with_fields(body: bytes, content_type: str, fields: Mapping[str, Json]) -> bytes:
    if content_type.startswith(FORM_TYPE):
        return b"&".join(filter(None, [body, urlencoded(fields).encode()]))
    try:
        return dump_json({**parse_json(body or b"{}"), **fields}).encode()
    except (TypeError, ValueError):
        raise BadRequest("the credential adds fields to the body, which must be a JSON object or a form") from None
