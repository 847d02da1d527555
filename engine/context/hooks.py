"""The points in an execution's life that others can listen to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, ParamSpec

import structlog

from engine.history.events import Call, ResponseSent
from engine.history.state import Execution, NodeRun
from engine.model.values import Json
from engine.model.workflow import Node

_P = ParamSpec("_P")
_logger = structlog.get_logger()


class Hook(Generic[_P]):
    """Listeners only watch: one that raises is logged, and the execution goes on."""

    def __init__(self) -> None:
        self._listeners: list[Callable[_P, None]] = []

    def add(self, listener: Callable[_P, None]) -> None:
        self._listeners.append(listener)

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> None:
        for listener in self._listeners:
            try:
                listener(*args, **kwargs)
            except Exception:
                _logger.exception("a lifecycle hook failed")


@dataclass(frozen=True)
class Hooks:
    # Each time an execution enters and leaves this process; `Execution.ending` tells whether it is over.
    before_workflow: Hook[[Execution]] = field(default_factory=Hook)
    after_workflow: Hook[[Execution]] = field(default_factory=Hook)
    before_node: Hook[[Execution, Node]] = field(default_factory=Hook)
    after_node: Hook[[Execution, NodeRun]] = field(default_factory=Hook)
    # Around each sending of an outside call, in the task that sends it. The result is None if it has none.
    before_call: Hook[[Execution, Call]] = field(default_factory=Hook)
    after_call: Hook[[Execution, Call, Json]] = field(default_factory=Hook)
    # Once the answer, or a chunk of it, is committed.
    send_response: Hook[[Execution, ResponseSent]] = field(default_factory=Hook)
    send_chunk: Hook[[Execution]] = field(default_factory=Hook)
