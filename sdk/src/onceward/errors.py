"""Errors that a step raises to say what should follow, and errors that a function may catch."""

import traceback
from contextlib import suppress
from typing import NotRequired, TypedDict

from onceward.values import Duration, seconds_in

_LONGEST_MESSAGE = 4000
_LONGEST_TRACEBACK = 32_000


class ErrorRecord(TypedDict):
    """An exception as the log keeps it."""

    message: str
    types: NotRequired[list[str]]  # its class, and then the classes that this derives from
    traceback: NotRequired[str]
    retry_in: NotRequired[float]  # seconds until the step's next try; a last try has none
    execution_id: NotRequired[str]  # of a child


class FinalError(Exception):
    """Raised by a step, it fails that step without another try."""


class RetryAfter(Exception):
    """Raised by a step, it sets the pause before the next try, if the step has one left."""

    def __init__(self, delay: Duration, message: str = "") -> None:
        self.seconds = seconds_in(delay)
        super().__init__(message or f"try again in {self.seconds:g} s")


class Cancelled(BaseException):
    """Raised inside a plain function that runs as a step, once its result is no longer wanted."""


class StepFailed(Exception):
    """A step's last try failed. The exception itself cannot outlive a crash, so this stands for it."""

    def __init__(self, step: str, error: ErrorRecord) -> None:
        self.step = step
        self.error = error
        self.message = error["message"]
        kind = f"{error['types'][0].rpartition('.')[2]}: " if "types" in error else ""
        super().__init__(f'"{step}" failed: {kind}{self.message}')
        if "traceback" in error:
            self.add_note(f"\nIn that step:\n{error['traceback']}")

    def caused_by(self, kind: type[BaseException]) -> bool:
        return _name_of(kind) in self.error.get("types", ())


class ChildFailed(StepFailed):
    """A child execution failed, was cancelled, or could not start."""

    @property
    def execution_id(self) -> str | None:
        return self.error.get("execution_id")


class ReceiveTimeout(TimeoutError):
    """No message came in time."""


class StepMismatch(Exception):
    """The code asks for something other than what the log holds under that name. A function cannot catch it."""


class BadInput(ValueError):
    """The input does not fit the function's annotations."""


def record_of(error: BaseException) -> ErrorRecord:
    text, message = "".join(traceback.format_exception(error)), ""
    with suppress(Exception):  # its `__str__` is the user's code too
        message = str(error)
    return {
        "message": _encodable((message or type(error).__name__)[:_LONGEST_MESSAGE]),
        "types": [_name_of(kind) for kind in type(error).__mro__[:-1]],
        "traceback": _encodable(text[-_LONGEST_TRACEBACK:].rstrip()),
    }


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
