"""Requests and their results as plain JSON, which is how the log keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from engine.http.headers import charset
from engine.model.text import decode, xml_label
from engine.model.values import Json, from_base64, to_base64


class Content(TypedDict, total=False):
    """Bytes: as text when they are UTF-8, so that the log can be read."""

    body: str
    base64: str


class Request(Content):
    method: str
    url: str
    headers: NotRequired[dict[str, str]]
    timeout: NotRequired[float]  # seconds for the whole exchange, redirects included
    silence_timeout: NotRequired[float]  # seconds for which the server may send nothing
    max_redirects: NotRequired[int]  # with 0, a redirect is the answer
    verify_tls: NotRequired[bool]


class Answer(Content):
    status: int
    reason: str
    headers: dict[str, Json]  # names in lower case; only set-cookie is a list
    url: NotRequired[str]  # only after a redirect: the one that answered, without its query


class NoAnswer(TypedDict):
    error: str  # never holds more of a URL than its host and port
    code: str  # as Node.js would name it, such as ECONNREFUSED
    unsent: bool  # certain that no server has acted on the request


Result = Answer | NoAnswer


@dataclass(frozen=True, repr=False)
class Secrets:
    """What a credential adds to a request. It is kept apart from the request, and so out of the log."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, Json] = field(default_factory=dict)
    body: Mapping[str, Json] = field(default_factory=dict)
    keys: Sequence[str] = ()  # its passwords and tokens, sent or not, which are redacted from error answers


def content_of(data: bytes) -> Content:
    try:
        return {"body": data.decode()}
    except UnicodeDecodeError:
        return {"base64": to_base64(data)}


def bytes_of(content: Content) -> bytes:
    return from_base64(content["base64"]) if "base64" in content else utf8(content.get("body", ""))


def text_of_answer(answer: Answer) -> str:
    data = bytes_of(answer)
    return decode(data, charset(answer["headers"].get("content-type", "")) or xml_label(data))


def utf8(text: str) -> bytes:
    """A lone surrogate becomes U+FFFD, as it does when JavaScript sends text."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
