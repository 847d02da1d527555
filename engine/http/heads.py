"""The head of a request as bytes, and that of an answer as JSON."""

import base64

from aiohttp.http import RawResponseMessage
from aiohttp.http_writer import _serialize_headers
from multidict import CIMultiDict

from engine.http.hops import Hop
from engine.http.proxies import Proxy
from engine.model.text import decode_header
from engine.model.values import Json

USER_AGENT = "onceward"

_NEED_NO_LENGTH = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})


def request_head(hop: Hop, proxy: Proxy | None) -> bytes:
    """`proxy` is one that reads the request, and so not a tunnel. Raises ValueError for what HTTP cannot carry."""
    method, url = hop.method.upper(), hop.url
    headers = CIMultiDict({"Host": url.host_port_subcomponent or "", "User-Agent": USER_AGENT})
    headers.update(hop.headers)
    headers.setdefault("Accept", "*/*")
    headers.setdefault("Accept-Encoding", "gzip, deflate, br, zstd")
    if url.raw_user is not None or url.raw_password is not None:
        login = f"{url.user or ''}:{url.password or ''}".encode("latin-1")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    if hop.body or method not in _NEED_NO_LENGTH:
        headers["Content-Length"] = str(len(hop.body))
    if proxy:
        headers.update(proxy.headers)
    target = url.with_user(None) if proxy else url.raw_path_qs
    head = _serialize_headers(f"{method} {target} HTTP/1.1", headers)
    return head if head.isascii() else b"\r\n".join(map(_in_latin_1, head.split(b"\r\n")))


def _in_latin_1(line: bytes) -> bytes:
    """Servers read headers as Latin-1. A header that does not fit stays UTF-8."""
    try:
        return line.decode().encode("latin-1")
    except UnicodeEncodeError:
        return line


def answer_head(message: RawResponseMessage) -> dict[str, Json]:
    values: dict[str, list[str]] = {}
    for name, value in message.raw_headers:
        values.setdefault(decode_header(name).lower(), []).append(decode_header(value))
    headers = {name: each if name == "set-cookie" else ", ".join(each) for name, each in values.items()}
    reason = decode_header(message.reason.encode(errors="surrogateescape"))
    return {"status": message.code, "reason": reason, "headers": headers}
