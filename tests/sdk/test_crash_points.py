"""Cuts a function's log after every event, and takes it to its end again with the real engine and the real SDK."""

import asyncio
import itertools
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest
from onceward import App, Context, ReceiveTimeout, StepFailed, current_step
from onceward.connection import Connection, Orphans

from app.services.functions.workers import Workers
from engine import protocol
from engine.context.runtime import Progress, Runtime
from engine.history import events
from engine.http import AddressGuard
from engine.model.messages import Mailbox
from engine.model.parsing import parse_workflow
from tests.support.engine import JumpingClock, MemoryJournal, created, finish
from tests.support.workflows import chain, node

app = App()
ran = []


async def work(what):
    ran.append(what)
    return what


async def fail_until(attempt):
    await work(f"try {current_step().attempt} of {attempt}")
    if current_step().attempt < attempt:
        raise ConnectionError


@app.function
async def everything(ctx: Context):
    async def branch(name):
        return [await ctx.step("pack", work, name), await ctx.step("send", work, f"sent {name}")]

    ctx.label(stage="begun")
    packed = await asyncio.gather(branch("a"), branch("b"))
    await ctx.step("flaky", fail_until, 3, retries=2, backoff=100)
    try:
        await ctx.step("hopeless", fail_until, 9)
    except StepFailed:
        await ctx.step("instead", work, "instead")
    ctx.label(stage="resting")
    await ctx.sleep("rest", timedelta(days=1))
    parcels = [await ctx.receive("parcel", key=7), await ctx.receive("parcel", key=7)]
    verdict = await ctx.first(yes=ctx.receive("yes"), no=ctx.receive("no"), late=ctx.sleep("late", 3600))
    try:
        await ctx.receive("never", timeout=0)
    except ReceiveTimeout:
        await ctx.step("remind", work, "remind")
    return [packed, parcels, verdict, await asyncio.gather(ctx.call("echo", {"n": 1}), ctx.call("echo", {"n": 2}))]


EXPECTED = [[["a", "sent a"], ["b", "sent b"]], ["first", "second"], ["yes", "aye"], [[{"n": 1}], [{"n": 2}]]]
MESSAGES = [("parcel", "7", "first"), ("parcel", "7", "second"), ("yes", "", "aye"), ("no", "", "nay")]
BODY = node("Function", "noOp", {"function": "everything"}) | {"type": "onceward.functionBody"}
DOCUMENT = chain(node("Start", "manualTrigger"), BODY)


class World(MemoryJournal):
    """The mailboxes and the children, as they stand after this much of the log."""

    workflow = parse_workflow(chain(node("In", "executeWorkflowTrigger")))
    progress = Progress(None, False, None)

    def __init__(self, history):
        super().__init__(history)
        reported = {event.child for event in history if isinstance(event, events.ChildFinished)}
        for event in history:
            if isinstance(event, events.ChildStarted) and event.child not in reported:
                self.history.append(self._end_of(event.child))

    def untaken(self):
        taken = [each.outcome.get("result") for each in self.history if isinstance(each, events.StepFinished)]
        return [message for message in MESSAGES if message[2] not in taken]

    async def filled_mailboxes(self, mailboxes):
        return [each for each in mailboxes if await self.oldest_message(each)]

    async def oldest_message(self, mailbox):
        found = (data for name, key, data in self.untaken() if Mailbox.of(name, key).digest == mailbox)
        return next((SimpleNamespace(id=data, data=data, sent_at=0, take=self.append) for data in found), None)

    async def callee(self, workflow_id, follows=None):
        self.execution_id = str(1 + sum(isinstance(event, events.ChildStarted) for event in self.history))
        return self

    async def start(self, beginning, batch):
        if not (signals := await self.append(batch)):
            self.signal(self._end_of(self.execution_id))
        return signals

    def _end_of(self, child):
        return events.ChildFinished(child, "success", [[{"json": {"n": int(child)}}]])


class Wire:
    """The worker's end of a WebSocket."""

    def __init__(self, worker):
        self._worker = worker
        self.frames = asyncio.Queue()

    async def send(self, frame):
        self._worker.hear(protocol.read_frame(frame))

    def __aiter__(self):
        return self

    async def __anext__(self):
        return await self.frames.get()


async def go_on(history, guard=None):
    ran.clear()
    http = SimpleNamespace(guard=guard or AddressGuard())
    workers, world = Workers([]), World(history)
    with workers.connection(protocol.Hello(protocol.VERSION, "worker", 1, ["everything"])) as worker:
        wire = Wire(worker)
        sides = worker.write_to(wire.frames.put), Connection(wire, app.functions, Orphans()).serve()
        tasks = [asyncio.create_task(side) for side in sides]
        try:
            execution = await finish(Runtime(JumpingClock(), None, http, workers=workers), DOCUMENT, world)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
    return execution, world


def finished_steps(history):
    return Counter(each.key for each in history if isinstance(each, events.StepFinished) and each.kind == "step")


async def test_it_ends_alike_and_repeats_no_finished_step_wherever_its_log_is_cut(monkeypatch):
    monkeypatch.setattr("engine.nodes.remote.conversation._KEPT_AT_MOST", 0)  # the clock here only jumps
    _, whole = await go_on([created(DOCUMENT)])
    assert len(ran) == finished_steps(whole.history).total() == 10
    for count in range(1, len(whole.history)):
        kept = whole.history[:count]
        execution, world = await go_on(kept)
        assert execution.runs[-1].outputs[0][0]["json"] == {"$value": EXPECTED}, count
        assert finished_steps(world.history) == finished_steps(whole.history), count
        assert len(ran) == 10 - finished_steps(kept).total(), count
        assert sum(isinstance(event, events.ExecutionLabeled) for event in world.history) == 2, count
        assert world.untaken() == [("no", "", "nay")], count
        assert sum(isinstance(event, events.ChildStarted) for event in world.history) == 2, count


@pytest.mark.parametrize(("confirmed", "may_run"), [(0, set()), (1, {"a", "b"})])
async def test_no_step_begins_while_another_instance_may_own_the_execution(confirmed, may_run):
    asked, in_doubt = itertools.count(), asyncio.get_running_loop().create_future()

    async def confirm_ownership():
        if next(asked) >= confirmed:
            in_doubt.set_result(None)
            await asyncio.Future()

    running = asyncio.create_task(go_on([created(DOCUMENT)], AddressGuard(confirm_ownership=confirm_ownership)))
    await asyncio.wait([running, in_doubt], return_when=asyncio.FIRST_COMPLETED)
    for _ in range(100):  # the worker's turns, had it been told anything
        await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running])
    assert set(ran) == may_run
