"""Serves one instance over HTTP until it is told to stop."""

import asyncio
import functools
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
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
from engine.nodes.registry import node_types
from engine.protocol import MAX_FRAME_BYTES
from scheduler.log.actors import acting_as
from scheduler.loops import Loop

_BACKLOG = 4096
_STREAM_GRACE_SECONDS = 2
_SILENT_WORKER_SECONDS = 20  # after a ping, which comes as often
# By default the garbage collector runs every 700 allocations, which is slow with thousands of tasks in flight.
_GC_ALLOCATIONS = 50_000
_GC_ROUNDS = (1, 50)  # for the older generations. Everything stops for a collection, so the middle one is kept small.
# How long the event loop waits, after each system call, for a thread that computes. The default is 5 ms.
_THREAD_SWITCH_SECONDS = 0.0005
_logger = structlog.get_logger()


class HttpServer(uvicorn.Server):
    def __init__(self, instance: Instance, metrics_port: int | None) -> None:
        self._protocol = functools.partial(GuardedProtocol, instance.open_files.incoming)
        config = uvicorn.Config(
            web_app(instance, metrics_port),
            http=cast(type[asyncio.Protocol], self._protocol),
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
            timeout_graceful_shutdown=int(instance.settings.shutdown_seconds) + 3,
        )
        super().__init__(config)
        self.before_shutdown: list[Callable[[], None]] = []
        self._adopting: set[asyncio.Task[None]] = set()

    @property
    def open_connections(self) -> int:
        return len(self.server_state.connections) + len(self._adopting)

    def adopt(self, connection: socket.socket) -> None:
        """Serves a connection that another process has accepted."""
        self._adopting.add(task := asyncio.create_task(self._connect(connection)))
        task.add_done_callback(self._adopting.discard)

    async def _connect(self, connection: socket.socket) -> None:
        protocol = functools.partial(self._protocol, config=self.config, server_state=self.server_state, app_state={})
        try:
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)
        except OSError:  # the caller has gone already
            connection.close()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to the caller, since the instance drains before uvicorn stops."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for callback in self.before_shutdown:
            callback()
        await asyncio.gather(*self._adopting)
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


def port_of(listener: socket.socket | None) -> int | None:
    return listener.getsockname()[1] if listener else None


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
        activations = await prepare(instance, files, started_by)
        server = HttpServer(instance, port_of(metrics_listener))
        told_to_stop, hurry = asyncio.Event(), asyncio.Event()
        on_stop_signal(lambda: (hurry if told_to_stop.is_set() else told_to_stop).set())
        async with running(instance, server, [each for each in (listener, metrics_listener) if each], hurry):
            _logger.info("ready", url=url_of(listener), instance=instance.name, role=role.value)
            on_ready(activations)
            await told_to_stop.wait()


async def prepare(instance: Instance, files: Sequence[WorkflowFile], started_by: str) -> list[Activation]:
    await check_keys(instance.database, instance.keyring)
    with acting_as(started_by):
        return await publish_all(instance.editor, files)


def on_stop_signal(handle: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, handle)


@asynccontextmanager
async def running(
    instance: Instance, server: HttpServer, listeners: list[socket.socket], hurry: asyncio.Event
) -> AsyncIterator[None]:
    """Works and serves during the block. It then drains until that is over or `hurry` is set, and winds down."""
    sweep = functools.partial(close_stalled, server.server_state.connections, instance.settings.request_timeout_seconds)
    node_types()  # or the first execution would stop the event loop to import them all
    tune_collector()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    async with instance.working(), asyncio.TaskGroup() as group:
        serving = group.create_task(server.serve(listeners))
        watching = group.create_task(Loop("connection sweep", sweep).run())
        yield
        _logger.info("stopping")
        await _drain(instance, hurry)
        server.should_exit = True
        await _wind_down(instance, serving)
        watching.cancel()
    _logger.info("stopped")


def tune_collector() -> None:
    gc.freeze()  # all that is loaded by now stays, so the collector need not walk it again
    gc.set_threshold(_GC_ALLOCATIONS, *_GC_ROUNDS)


async def _drain(instance: Instance, hurry: asyncio.Event) -> None:
    """Fails the readiness check but keeps serving, since a proxy takes a while to send its traffic elsewhere."""
    instance.stopping.set()
    with suppress(TimeoutError):
        await asyncio.wait_for(hurry.wait(), instance.settings.drain_seconds)
    if instance.role is Role.WORKER:  # no proxy sends it calls, so it serves health and metrics until its work ends
        await instance.stop()


async def _wind_down(instance: Instance, serving: asyncio.Task[None]) -> None:
    """Stops the workers, and gives waiting callers the whole grace period, even if their executions run elsewhere."""
    await asyncio.gather(instance.stop(), asyncio.wait([serving], timeout=instance.settings.shutdown_seconds))
    instance.callers.dismiss_all()
