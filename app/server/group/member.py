"""The program of a member: an instance that gets its settings and its connections from the supervisor."""

import asyncio
import socket
import sys
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import uvloop
from prometheus_client import Metric

from app.platform.errors import Refusal
from app.platform.logs import configure_logs
from app.server.group.balancing import Inlet
from app.server.group.messages import (
    AskMetrics,
    CannotStart,
    Hurry,
    Link,
    Message,
    Metrics,
    Ready,
    Start,
    Stopping,
)
from app.server.instance import Instance, open_instance
from app.server.serving import HttpServer, on_stop_signal, prepare, running
from engine.model.errors import InvalidWorkflow
from scheduler.errors import BadBlob, Unavailable, Unsuitable


def main() -> None:
    messages, connections = (socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:])
    for end in (messages, connections):
        end.set_inheritable(False)
    uvloop.run(_run(messages, connections))


async def _run(messages: socket.socket, connections: socket.socket) -> None:
    link = await Link.over(messages)
    inbox = aiter(link)
    start = await anext(inbox)
    assert isinstance(start, Start)
    configure_logs(start.plan.settings.log_level, instance=start.name)
    await _Member(link, inbox).serve(start, connections)
    await link.close()


class _Member:
    def __init__(self, link: Link, inbox: AsyncIterator[Message]) -> None:
        self._link = link
        self._inbox = inbox
        self._hurry = asyncio.Event()
        self._scrapes: deque[asyncio.Future[list[Metric]]] = deque()

    async def serve(self, start: Start, connections: socket.socket) -> None:
        plan, told_to_stop = start.plan, asyncio.Event()
        async with AsyncExitStack() as stack:
            try:
                opening = open_instance(plan.settings, plan.role, name=start.name, processes=plan.processes)
                instance = await stack.enter_async_context(opening)
                activations = await prepare(instance, start.files, plan.started_by)
                instance.readings.of_group = self._metrics_of_group
                server = HttpServer(instance, plan.metrics_port)
                stack.callback(asyncio.create_task(self._listen(instance)).cancel)
                # Only the supervisor hurries it: a signal that is sent to all of them arrives here twice.
                on_stop_signal(told_to_stop.set)
                await stack.enter_async_context(running(instance, server, [], self._hurry))
            except (Refusal, InvalidWorkflow, BadBlob, Unsuitable, Unavailable) as error:
                self._link.send(CannotStart(error if isinstance(error, Unavailable) else Refusal(str(error))))
                return
            Inlet(connections, server)
            self._link.send(Ready(activations))
            await told_to_stop.wait()
            self._link.send(Stopping())
        self._link.send(Metrics(instance.readings.own()))

    async def _listen(self, instance: Instance) -> None:
        async for message in self._inbox:
            match message:
                case Hurry():
                    self._hurry.set()
                case AskMetrics():
                    self._link.send(Metrics(instance.readings.own()))
                case Metrics(families):
                    if not (scrape := self._scrapes.popleft()).cancelled():
                        scrape.set_result(families)

    async def _metrics_of_group(self) -> list[Metric]:
        scrape: asyncio.Future[list[Metric]] = asyncio.get_running_loop().create_future()
        self._scrapes.append(scrape)
        self._link.send(AskMetrics())
        return await scrape
