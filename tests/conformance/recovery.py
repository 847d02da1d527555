"""Takes a real execution's log, cut after any event, to its end again in this process.

Nodes, expressions and scripts really run. What came from outside is played back from the whole log: answers to calls,
static data, sub-workflows' results, resume calls and cancels. The log lacks a session of MCP, so that is really opened.
"""

import asyncio
import json
import re
from collections import Counter
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import pairwise

from msgspec import structs

from engine.context.observers import Observers
from engine.context.runtime import Progress
from engine.history import events
from engine.history.state import fold
from engine.model.workflow import Workflow
from engine.run.runner import Runner
from tests.support.engine import MemoryJournal

_WITH_A_NODES_END = (events.StaticDataSaved, events.ResponseStreamed, events.MemoryChanged, events.MemorySearched)
_SIGNALS = (events.CancelRequested, events.ResumeCalled, events.ChildWaiting, events.ChildFinished)
_key_being_sent = ContextVar("key", default=None)


def _place(execution):
    return len(execution.runs), execution.attempt.number


def _are_inseparable(event, following):
    """Whether they are always in one commit: a change and its node's end, or a start and its answer or seed."""
    answered_at_once = isinstance(event, events.ExecutionCreated) and isinstance(following, events.ResponseSent)
    failed_at_once = isinstance(event, events.ExecutionCreated) and isinstance(following, events.NodeFailed)
    return (
        (answered_at_once and not event.caller)
        or (failed_at_once and following.node == event.node)
        or isinstance(event, _WITH_A_NODES_END)
        or isinstance(following, events.NodeReused | events.ExecutionSeeded)
    )


@dataclass
class Recording:
    id: str
    workflow: Workflow
    history: list[events.Event]
    times: list[float]  # at which each event was committed
    published: dict[str, Workflow]
    static_data: dict  # shared with the workflow's other executions, which are played back in their order
    position: int = 0  # the id of its first event
    outside: dict = field(default_factory=dict)

    def __post_init__(self):
        self.whole = fold(self.id, self.workflow, self.history[:1])
        self.signals, self.children, self.call_ends = [], [], []
        for number, event in enumerate(self.history[1:], 1):
            place = _place(self.whole)
            match event:
                case events.CallFinished():
                    self.outside["call", place, event.key] = event.result
                    self.call_ends.append((number, (place, event.key)))
                case events.StepFinished(key="clock"):
                    self.outside["clock", place] = (event.outcome["result"] + 0.5) / 1000
                case events.StepFinished(kind="tool", outcome={"input": {"tool": tool, "arguments": arguments}}):
                    self.call_ends.append((number, (place, json.dumps([tool, arguments]))))
                case events.StaticDataRead():
                    self.outside["read", place, event.scope] = (event.value, 0)
                case events.ChildStarted():
                    self.children.append(event.child)
                case _ if isinstance(event, _SIGNALS):
                    self.signals.append((place, event))
            self.whole.apply(event)

    def crash_points(self):
        """The lengths of the log at which its owner can die."""
        for count, pair in enumerate(pairwise(self.history), 1):
            if _are_inseparable(*pair):
                assert self.times[count - 1] == self.times[count], f"{pair} were committed apart"
            else:
                yield count

    def calls_finished_after(self, count):
        return Counter(call for number, call in self.call_ends if number >= count)


