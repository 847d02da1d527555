"""The two clients, which differ only in how they do a call's I/O."""

import asyncio
import functools
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import aclosing, closing
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

import httpx

from onceward.address import Address
from onceward.client import executions, schedules
from onceward.client.answers import Event
from onceward.client.calls import TROUBLE, Api, Call, checked
from onceward.client.following import Follower, FollowOptions
from onceward.values import Duration, seconds_in

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_RETRY_SECONDS = 30
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)  # each awaited result holds a connection


def _blocking(
    begin: Callable[Concatenate[Api, _Parameters], Call[_Result]],
) -> Callable[Concatenate["Client", _Parameters], _Result]:
    @functools.wraps(begin)
    def method(client: "Client", /, *args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        call = begin(client._api, *args, **keywords)
        try:
            wanted = next(call)
            while True:
                if not isinstance(wanted, httpx.Request):
                    time.sleep(wanted)
                    wanted = next(call)
                    continue
                try:
                    answer = client._http.send(wanted)
                except httpx.HTTPError as error:
                    wanted = call.throw(error)
                else:
                    wanted = call.send(answer)
        except StopIteration as end:
            return cast(_Result, end.value)

    return method


def _awaitable(
    begin: Callable[Concatenate[Api, _Parameters], Call[_Result]],
) -> Callable[Concatenate["AsyncClient", _Parameters], Coroutine[Any, Any, _Result]]:
    @functools.wraps(begin)
    async def method(client: "AsyncClient", /, *args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        call = begin(client._api, *args, **keywords)
        try:
            wanted = next(call)
            while True:
                if not isinstance(wanted, httpx.Request):
                    await asyncio.sleep(wanted)
                    wanted = next(call)
                    continue
                try:
                    answer = await client._http.send(wanted)
                except httpx.HTTPError as error:
                    wanted = call.throw(error)
                else:
                    wanted = call.send(answer)
        except StopIteration as end:
            return cast(_Result, end.value)

    return method


class Client:
    """Threads may share one. Without arguments, it reads ONCEWARD_URL and ONCEWARD_API_KEY.

    A request that gets no answer is repeated for `retry_for`. Give `http` to set certificates or a proxy.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_for: Duration = _RETRY_SECONDS,
        http: httpx.Client | None = None,
    ) -> None:
        self._api = Api(Address.of(url, api_key), seconds_in(retry_for))
        self._http = http or httpx.Client(limits=_LIMITS)

    start = _blocking(executions.start)
    result = _blocking(executions.result)
    run = _blocking(executions.run)
    cancel = _blocking(executions.cancel)
    send = _blocking(executions.send)
    create_schedule = _blocking(schedules.create)
    get_schedule = _blocking(schedules.get)
    list_schedules = _blocking(schedules.search)
    update_schedule = _blocking(schedules.update)
    pause_schedule = _blocking(schedules.pause)
    resume_schedule = _blocking(schedules.resume)
    delete_schedule = _blocking(schedules.delete)

    def follow(self, cursor: str | None = None, **options: Unpack[FollowOptions]) -> Generator[Event, None, None]:
        """The log's events after `cursor`, each once and without end, through any outage."""
        follower = Follower(self._api, cursor, options)
        while True:
            trouble = None
            try:
                with closing(self._http.send(follower.connect(), stream=True)) as answer:
                    if not answer.is_success:
                        answer.read()
                    for chunk in checked(answer).iter_bytes():
                        yield from follower.events_in(chunk)
            except TROUBLE as error:
                trouble = error
            time.sleep(follower.pause_after(trouble))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """As `Client`, for asyncio."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_for: Duration = _RETRY_SECONDS,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self._api = Api(Address.of(url, api_key), seconds_in(retry_for))
        self._http = http or httpx.AsyncClient(limits=_LIMITS)

    start = _awaitable(executions.start)
    result = _awaitable(executions.result)
    run = _awaitable(executions.run)
    cancel = _awaitable(executions.cancel)
    send = _awaitable(executions.send)
    create_schedule = _awaitable(schedules.create)
    get_schedule = _awaitable(schedules.get)
    list_schedules = _awaitable(schedules.search)
    update_schedule = _awaitable(schedules.update)
    pause_schedule = _awaitable(schedules.pause)
    resume_schedule = _awaitable(schedules.resume)
    delete_schedule = _awaitable(schedules.delete)

    async def follow(self, cursor: str | None = None, **options: Unpack[FollowOptions]) -> AsyncGenerator[Event, None]:
        """The log's events after `cursor`, each once and without end, through any outage."""
        follower = Follower(self._api, cursor, options)
        while True:
            trouble = None
            try:
                async with aclosing(await self._http.send(follower.connect(), stream=True)) as answer:
                    if not answer.is_success:
                        await answer.aread()
                    async for chunk in checked(answer).aiter_bytes():
                        for event in follower.events_in(chunk):
                            yield event
            except TROUBLE as error:
                trouble = error
            await asyncio.sleep(follower.pause_after(trouble))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
