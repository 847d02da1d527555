"""What a worker and a server say to each other. Each WebSocket frame is a JSON list of messages.

The worker opens with `hello`. Every message about a run of a function names it by the number `run`.

From the server:
    start     run the function from the top; the log's records come along
    outcome   a step has been recorded; they come in the order of the log
    pause     start no more steps, finish those that run, and answer `released`
    stop      drop the run at once
From the worker:
    began, finished    a step of its own is taking a while; one has ended
    sleep, receive, send, child, withdraw    it waits for something that the server does; it no longer does
    label     the execution gets labels
    settled   the function has acted on the first `seen` outcomes; unless it is `busy`, it only waits
    returned, failed, released    the run is over
    drain     the worker takes no more runs
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from onceward.errors import ErrorRecord
from onceward.values import Json

VERSION = 1

Message: TypeAlias = dict[str, Json]
Kind = Literal["step", "value", "sleep", "receive", "send", "child"]


class Outcome(TypedDict, total=False):
    result: Json
    error: ErrorRecord


class Record(TypedDict):
    key: str  # `<digest of the name and the request>.<number among its equals>`, and `/<part>` for a step's later tries
    name: str
    kind: Kind
    outcome: NotRequired[Outcome]  # a child or a sleep that is under way has none yet
    reopened: NotRequired[bool]  # it failed, and is to run again


class Start(TypedDict):
    run: int
    function: str
    input: Json
    execution_id: str
    scheduled_at: str | None
    seed: str  # of idempotency keys
    records: list[Record]
    changed_writes: Literal["keep", "send"] | None  # what an operator's retry says about a mismatch
    max_bytes: int  # of one result
    trace_headers: dict[str, str]  # of W3C Trace Context, if the server traces
