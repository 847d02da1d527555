import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.listening import Emit, ListeningTrigger, Publication, Subscription
from engine.model.conversion import shown
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Flag, Names, Options, Parameters
from engine.model.text import decode
from engine.model.values import Item, Json, json_or_text
from engine.model.workflow import Node, Workflow

if TYPE_CHECKING:
    from engine.sockets.mqtt import Connection

_LEVEL = r"(?:\+|[^/+#\x00\ud800-\udfff]*)"
_FILTER = re.compile(rf"(?:{_LEVEL}/)*(?:{_LEVEL}|#)")
_WITH_QOS = re.compile(r"(.*):\s*([012])")
_MAX_CLIENT_ID = 23  # all that a broker must accept


class MqttOptions(Parameters):
    json_parse_body = Flag("Parses a message that is JSON.", fixed=True)
    only_message = Flag("Gives the message alone, in a list, without its topic.", fixed=True)
    parallel_processing = Flag(
        "It must stay on. `settings.onceward.concurrency` limits the executions.", True, fixed=True
    )


class MqttParameters(Parameters):
    topics = Names(
        "Topic filters, such as `orders/#, logs/+:0`. The quality of service is 1, unless `:0` follows.", fixed=True
    )
    options = Options(MqttOptions, fixed=True)


class MqttTrigger(ListeningTrigger[MqttParameters]):
    """Subscribes to topics at an MQTT broker, and starts an execution for each message."""

    TYPE = "n8n-nodes-base.mqttTrigger"
    TITLE = "MQTT Trigger"
    VERSIONS = versions(MqttParameters, 1)
    CREDENTIALS = ("mqtt",)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        parameters = self.parameters(node)
        if not parameters.options.parallel_processing:
            yield Unsupported(
                'switching "parallelProcessing" off is not supported: set settings.onceward.concurrency to 1'
            )
        _topics(parameters)

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        from engine.sockets.mqtt import open_connection

        credential, node = await context.credential("mqtt"), context.node
        parameters = self.parameters(node)
        # The same on every instance, so that whichever connects next gets the messages that the broker has kept.
        client_id = f"onceward{short_digest(credential.id, context.workflow.id, node.key)}"[:_MAX_CLIENT_ID]
        async with open_connection(credential.data, client_id, _topics(parameters), context.http.guard) as connection:
            yield _Messages(connection, client_id, parameters.options)


@dataclass(frozen=True)
class _Messages:
    connection: "Connection"
    subscriber: str
    options: MqttOptions

    async def relay(self, emit: Emit) -> None:
        async for message in self.connection.messages():
            publication = Publication(self.subscriber, message.topic, bytes(message.payload), bool(message.retain))
            await emit([self._item(publication.topic, publication.payload)], publication)
            self.connection.acknowledge(message)

    def close(self) -> None:
        self.connection.close()

    def _item(self, topic: str, payload: bytes) -> Item:
        text = decode(payload)
        message = json_or_text(text) if self.options.json_parse_body else text
        # As in n8n, the message alone comes in a list.
        value: Json = [message] if self.options.only_message else {"message": message, "topic": topic}
        return {"json": value}


def _topics(parameters: MqttParameters) -> dict[str, int]:
    """Each filter with its quality of service, from `a/#, b:0`."""
    topics = {}
    for entry in parameters.topics:
        topic, qos = (match[1].strip(), int(match[2])) if (match := _WITH_QOS.fullmatch(entry)) else (entry, 1)
        if not (topic and _FILTER.fullmatch(topic)):
            raise NodeError(f"{shown(topic)} is not a topic filter: + stands for a whole level, and # for the last")
        if qos == 2:
            raise Unsupported(f"QoS 2 is not supported, for {shown(topic)}: use QoS 1, which loses nothing in a crash")
        topics[topic] = qos
    if not topics:
        raise NodeError("it has no topics")
    return topics


NODE_TYPES = [MqttTrigger()]
