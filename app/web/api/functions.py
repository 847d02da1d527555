"""/api/v1/functions, and the WebSocket that workers keep open."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeAlias

import structlog
from litestar import Controller, WebSocket, put, websocket
from litestar.di import NamedDependency
from litestar.exceptions import WebSocketDisconnect
from litestar.params import JSONBody

from app.platform.errors import Forbidden
from app.services.access import key_in_use
from app.services.functions.publishing import FunctionSpecs, PublishedFunction, publish_functions
from app.services.functions.workers import ConnectedWorker, Workers
from app.services.keys.store import Keys
from app.services.workflows.editing import Editor
from app.web.api.auth import secret_in
from engine import protocol
from scheduler.database import retry_on_outage

_Socket: TypeAlias = WebSocket[Any, Any, Any]

_HELLO_SECONDS = 10
_KEY_CHECK_SECONDS = 30
_POLICY_VIOLATION = 1008

_logger = structlog.get_logger()


class Functions(Controller):
    @put("/functions", also_answers=[409])
    async def publish(self, editor: NamedDependency[Editor], data: JSONBody[FunctionSpecs]) -> list[PublishedFunction]:
        """Publish Python functions. A worker does this when it starts."""
        for function in data.functions:
            key_in_use.get().require_workflow(function.name)
        return await publish_functions(editor, data.functions)

    @websocket("/workers/connect")
    async def connect(self, socket: _Socket, workers: NamedDependency[Workers], keys: NamedDependency[Keys]) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                hello, rest = await _greeting(socket)
                for name in hello.functions:
                    key_in_use.get().require_workflow(name)
                with workers.connection(hello) as worker:
                    worker.hear(rest)
                    await _until_one_ends(
                        _listen(socket, worker), worker.write_to(socket.send_bytes), _while_valid(socket, keys)
                    )
            except protocol.Nonsense as nonsense:
                _logger.warning("a worker was dropped, because it does not keep to the protocol", cause=str(nonsense))
                await _drop(socket, nonsense)
            except Forbidden as refusal:
                await _drop(socket, refusal)
            else:
                await socket.close()


async def _drop(socket: _Socket, cause: Exception) -> None:
    await socket.close(_POLICY_VIOLATION, str(cause).encode("ascii", "replace").decode()[:120])


async def _greeting(socket: _Socket) -> tuple[protocol.Hello, list[protocol.Message]]:
    with suppress(TimeoutError):
        match await asyncio.wait_for(_receive(socket), _HELLO_SECONDS):
            case [protocol.Hello(protocol.VERSION) as hello, *rest]:
                return hello, rest
    raise protocol.Nonsense(f"it must begin with a hello in version {protocol.VERSION} of the protocol")


async def _listen(socket: _Socket, worker: ConnectedWorker) -> None:
    while True:
        worker.hear(await _receive(socket))


async def _receive(socket: _Socket) -> list[protocol.Message]:
    event = await socket.receive()
    if event["type"] != "websocket.receive":
        raise WebSocketDisconnect(detail="the worker has gone")
    return protocol.read_frame(event.get("text") or event.get("bytes") or b"")


async def _while_valid(socket: _Socket, keys: Keys) -> None:
    while True:
        await asyncio.sleep(_KEY_CHECK_SECONDS)
        if not await retry_on_outage(lambda: keys.authenticate(secret_in(socket))):
            return


async def _until_one_ends(*works: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.gather(*done)
