"""One channel to a RabbitMQ broker, driven by the event loop. Messages are acknowledged by hand."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import pika
from pika.adapters.asyncio_connection import AsyncioConnection
from pika.channel import Channel
from pika.credentials import ExternalCredentials
from pika.exceptions import (
    AMQPError,
    ChannelClosed,
    ConnectionClosed,
    ProbableAccessDeniedError,
    ProbableAuthenticationError,
)

from engine.context.triggers.listening import Inbox
from engine.http import AddressGuard
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.sockets import tcp
from engine.sockets.tls import tls_context_of

_PREFETCH = 20  # the rest stay with the broker
_HEARTBEAT_SECONDS = 30
_ANSWER_SECONDS = 30
_CLOSE_SECONDS = 2

logging.getLogger("pika").setLevel(logging.CRITICAL)  # each failure is an event, and would add a dozen lines


class Delivery(NamedTuple):
    fields: dict[str, Any]  # by the protocol's names, such as `routing_key`
    properties: dict[str, Any]  # those that the publisher has set
    body: bytes


@asynccontextmanager
async def open_consumer(data: Mapping[str, Json], guard: AddressGuard) -> AsyncIterator["Consumer"]:
    """`data` is the credential's."""
    host, port = data["hostname"].strip(), data.get("port", 5672)
    try:
        options = await _options(host, data)
        *others, last = await guard.addresses_of(host)
        for address in others:
            with suppress(NodeError):
                consumer = await Consumer.connected(pika.ConnectionParameters(address, port, **options))
                break
        else:
            consumer = await Consumer.connected(pika.ConnectionParameters(last, port, **options))
    except (NodeError, OSError, ValueError) as error:
        raise NodeError(f"cannot connect to {host}:{port}: {tcp.reason_of(error)}") from None
    try:
        await consumer.open_channel()
        yield consumer
    finally:
        await consumer.disconnect()


async def _options(host: str, data: Mapping[str, Json]) -> dict[str, Any]:
    by_certificate = data.get("ssl") and data.get("passwordless", True) and data.get("cert")
    by_password = pika.PlainCredentials(data.get("username", ""), data.get("password", ""))
    tls = pika.SSLOptions(await asyncio.to_thread(tls_context_of, host, data), host) if data.get("ssl") else None
    return {
        "virtual_host": data.get("vhost", "/"),
        "credentials": ExternalCredentials() if by_certificate else by_password,
        "ssl_options": tls,
        "heartbeat": _HEARTBEAT_SECONDS,
        "client_properties": {"connection_name": "Onceward"},
    }


class Consumer:
    """Each coroutine raises NodeError if the broker refuses or the connection is lost."""

    _channel: Channel

    def __init__(self, parameters: pika.ConnectionParameters) -> None:
        self._inbox: Inbox[Delivery] = Inbox()
        self._answers = asyncio.Queue[Any]()  # to one question at a time
        self._closed = asyncio.Event()
        self._connection = AsyncioConnection(
            parameters, self._answers.put_nowait, self._on_close, self._on_close, asyncio.get_running_loop()
        )

    @classmethod
    async def connected(cls, parameters: pika.ConnectionParameters) -> "Consumer":
        consumer = cls(parameters)
        try:
            await consumer._answer()
        except BaseException:
            await consumer.disconnect()
            raise
        return consumer

    async def open_channel(self) -> None:
        self._channel = await self._ask(lambda then: self._connection.channel(on_open_callback=then))
        self._channel.add_on_close_callback(lambda _, error: self._fail(_reason_of(error)))
        self._channel.add_on_cancel_callback(lambda _: self._fail("the broker has removed the queue"))
        await self._ask(lambda then: self._channel.basic_qos(prefetch_count=_PREFETCH, callback=then))

    async def declare(self, queue: str, **settings: Any) -> None:
        await self._ask(lambda then: self._channel.queue_declare(queue, callback=then, **settings))

    async def bind(self, queue: str, exchange: str, routing_key: str) -> None:
        await self._ask(lambda then: self._channel.queue_bind(queue, exchange, routing_key, callback=then))

    async def consume(self, queue: str) -> None:
        await self._ask(lambda then: self._channel.basic_consume(queue, self._on_message, callback=then))

    async def deliveries(self) -> AsyncIterator[Delivery]:
        async for delivery in self._inbox:
            if self._channel.is_open:  # otherwise it cannot be acknowledged, and will come again
                yield delivery

    def acknowledge(self, delivery: Delivery) -> None:
        if self._channel.is_open:
            self._channel.basic_ack(delivery.fields["delivery_tag"])

    def close(self) -> None:
        self._inbox.close()

    async def disconnect(self) -> None:
        """Waits for the broker to agree, or the last acknowledgements could be lost."""
        with suppress(AMQPError):
            self._connection.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closed.wait(), _CLOSE_SECONDS)

    async def _ask(self, question: Callable[[Callable[[Any], None]], object]) -> Any:
        try:
            question(self._answers.put_nowait)
        except (AMQPError, ValueError) as error:
            self._fail(_reason_of(error))
        return await self._answer()

    async def _answer(self) -> Any:
        try:
            answer = await asyncio.wait_for(self._answers.get(), _ANSWER_SECONDS)
        except TimeoutError:
            raise NodeError("the broker does not answer") from None
        if isinstance(answer, NodeError):
            raise answer
        return answer

    def _on_message(self, _channel: Channel, method: object, properties: object, body: bytes) -> None:
        given = {name: value for name, value in vars(properties).items() if value is not None}
        self._inbox.put(Delivery(vars(method), given, body), len(body))

    def _on_close(self, _connection: object, error: BaseException) -> None:
        self._closed.set()
        self._fail(_reason_of(error))

    def _fail(self, reason: str) -> None:
        self._answers.put_nowait(NodeError(reason))
        self._inbox.close(reason)


def _reason_of(error: BaseException) -> str:
    if isinstance(error, ChannelClosed | ConnectionClosed):
        return f"the broker said: {error.reply_text}"
    if isinstance(error, ProbableAuthenticationError):
        return "the broker refused the user or the password"
    if isinstance(error, ProbableAccessDeniedError):
        return "the broker refused access to the virtual host"
    # The library wraps a failure to connect several times over.
    inner = getattr(error, "exception", None) or [*getattr(error, "exceptions", error.args), None][0]
    return _reason_of(inner) if isinstance(inner, BaseException) else tcp.reason_of(error)
