"""Postgres Trigger: an execution for each notification on a channel."""

import asyncio
import functools
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import asyncpg

from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext
from engine.context.triggers.listening import Emit, Inbox, ListeningTrigger, Subscription
from engine.model.conversion import shown
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Choice, Integer, Options, Parameters, Text
from engine.model.values import Item, Json, json_or_text
from engine.nodes.network.postgres.connecting import Connection, connect

_CHANNEL = re.compile(r'(\w{1,63})|"([^"\x00]{1,63})"')
_PROBE_SECONDS = 15
_ECHO_CHANNEL = "onceward_echo"
_ECHO_SECONDS = 3
_FRAMING_BYTES = 10  # of a notification on the wire: its length, the sender's id and two terminators
_FAILURES = (OSError, ValueError, OverflowError, asyncpg.PostgresError, asyncpg.InterfaceError)


class _Mode(Choice[str]):
    def read(self, value: Json, parameters: Parameters) -> str:
        if value == "createTrigger":
            raise Unsupported(
                'the mode "createTrigger" (Table Row Change Events) is not supported: give the table a trigger that'
                ' calls pg_notify, and use the mode "listenTrigger"'
            )
        return super().read(value, parameters)


class _Channel(Text):
    """Read as LISTEN reads it: in lower case, unless it is quoted."""

    def read(self, value: Json, parameters: Parameters) -> str:
        if not (match := _CHANNEL.fullmatch(name := super().read(value, parameters).strip())):
            raise self.error(
                parameters, f"must be 1 to 63 letters, digits and _, or in double quotes, not {shown(name)}"
            )
        return match[2] or match[1].encode().lower().decode()


class _Options(Parameters):
    IGNORED = ("delayClosingIdleConnection",)

    connection_timeout = Integer("How many seconds connecting may take. By default, 30.", fixed=True).optional()


class TriggerParameters(Parameters):
    IGNORED = ("schema", "tableName", "firesOn", "additionalFields")  # those of the mode createTrigger

    trigger_mode = _Mode(
        "Must be given as `listenTrigger`.",
        "listenTrigger",
        default="createTrigger",
        unsupported=["createTrigger"],
        required=True,
        fixed=True,
    )
    channel_name = _Channel(
        "The channel, written as in `LISTEN`.", when=trigger_mode.is_("listenTrigger"), required=True, fixed=True
    )
    options = Options(_Options, fixed=True)


class PostgresTrigger(ListeningTrigger[TriggerParameters]):
    """Starts an execution for each notification on a channel of a Postgres database."""

    TYPE = "n8n-nodes-base.postgresTrigger"
    TITLE = "Postgres Trigger"
    VERSIONS = versions(TriggerParameters, 1)
    CREDENTIALS = ("postgres",)

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        parameters = self.parameters(context.node)
        seconds = parameters.options.connection_timeout or 30
        credential, connection = await context.credential("postgres"), None
        open_connection = functools.partial(connect, credential.data, context.http.guard)
        try:
            try:
                async with asyncio.timeout(seconds):
                    connection = await open_connection()
                if not await _gets_notifications(connection, open_connection, seconds):
                    raise NodeError(
                        "a test notification did not arrive: a pooler in transaction mode passes none on, so the"
                        " credential must name Postgres itself, or a pooler in session mode"
                    )
                async with asyncio.timeout(seconds):
                    notifications = _Notifications(connection)
                    await connection.add_listener(parameters.channel_name, notifications.receive)
            except _FAILURES as error:
                raise NodeError(f"cannot listen to the database: {str(error) or 'it does not answer'}") from None
            yield notifications
        finally:
            if connection:
                connection.terminate()


async def _gets_notifications(
    listener: Connection, open_connection: Callable[[], Awaitable[Connection]], seconds: float
) -> bool:
    """A pooler accepts LISTEN in any mode. Only a notification from another connection shows whether it works."""
    token, heard = secrets.token_hex(8), asyncio.Event()

    def receive(_connection: object, _process_id: int, _channel: str, payload: object) -> None:
        if payload == token:
            heard.set()

    async with asyncio.timeout(seconds):
        # A pooler reports a made-up process id at login.
        if await listener.fetchval("select pg_backend_pid()") == str(listener.get_server_pid()):
            return True
        await listener.add_listener(_ECHO_CHANNEL, receive)
        sender = await open_connection()
    try:
        await sender.execute(f"notify {_ECHO_CHANNEL}, '{token}'", timeout=seconds)
    except TimeoutError:
        heard.set()  # the pool has no other connection to give, so the listener is keeping its own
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
