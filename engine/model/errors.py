"""What can go wrong in the engine, sorted by what happens next."""

from collections.abc import Iterable
from typing import ClassVar, Literal, NotRequired, TypedDict

from engine.model.problems import Kind, Problem
from engine.model.values import Json

Reason = Literal["wait", "retry", "child", "worker"]  # for which an execution leaves memory


class Failure(TypedDict):
    """An error as the log keeps it."""

    message: str
    details: NotRequired[dict[str, Json]]
    retry_at: NotRequired[float]  # before which a service has asked not to be called, for a parent that tries again


def error_object(failure: Failure) -> dict[str, Json]:
    """As n8n shows an error, with its details beside the message."""
    return {**failure.get("details", {}), "message": failure["message"]}


class InvalidWorkflow(Exception):
    """The workflow cannot be saved or published. Each problem names its node and its cause."""

    def __init__(self, problems: Iterable[Problem | str]) -> None:
        self.found = [Problem("invalid", each) if isinstance(each, str) else each for each in problems]
        self.problems = [str(each) for each in self.found]
        super().__init__("; ".join(self.problems))


class NodeError(Exception):
    """A node cannot do its work. Its retry and error settings decide what follows."""

    KIND: ClassVar[Kind] = "invalid"  # when a check finds it

    def __init__(self, message: str, **details: Json) -> None:
        super().__init__(message)
        self.failure: Failure = {"message": message, "details": details} if details else {"message": message}

    def as_problem(self, node: str | None = None) -> Problem:
        return Problem(self.KIND, str(self), node)


class Unsupported(NodeError):
    """n8n can do this, and Onceward cannot."""

    KIND = "unsupported"


class LikelyMistake(NodeError):
    """What a node type's `problems` yields for a warning."""

    KIND = "warning"


class FatalError(NodeError):
    """Fails the execution whatever the node's retry and error settings say."""


class OutcomeUnknown(FatalError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"a call may or may not have taken effect, and the node is set not to repeat it: {cause}")


class RequestChanged(FatalError):
    def __init__(self) -> None:
        super().__init__(
            "the node was run again after an interruption, and asks for something other than it had already sent, "
            "as it may after $env has changed"
        )


class Contended(Exception):
    """What an event relies on changed before it could be committed. Nothing was written, so look again."""


class CorruptHistory(Exception):
    """The events could not have been written by running this workflow."""


class UnknownEvent(CorruptHistory):
    """A newer release has written it."""


class Halt(Exception):
    """Leaves a node without failing it. Nodes let it pass."""


class Suspended(Halt):
    """The execution leaves memory until a time, or until a signal comes."""

    def __init__(self, until: float | None, reason: Reason, queue: str | None = None) -> None:
        self.until = until
        self.reason = reason
        self.queue = queue


class OutOfTime(Halt):
    """The execution has reached its workflow's timeout."""


class HandedOver(Halt):
    """This process is stopping, or is short of memory. Some process goes on from the log, not before `idle_until`."""

    def __init__(self, idle_until: float | None = None) -> None:
        self.idle_until = idle_until


class JournalFailed(Halt):
    """Events could not be stored, so nothing more may happen here."""
