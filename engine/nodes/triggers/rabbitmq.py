import math
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from pydantic.alias_generators import to_camel

from engine.context.binary import new_file
from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.listening import Emit, ListeningTrigger, Publication, Subscription
from engine.model.errors import LikelyMistake, NodeError, Unsupported
from engine.model.parameters import Choice, Flag, Integer, Options, Parameters, Rows, Text
from engine.model.text import decode
from engine.model.values import Item, Json, json_or_text
from engine.model.workflow import Node, Workflow
from engine.threads import compute_on

if TYPE_CHECKING:
    from engine.sockets.amqp import Consumer, Delivery

_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_NAMES = ("x-dead-letter-exchange", "x-dead-letter-routing-key")  # arguments that stay text, even if they are digits
_CHARSET = re.compile(r'charset="?([\w.:-]+)', re.IGNORECASE)


class Argument(Parameters):
    key = Text("Such as `x-queue-type`.")
    value = Text("A whole number is sent as a number.")


class Binding(Parameters):
    exchange = Text("The exchange, which must exist.", required=True)
    routing_key = Text("The key or pattern.")


class RabbitmqOptions(Parameters):
    IGNORED = ("assertExchange", "headers")

    acknowledge = Choice(
        "Whichever it is, a message is acknowledged once its execution is committed.",
        *("immediately", "executionFinishes", "executionFinishesSuccessfully"),
        unsupported=["laterMessageNode"],
    )
    parallel_messages = Integer(
        "It must stay -1. `settings.onceward.concurrency` limits the executions.",
        -1,
        least=-1,
        when=acknowledge.is_("executionFinishes", "executionFinishesSuccessfully"),
    )
    content_is_binary = Flag("Gives the content as the file `data`.")
    json_parse_body = Flag("Parses content that is JSON.")
    only_content = Flag("Gives the content alone, without `fields` and `properties`.")
    assert_queue = Flag("Creates the queue if it does not exist.")
    durable = Flag("A queue that is created outlives the broker's restart.", True)
    auto_delete = Flag("A queue that is created ends with its last consumer, and so at each takeover.")
    exclusive = Flag("A queue that is created ends with the connection, and so at each takeover.")
    arguments = Rows("For a queue that is created.", Argument, "argument")
    binding = Rows("Binds the queue to exchanges.", Binding, "bindings")


class RabbitmqParameters(Parameters):
    queue = Text("The queue's name.", required=True)
    options = Options(RabbitmqOptions)


class RabbitmqTrigger(ListeningTrigger[RabbitmqParameters]):
    """Consumes a queue at a RabbitMQ broker, and starts an execution for each message."""

    TYPE = "n8n-nodes-base.rabbitmqTrigger"
    TITLE = "RabbitMQ Trigger"
    VERSIONS = versions(RabbitmqParameters, 1)
    CREDENTIALS = ("rabbitmq",)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        options = self.parameters(node).options
        if options.parallel_messages != -1:
            yield Unsupported('"parallelMessages" is not supported: remove it, and set settings.onceward.concurrency')
        if options.acknowledge == "executionFinishesSuccessfully":
            yield LikelyMistake("the message of a failed execution does not return to its queue: retry the execution")

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        from engine.sockets.amqp import open_consumer

        credential, parameters = await context.credential("rabbitmq"), await self.resolve_once(context)
        queue, options = parameters.queue, parameters.options
        async with open_consumer(credential.data, context.http.guard) as consumer:
            if options.assert_queue:
                await consumer.declare(
                    queue,
                    durable=options.durable,
                    auto_delete=options.auto_delete,
                    exclusive=options.exclusive,
                    arguments={each.key: _value_of(each) for each in options.arguments if each.key},
                )
            for binding in options.binding:
                await consumer.bind(queue, binding.exchange, binding.routing_key)
            await consumer.consume(queue)
            yield _Messages(consumer, short_digest(context.node.key, queue), options)


@dataclass(frozen=True)
class _Messages:
    consumer: "Consumer"
    subscriber: str
    options: RabbitmqOptions

    async def relay(self, emit: Emit) -> None:
        async for delivery in self.consumer.deliveries():
            await emit([await compute_on(delivery.body, self._item, delivery)], self._publication(delivery))
            self.consumer.acknowledge(delivery)

    def close(self) -> None:
        self.consumer.close()

    def _publication(self, delivery: "Delivery") -> Publication | None:
        """Only its publisher can give a message an id. One that comes back through a dead letter exchange is new."""
        if not (message_id := delivery.properties.get("message_id")):
            return None
        deaths = delivery.properties.get("headers", {}).get("x-death")
        name = short_digest(_as_json([message_id, delivery.fields["routing_key"], deaths]))
        return Publication(self.subscriber, name, delivery.body, delivery.fields["redelivered"])

    def _item(self, delivery: "Delivery") -> Item:
        about = {
            part: {to_camel(name): _as_json(value) for name, value in values.items()}
            for part, values in (("fields", delivery.fields), ("properties", delivery.properties))
        }
        content_type = str(delivery.properties.get("content_type", ""))
        if self.options.content_is_binary:
            return {"json": about, "binary": {"data": new_file(delivery.body, "", content_type.partition(";")[0])}}
        text = decode(delivery.body, charset[1] if (charset := _CHARSET.search(content_type)) else None)
        content: Json = json_or_text(text) if self.options.json_parse_body else text
        return {"json": content if self.options.only_content else {**about, "content": content}}


def _value_of(argument: Argument) -> str | int:
    return (
        int(argument.value)
        if _WHOLE_NUMBER.fullmatch(argument.value) and argument.key not in _NAMES
        else argument.value
    )


def _as_json(value: object) -> Json:
    """In the shapes that n8n gives to the protocol's types."""
    match value:
        case dict():
            return {decode(key) if isinstance(key, bytes) else key: _as_json(each) for key, each in value.items()}
        case list():
            return list(map(_as_json, value))
        case bytes():
            return {"type": "Buffer", "data": list(value)}
        case datetime():
            return {"!": "timestamp", "value": int(value.timestamp())}
        case Decimal() | float():
            return float(value) if math.isfinite(value) else None
        case bool():
            return value
        case int():
            return int(value)
    return value


NODE_TYPES = [RabbitmqTrigger()]
