"""One connection to a broker, driven by the event loop. Messages are acknowledged by hand."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import cast

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from engine.context.triggers.listening import Inbox
from engine.http import AddressGuard
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.sockets.tls import tls_context_of
from engine.threads import in_own_thread

_KEEP_ALIVE_SECONDS = 30
_HANDSHAKE_SECONDS = 30
_CLOSE_SECONDS = 2
_SHARED_PREFIX = re.compile(r"^\$(share/[^/]+|queue)/")


@asynccontextmanager
async def open_connection(
    data: Mapping[str, Json], client_id: str, topics: Mapping[str, int], guard: AddressGuard
) -> AsyncIterator["Connection"]:
    """`data` is the credential's. Raises NodeError unless every topic is subscribed to."""
    host, secure = data["host"].strip(), data.get("ssl") or data.get("protocol") == "mqtts"
    port = data.get("port") or (8883 if secure else 1883)
    client = Client(
        CallbackAPIVersion.VERSION2,
        data.get("clientId") or client_id,
        clean_session=bool(data.get("clean")),
        reconnect_on_failure=False,
        manual_ack=True,
    )
    if data.get("username"):
        client.username_pw_set(data["username"], data.get("password"))
    try:
        if secure:
            client.tls_set_context(await asyncio.to_thread(tls_context_of, host, data))
        addresses = await guard.addresses_of(host)
        await in_own_thread(lambda: _connect(client, addresses, port))
    except (OSError, ValueError, OverflowError) as error:
        raise NodeError(f"cannot connect to {host}:{port}: {error}") from None
    connection = Connection(client, topics, persistent=not data.get("clean"))
    try:
        await connection.subscribed()
        yield connection
    finally:
        await connection.disconnect()


def _connect(client: Client, addresses: Sequence[str], port: int) -> None:
    """Blocks. The client is given addresses, so that it reaches none but those that the guard has seen."""
    for address in addresses[:-1]:
        with suppress(OSError):
            client.connect(address, port, _KEEP_ALIVE_SECONDS)
            return
    client.connect(addresses[-1], port, _KEEP_ALIVE_SECONDS)


class Connection:
    def __init__(self, client: Client, topics: Mapping[str, int], *, persistent: bool) -> None:
        self._client = client
        self._persistent = persistent
        self._topics = topics
        self._filters = [_SHARED_PREFIX.sub("", topic) for topic in topics]
        self._inbox: Inbox[MQTTMessage] = Inbox()
        self._loop = asyncio.get_running_loop()
        self._refusal: asyncio.Future[str | None] = self._loop.create_future()
        self._socket = cast(socket.socket, client.socket())
        self._descriptor = self._socket.fileno()
        self._closed = asyncio.Event()
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = lambda _client, _, message: self._inbox.put(message, len(message.payload))
        client.on_socket_close = self._on_close
        client.on_socket_register_write = self._write_when_possible
        client.on_socket_unregister_write = lambda *_: self._stop_writing()
        self._loop.add_reader(self._descriptor, self._read)
        self._ticking = self._loop.call_soon(self._tick)

    async def subscribed(self) -> None:
        try:
            refusal = await asyncio.wait_for(self._refusal, _HANDSHAKE_SECONDS)
        except TimeoutError:
            refusal = "the broker does not answer"
        if refusal:
            raise NodeError(refusal)

    async def messages(self) -> AsyncIterator[MQTTMessage]:
        async for message in self._inbox:
            if not any(topic_matches_sub(each, message.topic) for each in self._filters):
                self.acknowledge(message)  # the broker remembers the topics of earlier versions
            elif not self._will_come_again(message):
                yield message

    def acknowledge(self, message: MQTTMessage) -> None:
        if not self._closed.is_set():
            self._client.ack(message.mid, message.qos)

    def close(self) -> None:
        self._inbox.close()

    async def disconnect(self) -> None:
        try:
            if not self._closed.is_set():
                with suppress(OSError):
                    await asyncio.wait_for(self._close_gracefully(), _CLOSE_SECONDS)
        finally:
            self._on_close()
            self._socket.close()

    async def _close_gracefully(self) -> None:
        """Lets the broker hang up. Closing first would reset the connection, and lose the last acknowledgements."""
        with socket.socket(fileno=os.dup(self._descriptor)) as lingering:
            lingering.setblocking(False)
            self._client.disconnect()
            await self._closed.wait()
            while await self._loop.sock_recv(lingering, 2**16):
                pass

    def _will_come_again(self, message: MQTTMessage) -> bool:
        """The broker keeps it, and it is too late to acknowledge it."""
        return self._persistent and message.qos > 0 and self._closed.is_set()

    def _on_connect(self, client: Client, _: object, _flags: object, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            self._end_handshake(f"the broker refused the connection: {reason}")
        else:
            client.subscribe(list(self._topics.items()))

    def _on_subscribe(self, _client: Client, _: object, _id: int, reasons: list[ReasonCode], _more: object) -> None:
        refused = [topic for topic, reason in zip(self._topics, reasons, strict=False) if reason.is_failure]
        self._end_handshake(f"the broker refused the subscription to {', '.join(refused)}" if refused else None)

    def _on_close(self, *_: object) -> None:
        if not self._closed.is_set():
            self._loop.remove_reader(self._descriptor)
            self._stop_writing()
            self._closed.set()
            self._ticking.cancel()
            self._inbox.close("the connection to the broker was lost")
            self._loop.call_soon(self._end_handshake, "the broker closed the connection")

    def _end_handshake(self, refusal: str | None) -> None:
        if not self._refusal.done():
            self._refusal.set_result(refusal)

    def _read(self) -> None:
        """TLS may hold further packets that have already left the socket."""
        while self._client.loop_read() == MQTTErrorCode.MQTT_ERR_SUCCESS and not self._closed.is_set():
            if not (isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()):
                return
        self._on_close()

    def _write_when_possible(self, *_: object) -> None:
        if not self._closed.is_set():
            self._loop.add_writer(self._descriptor, self._client.loop_write)

    def _stop_writing(self) -> None:
        if not self._closed.is_set():
            self._loop.remove_writer(self._descriptor)

    def _tick(self) -> None:
        self._ticking = self._loop.call_later(_KEEP_ALIVE_SECONDS / 10, self._tick)
        self._client.loop_write()
        self._client.loop_misc()
