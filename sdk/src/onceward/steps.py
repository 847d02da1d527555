"""Runs one try of a step: a coroutine in the worker's loop, and a plain function in a thread."""

import asyncio
import contextvars
import ctypes
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from onceward.errors import Cancelled


@dataclass(frozen=True)
class Step:
    """The step that is running, as `current_step` gives it."""

    name: str
    execution_id: str
    idempotency_key: str  # the same in every try, after a crash, and in a retry of the execution
    attempt: int  # from 1
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)


running_step = contextvars.ContextVar[Step | None]("running_step", default=None)


def current_step() -> Step:
    if (step := running_step.get()) is None:
        raise RuntimeError("current_step() works only inside a function that ctx.step runs")
    return step


async def run_step(step: Step, function: Callable[..., Any], *args: object) -> Any:
    running_step.set(step)
    try:
        result = function(*args) if inspect.iscoroutinefunction(function) else await _in_thread(function, *args)
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        step.cancelled.set()
        raise


async def _in_thread(function: Callable[..., Any], *args: object) -> Any:
    """A thread of its own, because a pool would be starved by steps that hang, and a cancel could hit the next."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()
    may_interrupt, is_over = threading.Lock(), False

    def run() -> None:
        nonlocal is_over
        try:
            try:
                result = function(*args)
            finally:
                with may_interrupt:
                    is_over = True
        except StopIteration as error:  # which no future takes
            outcome.set_exception(RuntimeError("the step raised StopIteration").with_traceback(error.__traceback__))
        except (Cancelled, SystemExit) as error:
            outcome.set_exception(RuntimeError(f"the step ended with {error!r}").with_traceback(error.__traceback__))
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        with may_interrupt:
            if not is_over and thread.ident:
                # The thread meets it at its next line of Python, so a blocking call ends first.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(Cancelled))
        raise
