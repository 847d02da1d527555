"""What remote code may say, checked as it is read. sdk/src/onceward/protocol.py describes the conversation."""

from typing import Annotated, Any, Literal, TypeAlias, cast

import msgspec
from msgspec import Meta, Struct

from engine.history.events import Outcome
from engine.model.values import Json, is_too_deep

VERSION = 1
MAX_RESULT_BYTES = 16 * 2**20
MAX_FRAME_BYTES = 8 * MAX_RESULT_BYTES  # escapes make text up to six times as long
MOST_WORKERS_LOST = 10  # in a row, after which the code is taken to be what ends them

_CENTURY = 100 * 366 * 86400

Name = Annotated[str, Meta(pattern=r"\A[^\x00]{1,200}\Z")]
Key = Annotated[str, Meta(pattern=r"\A[\w./-]{1,80}\Z")]
Seconds = Annotated[float, Meta(le=_CENTURY)]


class Nonsense(Exception):
    """The worker does not keep to the protocol."""


class _Message(Struct, tag=str.lower, tag_field="type"):
    pass


class Hello(_Message):
    protocol: int
    name: Name
    concurrency: Annotated[int, Meta(ge=1, le=100_000)]
    functions: list[Name]


class Drain(_Message):
    pass


class AboutRun(_Message):
    run: int


class _AboutStep(AboutRun):
    key: Key
    name: Name


class Began(_AboutStep):
    kind: Literal["step", "value"]


class Finished(_AboutStep):
    kind: Literal["step", "value"]
    outcome: Outcome

    def __post_init__(self) -> None:
        if len(self.outcome) != 1 or is_too_deep(self.outcome):
            raise ValueError("an outcome is a result or an error, and not too deep")
        if "error" in self.outcome and not isinstance(self.outcome["error"].get("message"), str):
            raise ValueError("an error has a message")


class Sleep(_AboutStep):
    seconds: Seconds = 0
    until: Annotated[float, Meta(ge=-_CENTURY, le=2 * _CENTURY)] | None = None


class Receive(_AboutStep):
    message_key: str
    seconds: Seconds | None


class Send(_AboutStep):
    message_key: str
    data: Any

    def __post_init__(self) -> None:
        if is_too_deep(self.data):
            raise ValueError("a message's data is not too deep")


class Child(_AboutStep):
    """`name` is the id of the workflow to start."""

    input: Any
    awaited: bool
    is_function: bool


class Ask(AboutRun):
    """From a package's node, which has no network. The key only tells it from the run's other asks."""

    key: Key
    kind: str
    request: Any


class Withdraw(AboutRun):
    key: Key


class Label(AboutRun):
    labels: dict[str, str]


class Settled(AboutRun):
    seen: int
    busy: bool


class Returned(AboutRun):
    result: Any


class Error(Struct):
    message: str
    types: list[str] = []
    traceback: str | None = None
    details: dict[str, Any] = {}


class Failed(AboutRun):
    error: Error
    reopen: list[Key]
    bad_input: bool = False


class Released(AboutRun):
    pass


Wait: TypeAlias = Sleep | Receive | Child
Ending: TypeAlias = Returned | Failed | Released
Message: TypeAlias = Hello | Drain | Began | Finished | Wait | Send | Withdraw | Label | Settled | Ending

_decoder = msgspec.json.Decoder(list[Message])


def read_hosts(message: Json) -> "Ask | Withdraw | Returned | Failed":
    """What the host of packages has said. Raises ValueError."""
    return cast("Ask | Withdraw | Returned | Failed", msgspec.convert(message, Ask | Withdraw | Returned | Failed))


def read_frame(frame: str | bytes) -> list[Message]:
    try:
        return _decoder.decode(frame)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Nonsense(str(error)) from None
