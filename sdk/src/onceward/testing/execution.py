"""The server's side of one execution, in memory."""

import asyncio
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from onceward.app import Function
from onceward.errors import StepMismatch
from onceward.protocol import Message, Outcome, Record, Start
from onceward.run import Work
from onceward.steps import Step
from onceward.testing.replacements import stand_in
from onceward.testing.replay import WatchedRun, check_replay, drop
from onceward.testing.world import Entry, Letter, World
from onceward.values import Json, seconds_in

MAX_RESULT_BYTES = 16 * 2**20  # the server's


@dataclass
class _Wait:
    until: datetime | None = None
    mailbox: tuple[str, str] | None = None
    hung: asyncio.Future[None] | None = None  # of a step that never ends


class _SimulatedRun(WatchedRun):
    STEP_ERRORS = (Exception, SystemExit, asyncio.CancelledError)

    def __init__(self, start: Start, execution: "Execution", world: World) -> None:
        super().__init__(execution.function, start, execution)
        self._execution = execution
        self._world = world

    def now(self) -> datetime:
        return self._world.now

    async def outcome_of(self, message: Message, work: Work | None = None) -> Outcome:
        self._execution.requests[message["key"]] = message
        return await super().outcome_of(message, work)

    async def call(self, step: Step, function: Callable[..., Any], args: tuple[Any, ...], timeout: float | None) -> Any:
        key = self._execution.note_arguments(args)
        if (replaced := stand_in(self._world.steps, step.name, function)) is None:
            return await self._execution.hang(key, timeout)
        return await super().call(step, replaced, args, timeout)


