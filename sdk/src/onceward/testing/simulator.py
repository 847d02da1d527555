"""Takes a function and its children to their ends. Time is skipped whenever they all only wait."""

import asyncio
import functools
import itertools
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast

from onceward.annotations import adapter_for
from onceward.app import App, Function
from onceward.errors import record_of
from onceward.loop import WorkerLoop
from onceward.protocol import Message, Outcome
from onceward.steps import Step, run_step
from onceward.testing.execution import Execution
from onceward.testing.replacements import NEVER, as_callable
from onceward.testing.replay import drop
from onceward.testing.world import Entry, Letter, World
from onceward.values import Duration, Json, decode, encode, in_utc, key_text, seconds_in

_Result = TypeVar("_Result")

_PATIENCE_SECONDS = 1  # of real time, with a function that awaits something other than its context


class Stuck(AssertionError):
    """The function would never end."""


class Simulator:
    """Runs the app's functions as a worker does, with memory in the place of the server.

    `steps` replaces steps by their name or their function, and `children` replaces functions and workflows. With
    `replay`, each function is also run from the top after every step, and must do the same again. The clock begins
    at `now`, and `labels` has the labels of the last run.
    """

    def __init__(
        self,
        app: App,
        *,
        steps: Mapping[Any, object] | None = None,
        children: Mapping[Any, object] | None = None,
        now: datetime | None = None,
        replay: bool = False,
        max_steps: int = 1000,
    ) -> None:
        self.labels: dict[str, str] = {}  # of the function that was last run
        self._app = app
        self._children = {key if isinstance(key, str) else key.name: each for key, each in (children or {}).items()}
        self._world = World(in_utc(now or datetime.now(UTC)), steps or {})
        self._replay = replay
        self._max_steps = max_steps
        self._ids = map(str, itertools.count(1))
        self._executions: list[Execution] = []  # that have not ended
        self._stand_ins: set[asyncio.Task[Any]] = set()  # for children, while they run

    @property
    def now(self) -> datetime:
        return self._world.now

    @property
    def history(self) -> list[Entry]:
        """Every step and wait of the last run, its children's too, in the order in which they began."""
        return self._world.history

    @property
    def steps(self) -> list[str]:
        """The names of the steps that ran, once for each try."""
        return [each.name for each in self.history if each.kind == "step"]

    def send(
        self, name: str, data: object = None, *, key: object = "", after: Duration = 0, at: datetime | None = None
    ) -> None:
        """The message arrives now, `after` a time, or `at` a moment."""
        moment = in_utc(at or self.now) + timedelta(seconds=seconds_in(after))
        self._world.letters.append(Letter(moment, name, key_text(key), encode(data, adapter_for(Any))))

    def run(
        self, function: Function[_Result], input: object = None, *, scheduled_at: datetime | None = None
    ) -> _Result:
        """Gives the function's result, or raises what it raised. An async test awaits `run_async`."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise RuntimeError("an async test must await run_async() in the place of run()")
        with asyncio.Runner(loop_factory=WorkerLoop) as runner:
            return runner.run(self.run_async(function, input, scheduled_at=scheduled_at))

    async def run_async(
        self, function: Function[_Result], input: object = None, *, scheduled_at: datetime | None = None
    ) -> _Result:
        if self._executions:
            raise RuntimeError("a Simulator runs one function at a time")
        self._world.changed, self._world.history, self._world.interruption = asyncio.Event(), [], None
        root = self._start(function, function.signature.stored(input), scheduled_at)
        try:
            await self._drive(root)
        finally:
            self.labels, left, self._executions = root.labels, self._executions, []
            await asyncio.gather(drop(*self._stand_ins), *(each.close() for each in left))
        return cast(_Result, decode(root.ended.result(), function.signature.result))

    async def _drive(self, root: Execution) -> None:
        while self._executions:
            self._world.changed.clear()
            await self._settle()
            if self._world.changed.is_set() or sum(each.advance() for each in self._executions):
                continue
            if self._stand_ins or any(each.is_busy for each in self._executions):
                await self._world.changed.wait()
            elif adrift := next((each for each in self._executions if not each.awaited), None):
                await self._bear_with(adrift)
            elif moment := min(filter(None, (each.next_moment for each in self._executions)), default=None):
                self._world.now = moment
            elif root.ended.done():  # and children that it did not await still wait
                return
            else:
                raise Stuck(self._why_stuck())

    async def _settle(self) -> None:
        executions = list(self._executions)  # children that begin meanwhile wait for the next round
        await asyncio.gather(*(each.run.go_on() for each in executions))
        for execution in executions:
            if self._replay:
                await execution.check_replay()
            if execution.ended.done():
                self._executions.remove(execution)
                await execution.close()
                self._world.changed.set()
        if self._world.interruption:
            raise self._world.interruption
        if len(self.history) > self._max_steps:
            last = self.history[-1]
            raise Stuck(
                f'"{last.function}" has not ended after {self._max_steps:,} steps and waits, and is at "{last.name}". '
                "If it needs more, raise `max_steps`."
            )

    async def _bear_with(self, execution: Execution) -> None:
        try:
            await asyncio.wait_for(self._world.changed.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            raise Stuck(f'"{execution.function.name}" awaits something other than its context') from None

    def _why_stuck(self) -> str:
        waits = [
            f'"{each.function}" waits for the message "{each.name}" with the key "{each.args[0]}"'
            if each.kind == "receive"
            else f'"{each.function}" waits for the {each.kind} "{each.name}"'
            for execution in self._executions
            for each in execution.awaited
        ]
        unread = [f'"{each.name}" with the key "{each.key}"' for each in self._world.letters]
        hint = f" Nobody has taken {', '.join(unread[:10])}." if unread else ""
        return f"Nothing is left that could end a wait: {'; '.join(waits[:10])}.{hint}"

    def _start(self, function: Function[Any], input: Json, scheduled_at: datetime | None = None) -> Execution:
        execution = Execution(self._world, function, input, next(self._ids), scheduled_at, self._start_child)
        self._executions.append(execution)
        return execution

    def _start_child(self, parent: Execution, request: Message) -> None:
        name, given = request["name"], request["input"]
        real = self._app.functions.get(name) if request["is_function"] else None
        ended: asyncio.Future[Json]
        if name not in self._children and real is None:
            self._world.interruption = Stuck(f'"{name}" is no function of the app, so replace it in `children`')
            return
        if isinstance(target := self._children.get(name, real), Function):
            child = self._start(target, given)
            child_id, ended = child.id, child.ended
        elif target is NEVER:
            child_id, ended = next(self._ids), asyncio.get_running_loop().create_future()
        else:
            child_id = next(self._ids)
            self._stand_ins.add(
                ended := asyncio.create_task(_stand_in(target, real, given, Step(name, child_id, "", 1)))
            )
            ended.add_done_callback(self._stand_ins.discard)
        if not request["awaited"]:
            parent.finish(request["key"], {"result": child_id})
        ended.add_done_callback(functools.partial(self._tell, parent, request["key"], child_id))

    def _tell(self, parent: Execution, key: str, child_id: str, ended: asyncio.Future[Json]) -> None:
        self._world.changed.set()
        if not ended.cancelled():
            outcome: Outcome = (
                {"error": {"message": record_of(error)["message"], "execution_id": child_id}}
                if (error := ended.exception())
                else {"result": ended.result()}
            )
            parent.finish(key, outcome)


async def _stand_in(replacement: object, real: Function[Any] | None, input: Json, step: Step) -> Json:
    """It is called as the function would be, without the context. For a workflow, it gets the input's JSON."""
    arguments = real.signature.arguments(input).values() if real else [input]
    result = await run_step(step, as_callable(replacement), *arguments)
    return encode(result, real.signature.result if real else adapter_for(Any))
