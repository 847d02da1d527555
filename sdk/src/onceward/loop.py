"""A worker's event loop, which sees what the code of a function does outside its steps."""

import asyncio
from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")

# Set in a function's own tasks. It is called whenever one of them has more to do.
on_move = ContextVar[Callable[[], None] | None]("on_move", default=None)


class WorkerLoop(asyncio.SelectorEventLoop):
    def call_soon(
        self, callback: Callable[[*_Arguments], object], *args: *_Arguments, context: Context | None = None
    ) -> asyncio.Handle:
        if context and (note := context.get(on_move)):
            note()
        return super().call_soon(callback, *args, context=context)

    def call_at(
        self, when: float, callback: Callable[[*_Arguments], object], *args: *_Arguments, context: Context | None = None
    ) -> asyncio.TimerHandle:
        if on_move.get():  # it would not outlive a stop of the function, nor ring at the same place in a replay
            raise RuntimeError(
                "a function cannot use asyncio's timers outside a step. Use ctx.sleep, ctx.first, or the `timeout` of "
                "ctx.step or ctx.receive"
            )
        return super().call_at(when, callback, *args, context=context)
