"""MQTT Trigger: an execution for each message on its topics."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.context.parameters import field_names, fixed, unsupported_options
from engine.context.triggers.context import TriggerContext, digest_of
from engine.context.triggers.listening import Emit, ListeningTrigger, Publication, Subscription
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.text import decode
from engine.model.values import Item, Json, json_or_text
from engine.model.workflow import Node, Workflow

if TYPE_CHECKING:
    from engine.nodes.triggers.mqtt.session import Session

_LEVEL = r"(?:\+|[^/+#\x00\ud800-\udfff]*)"
_FILTER = re.compile(rf"(?:{_LEVEL}/)*(?:{_LEVEL}|#)")
_WITH_QOS = re.compile(r"(.*):\s*([012])")
_MAX_CLIENT_ID = 23  # all that a broker must accept


class MqttTrigger(ListeningTrigger):
    TYPE = "n8n-nodes-base.mqttTrigger"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        options = fixed(node.parameters.get("options") or {}, "options")
        yield from unsupported_options(options, ("jsonParseBody", "onlyMessage", "parallelProcessing"))
        if options.get("parallelProcessing") is False:
            yield 'switching "parallelProcessing" off is not supported: set settings.onceward.concurrency to 1'
        topics_of(node)

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        from engine.nodes.triggers.mqtt.session import open_session  # most instances never need the library

        credential, node = await context.credential("mqtt"), context.node
        # The same on every instance, so that the next holder finds the session and what waits in it.
        client_id = f"onceward{digest_of(credential.id, context.workflow.id, node.key)}"[:_MAX_CLIENT_ID]
        async with open_session(credential.data, client_id, topics_of(node), context.http.guard) as session:
            yield _Messages(session, client_id, node.parameters.get("options") or {})


@dataclass(frozen=True)
class _Messages:
    session: "Session"
    subscriber: str
    options: Mapping[str, Json]

    async def relay(self, emit: Emit) -> None:
        async for message in self.session.messages():
            publication = Publication(self.subscriber, message.topic, bytes(message.payload), bool(message.retain))
            await emit([self._item(publication.topic, publication.payload)], publication)
            self.session.acknowledge(message)

    def close(self) -> None:
        self.session.close()

    def _item(self, topic: str, payload: bytes) -> Item:
        text = decode(payload)
        message = json_or_text(text) if self.options.get("jsonParseBody") else text
        # As in n8n, the message alone comes in a list.
        value: Json = [message] if self.options.get("onlyMessage") else {"message": message, "topic": topic}
        return {"json": value}


def topics_of(node: Node) -> dict[str, int]:
    """Each filter with its quality of service, from `a/#, b:0`."""
    topics = {}
    for entry in field_names(fixed(node.parameters.get("topics"), "topics")):
        topic, qos = (match[1].strip(), int(match[2])) if (match := _WITH_QOS.fullmatch(entry)) else (entry, 1)
        if not (topic and _FILTER.fullmatch(topic)):
            raise NodeError(f"{shown(topic)} is not a topic filter: + stands for a whole level, and # for the last")
        if qos == 2:
            raise NodeError(f"QoS 2 is not supported, for {shown(topic)}: use QoS 1, which loses nothing in a crash")
        topics[topic] = qos
    if not topics:
        raise NodeError("it has no topics")
    return topics


NODE_TYPES = [MqttTrigger()]
