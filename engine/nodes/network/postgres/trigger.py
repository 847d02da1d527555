"""Postgres Trigger: an execution for each notification on a channel."""

import asyncio
import functools
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress

import asyncpg

from engine.context.parameters import choice, fixed, unsupported_options, whole_number
from engine.context.triggers.context import TriggerContext
from engine.context.triggers.listening import Emit, Inbox, ListeningTrigger, Subscription
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Item, json_or_text
from engine.model.workflow import Node, Workflow
from engine.nodes.network.postgres.connecting import Connection, connect

_CHANNEL = re.compile(r'(\w{1,63})|"([^"\x00]{1,63})"')
_PROBE_SECONDS = 15
_ECHO_CHANNEL = "onceward_echo"
_ECHO_SECONDS = 3
_FRAMING_BYTES = 10  # of a notification on the wire: its length, the sender's id and two terminators
_FAILURES = (OSError, ValueError, OverflowError, asyncpg.PostgresError, asyncpg.InterfaceError)


class PostgresTrigger(ListeningTrigger):
    TYPE = "n8n-nodes-base.postgresTrigger"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        if choice(node.parameters, "triggerMode", "createTrigger", "listenTrigger") == "createTrigger":
            yield (
                'the mode "createTrigger" (Table Row Change Events) is not supported: give the table a trigger that'
                ' calls pg_notify, and use the mode "listenTrigger"'
            )
            return
        options = node.parameters.get("options") or {}
        yield from unsupported_options(options, ("connectionTimeout", "delayClosingIdleConnection"))
        _channel(node)
        _timeout(node)

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        credential, connection = await context.credential("postgres"), None
        reach = functools.partial(connect, credential.data, context.http.guard)
        try:
            try:
                async with asyncio.timeout(_timeout(context.node)):
                    connection = await reach()
                if not await _can_hear(connection, reach, _timeout(context.node)):
                    raise NodeError(
                        "a test notification did not arrive: a pooler in transaction mode passes none on, so the"
                        " credential must name Postgres itself, or a pooler in session mode"
                    )
                async with asyncio.timeout(_timeout(context.node)):
                    notifications = _Notifications(connection)
                    await connection.add_listener(_channel(context.node), notifications.receive)
            except _FAILURES as error:
                raise NodeError(f"cannot listen to the database: {str(error) or 'it does not answer'}") from None
            yield notifications
        finally:
            if connection:
                connection.terminate()


async def _can_hear(listener: Connection, reach: Callable[[], Awaitable[Connection]], seconds: float) -> bool:
    """A pooler accepts LISTEN in any mode. Only a notification from another connection shows whether it works."""
    token, heard = secrets.token_hex(8), asyncio.Event()

    def receive(_connection: object, _process_id: int, _channel: str, payload: object) -> None:
        if payload == token:
            heard.set()

    async with asyncio.timeout(seconds):
        # A pooler greets with a process id of its own making.
        if await listener.fetchval("select pg_backend_pid()") == str(listener.get_server_pid()):
            return True
        await listener.add_listener(_ECHO_CHANNEL, receive)
        sender = await reach()
    try:
        await sender.execute(f"notify {_ECHO_CHANNEL}, '{token}'", timeout=seconds)
    except TimeoutError:
        heard.set()  # the pool has no other session to give, so the listener is keeping its own
    finally:
        sender.terminate()
    with suppress(TimeoutError):
        await asyncio.wait_for(heard.wait(), _ECHO_SECONDS)
    await asyncio.wait_for(listener.remove_listener(_ECHO_CHANNEL, receive), seconds)
    return heard.is_set()


class _Notifications:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._inbox: Inbox[Item] = Inbox()
        connection.add_termination_listener(lambda _: self._inbox.close("the database closed the connection"))

    def receive(self, _connection: object, process_id: int, channel: str, payload: object) -> None:
        length = _FRAMING_BYTES + len(f"{channel}{payload}".encode())
        described = {"length": length, "processId": process_id, "channel": channel}
        self._inbox.put({"json": {**described, "payload": json_or_text(str(payload)), "name": "notification"}}, length)

    async def relay(self, emit: Emit) -> None:
        probing = asyncio.create_task(self._probe())
        try:
            async for item in self._inbox:
                await emit([item])
        finally:
            probing.cancel()

    def close(self) -> None:
        self._inbox.close()

    async def _probe(self) -> None:
        """A connection that only receives never notices that the other end has vanished."""
        try:
            while True:
                await asyncio.sleep(_PROBE_SECONDS)
                await self._connection.execute("select", timeout=_PROBE_SECONDS)
        except _FAILURES:
            self._inbox.close("the database no longer answers")


def _channel(node: Node) -> str:
    """Read as LISTEN reads it: in lower case, unless it is quoted."""
    name = str(fixed(node.parameters.get("channelName", ""), "channelName")).strip()
    if not (match := _CHANNEL.fullmatch(name)):
        raise NodeError(f'"channelName" must be 1 to 63 letters, digits and _, or in double quotes, not {shown(name)}')
    return match[2] or match[1].encode().lower().decode()


def _timeout(node: Node) -> int:
    seconds = (node.parameters.get("options") or {}).get("connectionTimeout") or 30
    return whole_number(fixed(seconds, "connectionTimeout"), '"connectionTimeout"', 1)
