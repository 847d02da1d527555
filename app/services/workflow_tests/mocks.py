"""The network of a test. It answers from the mocks, and notes whatever else the workflow tries to reach."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http.client import responses
from ipaddress import ip_network
from typing import cast
from urllib.parse import parse_qsl, unquote

from app.services.workflow_tests.comparing import differences
from app.services.workflow_tests.spec import Mock
from engine.http import AddressGuard, Answer, HttpClient
from engine.http.encoding import JSON_TYPE
from engine.http.hops import Hop
from engine.http.lookups import Lookups, Reuse
from engine.http.transport import Failed
from engine.model.values import Json, dump_json, parse_json

_EVERYWHERE = [ip_network("0.0.0.0/0"), ip_network("::/0")]
_NEVER_SENT = ("ECONNREFUSED", "ENOTFOUND")


class MockedNetwork(HttpClient):
    """It opens no socket. Nodes that use other protocols ask its guard for their server, and are refused."""

    def __init__(self, mocks: Sequence[Mock]) -> None:
        self._refused: list[str] = []
        super().__init__(AddressGuard(deny=_EVERYWHERE, lookups=_NoLookups(self._refused)))
        self._mocks = dict(enumerate(mocks))
        self._used: set[int] = set()

    def problems(self) -> Iterator[str]:
        """A refusal counts even if the node that met it went on."""
        yield from dict.fromkeys(self._refused)
        for index, mock in self._mocks.items():
            if index not in self._used:
                yield f"http[{index}]: {mock.method} {mock.url} was expected, and did not come"

    async def exchange(self, hop: Hop, verify_tls: bool) -> Answer:
        hints = []
        for index, mock in self._mocks.items():
            if mock.method == hop.method.upper() and is_url_of(mock.url, str(hop.url)):
                if index in self._used and not mock.repeat:
                    hints.append(f'http[{index}] has answered already, and has no "repeat"')
                elif mismatch := _mismatch(mock.request, hop.body, f"http[{index}].request"):
                    hints.insert(0, mismatch)
                else:
                    self._used.add(index)
                    return _answer_of(mock)
        self._refused.append("; ".join([f"{hop.method} {hop.url} is not mocked", *hints[:1]]))
        raise Failed("ERR_NOT_MOCKED", f"the test has no mock for this call to {hop.url.host}", unsent=True)


class _NoLookups(Lookups):
    def __init__(self, refused: list[str]) -> None:
        super().__init__()
        self._refused = refused

    async def addresses_of(self, host: str, reuse: Reuse = "nothing") -> list[str]:
        self._refused.append(f"a node tried to connect to {host}, and only HTTP can be mocked; pin that node")
        raise PermissionError(errno.EACCES, "a test connects to no server")


def is_url_of(pattern: str, url: str) -> bool:
    """`*` stands for any text. The URL must have each parameter of the pattern's query, and may have more."""
    (wanted, _, wanted_query), (place, _, query) = (each.partition("#")[0].partition("?") for each in (pattern, url))
    given = parse_qsl(query, keep_blank_values=True)
    return _fits(unquote(wanted).rstrip("/"), unquote(place).rstrip("/")) and all(
        any(name == other and _fits(value, each) for other, each in given)
        for name, value in parse_qsl(wanted_query, keep_blank_values=True)
    )


def _fits(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def _mismatch(expected: Json, body: bytes, path: str) -> str | None:
    """Text is looked for in the body. Anything else is compared with its JSON, or with its form's fields."""
    if expected is None:
        return None
    text = body.decode(errors="replace")
    if isinstance(expected, str):
        return None if expected in text else f"{path}: the body does not hold that text"
    with suppress(ValueError):
        return next(differences(expected, parse_json(text), path, partly=True), None)
    return next(differences(expected, dict(parse_qsl(text, keep_blank_values=True)), path, partly=True), None)


def _answer_of(mock: Mock) -> Answer:
    if mock.error:
        raise Failed(mock.error, f"the mock gives {mock.error}", unsent=mock.error in _NEVER_SENT)
    headers: dict[str, Json] = {}
    for name, value in mock.headers.items():
        values = [value] if isinstance(value, str) else value
        headers[name.lower()] = values if name.lower() == "set-cookie" else ", ".join(values)
    if mock.base64 is not None:
        content = {"base64": mock.base64}
    elif mock.body is None or isinstance(mock.body, str):
        content = {"body": mock.body or ""}
    else:
        content = {"body": dump_json(mock.body)}
        headers.setdefault("content-type", JSON_TYPE)
    return cast(
        Answer, {"status": mock.status, "reason": responses.get(mock.status, ""), "headers": headers, **content}
    )
