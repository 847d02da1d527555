"""What a host provides so that workflows can run."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from engine.context.memories import Memories, NoMemories
from engine.context.observers import Observers
from engine.context.workers import NoWorkers, Workers
from engine.expressions import Evaluator
from engine.history.events import Ancestry, Event
from engine.history.limits import Limits
from engine.history.sharing import SharedValues
from engine.history.state import Execution
from engine.http import HttpClient
from engine.model.budget import UNLIMITED, Budget
from engine.model.credentials import Credentials, FixedCredentials
from engine.model.messages import Message
from engine.model.values import Json, Outputs
from engine.model.workflow import Workflow
from engine.packages.hosts import Hosts
from engine.sandbox import ScriptPool
from engine.threads import Threads


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    async def sleep_until(self, moment: float) -> None: ...


class ChildStart(NamedTuple):
    """How a sub-workflow's execution begins."""

    trigger: str
    outputs: Outputs
    secret: str
    ancestry: Ancestry
    seed: Sequence[Event] = ()  # if it goes on where an earlier one stopped


class Progress(NamedTuple):
    """How far an execution has come, together with its retries."""

    state: Execution | None  # where another retry would go on; None if the data is gone
    has_effects: bool  # they may have changed something outside, so starting over could do that twice
    busy_since: float | None  # the time of the last event, if one of them has not ended


class Callee(Protocol):
    """A published workflow that is about to run as a sub-workflow."""

    @property
    def workflow(self) -> Workflow: ...

    @property
    def execution_id(self) -> str: ...

    @property
    def progress(self) -> Progress | None:
        """Of the child that it follows, if there is one."""

    async def start(self, start: ChildStart, events: Sequence[Event], /) -> Sequence[Event]:
        """The parent's `append`, with the child's creation. Raises Contended if what it read has changed."""


class WaitingMessage(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def data(self) -> Json: ...

    async def take(self, events: Sequence[Event], /) -> Sequence[Event]:
        """The receiver's `append`, with the message's end. Raises Contended if another has taken it."""


class Journal(Protocol):
    """The durable record of one execution."""

    @property
    def values(self) -> SharedValues:
        """The large values that it holds. An event that has been shared with them is stored with references."""

    async def append(self, events: Sequence[Event], /) -> Sequence[Event]:
        """Commits all the events. If signals have arrived since the last call, commits none and returns those."""

    def idle(self) -> AbstractAsyncContextManager[None]:
        """Marks a stretch in which the execution only waits."""

    def is_memory_short(self) -> bool:
        """Whether the execution should do its waiting in the log."""

    async def read_static_data(self, scope: str) -> tuple[dict[str, Json], int]:
        """The value and its revision."""

    async def replace_static_data(
        self, scope: str, value: dict[str, Json], revision: int, events: Sequence[Event], /
    ) -> Sequence[Event]:
        """`append`, with the new value. Raises Contended unless the scope is still at `revision`."""

    async def filled_mailboxes(self, mailboxes: Sequence[str]) -> list[str]:
        """Those that hold a message, in the order of their oldest."""

    async def oldest_message(self, mailbox: str) -> WaitingMessage | None: ...

    async def send_message(self, message: Message, events: Sequence[Event], /) -> Sequence[Event]:
        """`append`, with the message."""

    async def callee(self, workflow_id: str, follows: str | None = None) -> Callee | None:
        """None if no such workflow is published. `follows` is the execution that an earlier try started."""


FindPublished: TypeAlias = Callable[[str], Awaitable[Workflow | None]]


async def _none_published(_workflow_id: str) -> None:
    return None


@dataclass(frozen=True)
class Runtime:
    """Shared by all executions of a process."""

    clock: Clock
    evaluator: Evaluator
    http: HttpClient
    timezone: str = "UTC"
    scripts: ScriptPool = field(default_factory=ScriptPool)
    hosts: Hosts = field(default_factory=Hosts)
    threads: Threads = field(default_factory=Threads)
    sessions: Callable[[str], Budget] = lambda _name: UNLIMITED  # on the databases that workflows use
    observers: Observers = field(default_factory=Observers)
    credentials: Credentials = field(default_factory=FixedCredentials)
    limits: Limits = field(default_factory=Limits)
    workers: Workers = field(default_factory=NoWorkers)
    published: FindPublished = field(default_factory=lambda: _none_published)
    memories: Memories = field(default_factory=NoMemories)
    public_url: str = ""  # with no slash at its end