class Execution:
    """It is its run's link. Outcomes are handed to the run one at a time, by `advance`."""

    def __init__(
        self,
        world: World,
        function: Function[Any],
        input: Json,
        execution_id: str,
        scheduled_at: datetime | None,
        start_child: "Callable[[Execution, Message], None]",
    ) -> None:
        self.function = function
        self.id = execution_id
        self.labels: dict[str, str] = {}
        self.requests: dict[str, Message] = {}
        self.ended: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._world = world
        self._start_child = start_child
        self._deadline = self._in(seconds_in(function.options["timeout"]) if "timeout" in function.options else None)
        self._entries: dict[str, Entry] = {}
        self._records: list[Record] = []
        self._waits: dict[str, _Wait] = {}
        self._steps: dict[asyncio.Task[Any], str] = {}  # the keys of those that are running
        self._outcomes: deque[tuple[str, Outcome]] = deque()  # not yet handed over
        self._replayed = -1
        start: Start = {
            "run": 0,
            "function": function.name,
            "input": input,
            "execution_id": execution_id,
            "scheduled_at": scheduled_at.isoformat() if scheduled_at else None,
            "seed": str(uuid.uuid4()),
            "records": [],
            "changed_writes": None,
            "max_bytes": MAX_RESULT_BYTES,
            "trace_headers": {},
        }
        self.run = _SimulatedRun(start, self, world)

    @property
    def is_busy(self) -> bool:
        return any(key not in self._waits for key in self._steps.values())

    @property
    def awaited(self) -> list[Entry]:
        return [self._entries[key] for key in self._waits]

    @property
    def next_moment(self) -> datetime | None:
        mailboxes = {each.mailbox for each in self._waits.values()}
        arrivals = (each.arrives_at for each in self._world.letters if (each.name, each.key) in mailboxes)
        timers = (each.until for each in self._waits.values())
        return min(filter(None, (self._deadline, *timers, *arrivals)), default=None)

    def advance(self) -> bool:
        """Whether anything had come about."""
        if not self._outcomes and not self._end_a_wait():
            return False
        if self._outcomes:
            key, outcome = self._outcomes.popleft()
            entry = self._entries[key]
            entry.end(self._world.now, outcome)
            self._records.append({"key": key, "name": entry.name, "kind": entry.kind, "outcome": outcome})
            self.run.receive(key, outcome)
        return True

    def finish(self, key: str, outcome: Outcome) -> None:
        """Ends a wait, unless it has been withdrawn."""
        if self._waits.pop(key, None):
            self._outcomes.append((key, outcome))
            self._world.changed.set()

    async def check_replay(self) -> None:
        if self._replayed < len(self._records):
            self._replayed = len(self._records)
            await check_replay(self.function, self.run, self._records)

    async def close(self) -> None:
        await drop(self.run.task, *self._steps)

    # What follows is for the run.

    def send(self, message: Message) -> None:
        self._world.changed.set()
        match message:
            case {"type": "finished", "key": key, "outcome": outcome}:
                self._outcomes.append((key, outcome))
            case {"type": "sleep", "key": key, "until": until}:
                self._wait(key, _Wait(datetime.fromtimestamp(until, UTC)))
            case {"type": "sleep", "key": key, "seconds": seconds}:
                self._wait(key, _Wait(self._in(seconds)))
            case {"type": "receive", "key": key, "name": name, "message_key": about, "seconds": seconds}:
                self._wait(key, _Wait(self._in(seconds), (name, about)), about)
            case {"type": "send", "key": key, "name": name, "message_key": about, "data": data}:
                self._wait(key, _Wait(), about, data)
                self._world.letters.append(Letter(self._world.now, name, about, data))
                self.finish(key, {"result": None})
            case {"type": "child", "key": key, "input": given}:
                self._wait(key, _Wait(), given)
                self._start_child(self, message)
            case {"type": "withdraw", "key": key}:
                self._waits.pop(key, None)
            case {"type": "label", "labels": labels}:
                self.labels |= labels
            case {"type": "returned", "result": result}:
                self.ended.set_result(result)
            case {"type": "failed", "error": error}:
                self.ended.set_exception(self.run.error or StepMismatch(error["message"]))

    def perform(self, key: str, work: Work) -> asyncio.Task[Outcome]:
        def forget(task: asyncio.Task[Outcome]) -> None:
            self._waits.pop(self._steps.pop(task), None)
            self._world.changed.set()

        async def guarded() -> Outcome:
            try:
                return await work()
            except asyncio.CancelledError:
                raise
            except BaseException as error:  # such as that of pytest.fail, which no step catches
                self._world.interruption = error
                raise asyncio.CancelledError from error

        self._enter(key)
        self._steps[task := asyncio.create_task(guarded())] = key
        task.add_done_callback(forget)
        return task

    def note_arguments(self, args: tuple[Any, ...]) -> str:
        """Gives the key of the step that calls this."""
        task = asyncio.current_task()
        assert task
        self._entries[key := self._steps[task]].args = args
        return key

    async def hang(self, key: str, timeout: float | None) -> None:
        hung: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waits[key] = _Wait(self._in(timeout), hung=hung)
        await hung

    def _enter(self, key: str, *args: object) -> None:
        request = self.requests.pop(key)
        kind = request.get("kind") or request["type"]
        self._entries[key] = Entry(self.function.name, kind, request["name"], self._world.now, args)
        self._world.history.append(self._entries[key])

    def _wait(self, key: str, wait: _Wait, *args: object) -> None:
        self._enter(key, *args)
        self._waits[key] = wait

    def _in(self, seconds: float | None) -> datetime | None:
        return None if seconds is None else self._world.now + timedelta(seconds=seconds)

    def _end_a_wait(self) -> bool:
        """As on the server, a message comes before a timeout."""
        now = self._world.now
        for key, wait in self._waits.items():
            if wait.mailbox and (letter := self._world.take_letter(*wait.mailbox)):
                self.finish(key, {"result": letter.data})
                return True
        if due := [(each.until, key) for key, each in self._waits.items() if each.until and each.until <= now]:
            wait = self._waits[key := min(due)[1]]
            if wait.hung:
                del self._waits[key]
                wait.hung.set_exception(TimeoutError())
            else:
                self.finish(
                    key, {"error": {"message": "no message came in time"}} if wait.mailbox else {"result": None}
                )
            return True
        if self._deadline and self._deadline <= now:
            self.ended.set_exception(TimeoutError(f'"{self.function.name}" did not end within its timeout'))
            return True
        return False
