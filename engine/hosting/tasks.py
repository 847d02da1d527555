"""Has the host do something that is not recorded, such as a poll, or signing a request."""

import asyncio
from collections.abc import Callable
from contextlib import closing

from engine import protocol
from engine.context.asks import Answer, Asks, refuse
from engine.context.node_context import NodeContext
from engine.context.triggers.context import TriggerContext
from engine.context.workers import Channel
from engine.hosting.gateway import Gateway
from engine.model.errors import NodeError
from engine.model.values import Json


class _HostLost(NodeError):
    def __init__(self) -> None:
        super().__init__("the process that ran the package's code went away")


async def perform(context: NodeContext | TriggerContext, gateway: Gateway, start: dict[str, Json]) -> Json:
    """It starts again if its process is lost, so it must be harmless to repeat."""
    for _ in range(protocol.MOST_WORKERS_LOST):
        changed = asyncio.Event()
        try:
            return await result_of(await context.open_host(changed.set), changed, start, gateway.answer, gateway.hide)
        except _HostLost:
            continue
    raise _HostLost


async def result_of(
    channel: Channel,
    changed: asyncio.Event,
    start: dict[str, Json],
    answer: Answer = refuse,
    hide: Callable[[Json], Json] = lambda value: value,
) -> Json:
    with closing(channel):
        async with Asks(answer, channel, changed.set) as asks:
            channel.send({"type": "start", **start})
            while not channel.is_broken:
                await changed.wait()
                changed.clear()
                while channel.inbox:
                    match channel.inbox.popleft():
                        case protocol.Ask() as ask:
                            asks.add(ask)
                        case protocol.Returned(result=result):
                            return result
                        case protocol.Failed(error=error):
                            raise error_of(error, hide)
                for key, outcome in asks.end_some():
                    channel.send({"type": "outcome", "key": key, "outcome": outcome})
    raise _HostLost


def error_of(error: protocol.Error, hide: Callable[[Json], Json]) -> NodeError:
    """n8n's nodes put a general sentence in the message, and what the service said in the description."""
    details = {name: hide(value) for name, value in error.details.items() if value}
    message, description = hide(error.message), str(details.get("description", ""))
    return NodeError(message if description in message else f"{message}: {description[:1000]}", **details)
