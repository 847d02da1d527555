"""Following the log over server-sent events, from one connection to the next."""

import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import httpx

from onceward.app import Function
from onceward.client.answers import Event
from onceward.client.calls import Api, Pause, Retries, cause_of
from onceward.client.executions import Execution, id_of

_logger = logging.getLogger("onceward")


class FollowOptions(TypedDict, total=False):
    last: int  # without a cursor, begin before so many of the newest; by default, at the oldest
    types: Sequence[str]  # such as "execution.finished" or "run.*"
    workflow: Function[Any] | str
    execution: Execution[Any] | str
    schedule: str
    include_data: bool


class Follower:
    def __init__(self, api: Api, cursor: str | None, options: FollowOptions) -> None:
        if unknown := options.keys() - FollowOptions.__optional_keys__:
            raise TypeError(f"follow has no option {min(unknown)!r}")
        types, execution, workflow = options.get("types"), options.get("execution"), options.get("workflow")
        self._api = api
        self._cursor = cursor
        self._last = options.get("last")
        self._filters = {
            "type": types if types is None or isinstance(types, str) else ",".join(types),
            "workflowId": workflow and id_of(workflow),
            "executionId": execution.id if isinstance(execution, Execution) else execution,
            "scheduleId": options.get("schedule"),
            "includeData": options.get("include_data"),
        }
        self._retries = Retries()
        self._unread = bytearray()

    def connect(self) -> httpx.Request:
        self._unread.clear()
        start = {"cursor": self._cursor} if self._cursor else {"last": self._last}
        return self._api.request("GET", "/events/stream", params=self._filters | start)

    def events_in(self, chunk: bytes) -> Iterator[Event]:
        """Split as bytes, because text would also be split at separators that JSON leaves in its strings."""
        self._retries.count = 0
        searched = max(len(self._unread) - 1, 0)
        self._unread += chunk
        while (end := self._unread.find(b"\n\n", searched)) >= 0:
            fields = dict(line.partition(b": ")[::2] for line in bytes(self._unread[:end]).split(b"\n"))
            del self._unread[: end + 2]
            searched = 0
            self._cursor = fields[b"id"].decode()
            if b"data" in fields:
                yield Event.model_validate(json.loads(fields[b"data"]) | {"cursor": self._cursor})

    def pause_after(self, trouble: Exception | None) -> Pause:
        if trouble and not self._retries.count:
            _logger.warning("lost the log of %s (%s); trying again", self._api.address.url, cause_of(trouble))
        return self._retries.pause_after(trouble) or 0