class Survivor(MemoryJournal):
    """The journal, the clock and the network of the instance that takes over."""

    def __init__(self, recording, count):
        super().__init__(recording.history[:count], recording.static_data)
        self.calls = Counter()
        self.oauth2 = self.guard = self
        self._recording = recording
        self._moment = recording.times[count - 1]
        self._signals = recording.signals[sum(isinstance(event, _SIGNALS) for event in self.history) :]

    async def go_on(self, runtime):
        """To the execution's end, or to the wait at which the whole log ends."""
        self._network, self._own_url = runtime.http, runtime.public_url
        memories = _MemoriesBefore(runtime.memories, self._recording.position)
        runtime = replace(runtime, clock=self, http=self, observers=Observers(), memories=memories)
        runtime.observers.before_call.add(lambda _, call: _key_being_sent.set(call.key))
        runtime.observers.after_call.add(lambda *_: _key_being_sent.set(None))
        while True:
            self.execution = fold(self._recording.id, self._recording.workflow, self.history)
            self._runner = Runner(self.execution, self, runtime)
            await self._runner.run()
            if self.execution.ending:
                return
            if signal := self._due_signal():
                self.history.append(signal)
            elif self._recording.whole.ending or _place(self.execution) < _place(self._recording.whole):
                assert self.history[-1].until, "it waits for something that the whole log does not hold"
                self._moment = self.history[-1].until
            else:
                return

    def now(self):
        """A packaged node dates its requests by the time at which it first ran."""
        return self._recording.outside.get(("clock", _place(self.execution)), self._moment)

    async def sleep_until(self, moment):
        if signal := self._due_signal():
            await self._be_interrupted(signal)
        self._moment = max(self._moment, moment)

    def connection(self, holder, wait=None):
        return nullcontext()

    async def send(self, request, secrets=None):
        key, place = _key_being_sent.get(), _place(self.execution)
        if key is None:
            return await self._send_in_session(request, place)
        if ("call", place, key) not in self._recording.outside:
            assert self._recording.whole.canceled, f"the call {key} at {place} is not in the whole log"
            await self._be_interrupted(self._due_signal())
        self.calls[place, key] += 1
        return self._recording.outside["call", place, key]

    async def _send_in_session(self, request, place):
        assert request["url"].startswith(f"{self._own_url}/mcp/"), f"{request['url']} is asked for and not recorded"
        if (message := json.loads(request.get("body", "{}"))).get("method") == "tools/call":
            self.calls[place, json.dumps([message["params"]["name"], message["params"]["arguments"]])] += 1
        return await self._network.send(request)

    async def send_with_token(self, credential, send):
        return await send("some token")

    async def confirm_ownership(self):
        pass

    async def read_static_data(self, scope):
        """A compare-and-set logs only its result, so the first playback notes what it found."""
        found = await super().read_static_data(scope)
        return self._recording.outside.setdefault(("read", _place(self.execution), scope), found)

    async def replace_static_data(self, scope, value, revision, batch):
        self.static_data[scope] = (value, revision + 1)
        return await self.append(batch)

    async def callee(self, workflow_id, follows=None):
        workflow = self._recording.published.get(workflow_id)
        started = sum(isinstance(event, events.ChildStarted) for event in self.history)
        return workflow and _Callee(self, workflow, next(iter(self._recording.children[started:]), "unexpected"))

    def _due_signal(self):
        """Signals come one at a time, when the execution can only wait and has got as far as it had then."""
        if self._signals and self._signals[0][0] <= _place(self.execution):
            return self._signals.pop(0)[1]
        return None

    async def _be_interrupted(self, signal):
        """By the signal, or without one by the execution's timeout."""
        if signal:
            self.signal(signal)
            self._runner.look_for_signals()
        await asyncio.Future()


class _MemoriesBefore:
    """The database holds what this execution and later ones have added too."""

    def __init__(self, memories, position):
        self.entries, self._parts, self._position = memories.entries, memories.parts, position

    async def parts(self, store, most=None):
        return [part for part in await self._parts(store) if part.position < self._position][:most]


@dataclass
class _Callee:
    parent: Survivor
    workflow: Workflow
    execution_id: str
    progress = Progress(None, False, None)

    async def start(self, birth, batch):
        return await self.parent.append(batch)


def outcome(execution, history):
    """All that an execution did, without the times at which it did it."""
    answers = (event for event in history if isinstance(event, events.ResponseSent | events.ResponseStreamed))
    return {
        "ending": execution.ending,
        "runs": [structs.asdict(structs.replace(run, started_at=0, seconds=0, size=0)) for run in execution.runs],
        "answers": [_without_timestamps(event).encode() for event in answers],
        "memory": [event.encode() for event in history if isinstance(event, events.MemoryChanged)],
        "children": [event.child for event in history if isinstance(event, events.ChildStarted)],
    }


def _without_timestamps(answer):
    is_chunk = isinstance(answer, events.ResponseStreamed)
    return replace(answer, text=re.sub(r'"timestamp":\d+', "", answer.text)) if is_chunk else answer


def outline(execution, history):
    """The same without the data."""
    runs = [(run.node, [len(items) for items in run.outputs], bool(run.error)) for run in execution.runs]
    statuses = [event.response["status"] for event in history if isinstance(event, events.ResponseSent)]
    return {"ending": execution.ending, "runs": runs, "answers": statuses}
