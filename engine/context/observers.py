"""The points in an execution's life that others can observe.

The journal is no observer, because an execution whose events cannot be stored must stop.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, ParamSpec

import structlog

from engine.history.events import Call, ResponseSent, StepFinished
from engine.history.live import Piece
from engine.history.model_calls import Usage
from engine.history.state import Execution, NodeRun
from engine.model.values import Json
from engine.model.workflow import Node

_P = ParamSpec("_P")
_logger = structlog.get_logger()


class Observable(Generic[_P]):
    """Observers only watch: one that raises is logged, and the execution goes on."""

    def __init__(self) -> None:
        self._observers: list[Callable[_P, None]] = []

    def add(self, observer: Callable[_P, None]) -> None:
        self._observers.append(observer)

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> None:
        for observer in self._observers:
            try:
                observer(*args, **kwargs)
            except Exception:
                _logger.exception("an observer of executions failed")


@dataclass(frozen=True)
class Observers:
    # Each time an execution enters and leaves this process; `Execution.ending` tells whether it is over.
    before_workflow: Observable[[Execution]] = field(default_factory=Observable)
    after_workflow: Observable[[Execution]] = field(default_factory=Observable)
    before_node: Observable[[Execution, Node]] = field(default_factory=Observable)
    after_node: Observable[[Execution, NodeRun]] = field(default_factory=Observable)
    # Around each sending of an outside call, in the task that sends it. The result is None if it has none.
    before_call: Observable[[Execution, Call]] = field(default_factory=Observable)
    after_call: Observable[[Execution, Call, Json, Usage | None]] = field(default_factory=Observable)
    # Around each use of a tool. The first has its step's key, and comes again if the tool goes on after a pause.
    before_tool: Observable[[Execution, str]] = field(default_factory=Observable)
    after_tool: Observable[[Execution, StepFinished]] = field(default_factory=Observable)
    # Once the answer, or a chunk of it, is committed.
    send_response: Observable[[Execution, ResponseSent]] = field(default_factory=Observable)
    send_chunk: Observable[[Execution]] = field(default_factory=Observable)
    # As a node streams it, with nothing committed.
    send_live: Observable[[Execution, Piece]] = field(default_factory=Observable)
