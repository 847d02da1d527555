"""What remote code is waiting for, and which of that has come about."""

from collections.abc import Iterator

from engine import protocol
from engine.context.children import ChildCall
from engine.context.node_context import NodeContext
from engine.context.steps import Steps
from engine.history import events
from engine.model.errors import FatalError, NodeError, Reason
from engine.model.messages import Mailbox
from engine.nodes.remote.items import items_of, value_of
from engine.nodes.triggers.execute_workflow import enter

Ended = tuple[str, events.Outcome]  # a step's key, and its outcome


class Waits:
    def __init__(self, context: NodeContext, steps: Steps) -> None:
        self._context = context
        self._steps = steps
        self._sleeps: dict[str, events.StepStarted] = {}
        self._receives: dict[str, events.StepStarted] = {}
        self._children: dict[str, tuple[protocol.Child, events.StartedChild | NodeError]] = {}

    @property
    def soonest(self) -> float | None:
        return min((each.until for each in self._timed() if each.until is not None), default=None)

    @property
    def may_end_early(self) -> bool:
        return bool(self._receives or self._children)

    @property
    def reason(self) -> Reason:
        return "child" if self._children else "wait"

    async def add(self, wait: protocol.Wait) -> None:
        key, name, now = wait.key, wait.name, self._context.now()
        match wait:
            case protocol.Sleep(seconds=seconds, until=until):
                self._sleeps[key] = self._steps.start(
                    key, name, "sleep", now + max(seconds, 0) if until is None else until
                )
            case protocol.Receive(seconds=limit):
                mailbox = Mailbox.of(name, wait.message_key)
                until = None if limit is None else now + max(limit, 0)
                self._receives[key] = self._steps.start(key, name, "receive", until, mailbox.digest)
            case protocol.Child():
                self._steps.start(key, name, "child")
                self._children[key] = wait, await self._start_child(wait)

    def withdraw(self, key: str) -> None:
        """A child goes on."""
        if any(waits.pop(key, None) for waits in (self._sleeps, self._receives, self._children)):
            self._steps.withdraw(key)

    async def end_some(self) -> list[Ended]:
        """A message ends alone, because the code may no longer want the next once it has seen this one."""
        now = self._context.now()
        if self._receives and (taken := await anext(self._steps.take_messages(self._receives.values(), now), None)):
            del self._receives[taken.key]
            return [(taken.key, taken.outcome)]
        return [*self._end_children(), *self._end_timers(now)]

    def _timed(self) -> list[events.StepStarted]:
        return [*self._sleeps.values(), *self._receives.values()]

    def _end_timers(self, now: float) -> Iterator[Ended]:
        due = [(each.until, each.key, each) for each in self._timed() if each.until is not None and each.until <= now]
        for _, key, started in sorted(due):
            if self._receives.pop(key, None):
                yield key, self._steps.time_out(started)
            else:
                del self._sleeps[key]
                self._steps.finish(key, started.name, "sleep", {"result": None})
                yield key, {"result": None}

    def _end_children(self) -> Iterator[Ended]:
        for key, (wait, child) in list(self._children.items()):
            if outcome := self._outcome_of(wait, child):
                del self._children[key]
                self._steps.finish(key, wait.name, "child", outcome)
                yield key, outcome

    async def _start_child(self, wait: protocol.Child) -> events.StartedChild | NodeError:
        items, caller = items_of(wait.input, for_function=wait.is_function), self._context.workflow_id
        call = ChildCall(wait.key, wait.name, lambda workflow: enter(workflow, caller, items), wait.awaited, wait.key)
        try:
            return await self._steps.start_child(call)
        except FatalError:
            raise
        except NodeError as error:
            return error

    def _outcome_of(self, wait: protocol.Child, child: events.StartedChild | NodeError) -> events.Outcome | None:
        if isinstance(child, NodeError):
            return {"error": {"message": str(child)}}
        if not wait.awaited:
            return {"result": child["child"]}
        try:
            outputs = self._steps.outputs_of(child)
        except FatalError:
            raise
        except NodeError as error:
            return {"error": {"message": str(error), "execution_id": child["child"]}}
        if outputs is None:
            return None
        items = outputs[0] if outputs else []
        return {"result": value_of(items) if wait.is_function else [item["json"] for item in items]}
