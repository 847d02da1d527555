"""Serves one instance over HTTP until it is told to stop."""

import asyncio
import functools
import gc
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

import structlog
import uvicorn

from app.platform.errors import Refusal
from app.platform.settings import Settings
from app.server.connections import GuardedProtocol, WorkerSocketProtocol, close_stalled
from app.server.instance import Instance, Role, open_instance
from app.server.routes import web_app
from app.services.credentials.key_check import check_keys
from app.services.workflows.activation import Activation
from app.services.workflows.files import WorkflowFile
from app.services.workflows.importing import publish_all
from engine.nodes.remote.protocol import MAX_FRAME_BYTES
from scheduler.log.actors import acting_as
from scheduler.loops import Loop

_BACKLOG = 4096
_STREAM_GRACE_SECONDS = 2
_SILENT_WORKER_SECONDS = 20  # after a ping, which comes as often
# By default the garbage collector runs every 700 allocations, which is slow with thousands of tasks in flight.
_GC_ALLOCATIONS = 50_000
_logger = structlog.get_logger()


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to `serve`, which drains the instance before it stops uvicorn."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_STREAM_GRACE_SECONDS, self._drop_event_streams)
        await super().shutdown(sockets)

    def _drop_event_streams(self) -> None:
        """An event stream ends by itself at shutdown, but would wait forever for a client that no longer reads."""
        for connection in list(self.server_state.connections):
            request = getattr(connection, "scope", None) or {}
            if request.get("path", "").endswith("/events/stream"):
                connection.transport.abort()


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=_BACKLOG
        )
    except OSError as error:
        raise Refusal(f"cannot listen on {host} port {port}: {error.strerror}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(
    settings: Settings,
    role: Role,
    listener: socket.socket,
    metrics_listener: socket.socket | None,
    files: Sequence[WorkflowFile],
    started_by: str,
    on_ready: Callable[[list[Activation]], None],
) -> None:
    async with open_instance(settings, role) as instance:
        await check_keys(instance.database, instance.keyring)
        with acting_as(started_by):
            activations = await publish_all(instance.editor, files)
        config = uvicorn.Config(
            web_app(instance, metrics_listener.getsockname()[1] if metrics_listener else None),
            http=cast(type[asyncio.Protocol], functools.partial(GuardedProtocol, instance.open_files.incoming)),
            ws=WorkerSocketProtocol,
            ws_max_size=MAX_FRAME_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=_SILENT_WORKER_SECONDS,
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=int(settings.shutdown_seconds) + 3,
        )
        server, told_to_stop = _HttpServer(config), asyncio.Event()
        sweep = functools.partial(close_stalled, server.server_state.connections, settings.request_timeout_seconds)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
        tune_collector()
        async with instance.working(), asyncio.TaskGroup() as group:
            serving = group.create_task(server.serve([each for each in (listener, metrics_listener) if each]))
            watching = group.create_task(Loop("connection sweep", sweep).run())
            _logger.info("ready", url=url_of(listener), instance=instance.name, role=role.value)
            on_ready(activations)
            await told_to_stop.wait()
            _logger.info("stopping")
            told_to_stop.clear()
            await _drain(instance, told_to_stop)
            server.should_exit = True
            await _wind_down(instance, serving)
            watching.cancel()
    _logger.info("stopped")


def tune_collector() -> None:
    gc.freeze()  # all that is loaded by now stays, so the collector need not walk it again
    gc.set_threshold(_GC_ALLOCATIONS)


async def _drain(instance: Instance, told_again: asyncio.Event) -> None:
    """Fails the readiness check but keeps serving, since a proxy takes a while to send its traffic elsewhere."""
    instance.stopping.set()
    with suppress(TimeoutError):
        await asyncio.wait_for(told_again.wait(), instance.settings.drain_seconds)
    if instance.role is Role.WORKER:  # no proxy sends it calls, so it serves health and metrics until its work ends
        await instance.stop()


async def _wind_down(instance: Instance, serving: asyncio.Task[None]) -> None:
    """Stops the workers, and gives waiting callers the whole grace period, even if their executions run elsewhere."""
    await asyncio.gather(instance.stop(), asyncio.wait([serving], timeout=instance.settings.shutdown_seconds))
    instance.callers.dismiss_all()
