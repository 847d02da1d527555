"""Log lines on standard error: JSON for a collector, and readable text for a terminal.

They hold no payloads and no secrets. Any exception's message may quote either, so it is left out.
"""

import logging
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import TextIO

import structlog
from structlog.typing import EventDict, ExcInfo, Processor, WrappedLogger

from engine.context.observers import Observers
from engine.history.state import Execution

_running = ContextVar[tuple[str, str | None] | None]("running", default=None)  # an execution's id, and its trace's
_logger = structlog.get_logger()


class _StandardError:
    """A line that cannot be written is dropped: a log collector that goes away must not stop the work."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    debug = info = warning = error = exception = critical = msg


def configure_logs(level: str, instance: str | None = None) -> None:
    """Processes that share standard error each name their `instance` in every line."""
    stamps: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), _add_ids]
    if instance:
        stamps.append(lambda _logger, _method, line: {"instance": instance, **line})
    rendering: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=_print_traceback, repr_native_str=True)]
        if sys.stderr.isatty()
        else [structlog.processors.ExceptionRenderer(_traceback), structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[*stamps, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.addFilter(_leave_out_values)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    logging.getLogger("opentelemetry.trace").setLevel(logging.ERROR)  # or a bad `tracestate` costs a line per call


def log_executions(observers: Observers) -> None:
    observers.before_workflow.add(_note_ids)
    observers.after_workflow.add(_log_ending)


def _note_ids(execution: Execution) -> None:
    """Sets the ids that log lines carry. Each execution has its own asyncio task, so they last as long as it runs."""
    trace = execution.created.trace
    _running.set((execution.id, trace["id"] if trace else None))


def _log_ending(execution: Execution) -> None:
    workflow = execution.workflow
    if execution.ending == "error":
        _logger.warning("execution failed", workflow=workflow.id, node=execution.runs[-1].node)
    elif execution.ending:
        # Webhook calls can number thousands a second, and their callers already get the result.
        write = _logger.debug if execution.created.mode == "webhook" else _logger.info
        write("execution finished", workflow=workflow.id, status=execution.ending)


def _add_ids(_logger: WrappedLogger, _method: str, line: EventDict) -> EventDict:
    if running := _running.get():
        execution_id, trace_id = running
        line.setdefault("execution_id", execution_id)
        if trace_id:
            line["trace_id"] = trace_id
    return line


def _leave_out_values(record: logging.LogRecord) -> bool:
    """Removes values from a library's log record. asyncio formats its own, so only its first words are kept."""
    if record.name == "asyncio":
        record.msg, record.args = re.split(r"[\n(<]", record.getMessage(), maxsplit=1)[0], None
    elif isinstance(record.args, tuple):
        record.args = tuple(map(_without_text, record.args))
    elif record.args:
        record.args = None
    return True


def _without_text(value: object) -> object:
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def _print_traceback(out: TextIO, caught: ExcInfo) -> None:
    out.write(f"\n{_traceback(caught)}")


def _traceback(exc_info: ExcInfo) -> str:
    return "".join(_described(exc_info[1], set())).rstrip()


def _described(error: BaseException, seen: set[int]) -> Iterator[str]:
    """The exception's traceback, type and code, after those of its causes."""
    seen.add(id(error))
    earlier = [error.__cause__ or (None if error.__suppress_context__ else error.__context__)]
    for each in earlier + list(error.exceptions if isinstance(error, BaseExceptionGroup) else ()):
        if each is not None and id(each) not in seen:
            yield from _described(each, seen)
            yield "\nwhich led to:\n\n"
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    codes = (f" [{name} {code}]" for name in ("errno", "sqlstate") if (code := getattr(error, name, None)))
    yield f"{type(error).__qualname__}{''.join(codes)}\n"
