"""A call is a generator that yields requests and pauses. A client sends it each answer, or throws in the error."""

import math
import random
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias, TypeVar
from urllib.parse import quote

import httpx

from onceward.address import Address
from onceward.client.errors import ApiError, Unavailable
from onceward.values import Json

_Result = TypeVar("_Result")

Pause: TypeAlias = float
Call: TypeAlias = Generator[httpx.Request | Pause, httpx.Response | None, _Result]

ANSWER_SECONDS = 30

_CONNECT_SECONDS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 3.0
_PASSING_STATUSES = (408, 429, 502, 503, 504)


class Passing(Exception):
    """An answer that says to try again."""

    def __init__(self, answer: httpx.Response) -> None:
        super().__init__(str(_error_in(answer)))
        asked = answer.headers.get("retry-after", "")
        self.seconds = int(asked) if asked.isdecimal() else 0


TROUBLE = (Passing, httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError)


@dataclass(frozen=True)
class Api:
    address: Address
    retry_for: float

    def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        params: Mapping[str, Json] | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = ANSWER_SECONDS,
    ) -> httpx.Request:
        return httpx.Request(
            method,
            self.address.api + path,
            json=body,
            params={name: value for name, value in (params or {}).items() if value is not None},
            headers={**self.address.headers, **(headers or {})},
            extensions={"timeout": httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)).as_dict()},
        )

    def ask(self, request: httpx.Request) -> Call[Json]:
        """Only for a request that is safe to repeat."""
        retries = Retries(self.retry_for)
        while True:
            try:
                return checked((yield request)).json()
            except TROUBLE as trouble:
                if (pause := retries.pause_after(trouble)) is None:
                    raise Unavailable(f"{self.address.url} does not answer: {cause_of(trouble)}") from trouble
            yield pause


class Retries:
    """Pauses that grow, until time is up."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.count = 0
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def pause_after(self, trouble: Exception | None) -> Pause | None:
        longest = min(_FIRST_PAUSE_SECONDS * 2 ** min(self.count, 10), _LONGEST_PAUSE_SECONDS)
        self.count += 1
        pause = max(random.uniform(longest / 2, longest), trouble.seconds if isinstance(trouble, Passing) else 0)
        return min(pause, self.seconds_left) or None


def checked(answer: httpx.Response | None) -> httpx.Response:
    assert answer, "only a pause has no answer"
    if answer.status_code in _PASSING_STATUSES:
        raise Passing(answer)
    if not answer.is_success:
        raise _error_in(answer)
    return answer


def segment(name: str) -> str:
    """As one part of a path, which a slash or a dot cannot leave."""
    if not name or "/" in name or name in (".", ".."):
        raise ValueError(f"{name!r} is neither a name nor an id")
    return quote(name, safe="")


def cause_of(trouble: Exception) -> str:
    return str(trouble) or type(trouble).__name__


def _error_in(answer: httpx.Response) -> ApiError:
    with suppress(ValueError, LookupError, TypeError):  # a proxy answers in its own way
        return ApiError(answer.status_code, answer.json()["message"])
    return ApiError(answer.status_code, answer.reason_phrase)
