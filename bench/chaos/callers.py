"""Webhook callers behind a load balancer. They do as the manual says: after 503, 504 or silence, the same key again."""

import asyncio
import json
import time
import zlib
from collections import Counter
from contextlib import contextmanager, suppress

import aiohttp
from yarl import URL

from bench.chaos.postgres import OUTAGES
from bench.chaos.records import Answer
from bench.chaos.workloads import LOADS
from tests.support.cluster import API_KEY

_MOST_AT_ONCE = 300
_TRY_AGAIN = (503, 504)
_PAUSE_SECONDS = 0.5
_TICK_SECONDS = 0.05
_LOAD_CALLERS = 16
# The application's own row says whether a transaction whose answer was lost has been committed.
_PAY = """
with paid as (insert into payments values ($2) on conflict do nothing returning id)
select onceward.send('paid', $1, to_json(id)) from paid
"""


class Callers:
    def __init__(self, session, seats, postgres, records):
        self.executions = 0  # that the orders sent so far stand for
        self._session = session
        self._seats = seats
        self._postgres = postgres
        self._records = records
        self._connections = asyncio.Semaphore(4)
        self._open = Counter()
        self._under_way = set()
        self._only_greets = False

    @contextmanager
    def only_greeting(self):
        """Meanwhile `send` leaves the cores to the loads, or the machine itself would hold up the bystanders."""
        self._only_greets = True
        try:
            yield
        finally:
            self._only_greets = False

    async def send(self, orders, per_second, enough):
        """Keeps to the rate, in executions, as far as the cluster does."""
        began = time.monotonic()
        while not enough():
            if self._only_greets:
                self._send(next(order for order in orders if order.workflow == "greet"))
                began = time.monotonic() - self.executions / per_second  # so nothing is caught up afterwards
            else:
                due = (time.monotonic() - began) * per_second
                while self.executions < due and len(self._under_way) < _MOST_AT_ONCE:
                    self._send(next(orders))
            await asyncio.sleep(_TICK_SECONDS)
            self.still_waiting()

    def _send(self, order):
        self._records.orders.append(order)
        self.executions += order.executions
        for _ in range(order.copies or 1):
            self._under_way.add(asyncio.create_task(self._place(order)))

    async def place_all(self, orders):
        """Beside the steady ones, and as fast as they are taken."""

        async def keep_placing():
            for order in orders:
                self._records.orders.append(order)
                await self._place(order)

        await asyncio.gather(*(keep_placing() for _ in range(_LOAD_CALLERS)))

    def still_waiting(self):
        for task in [task for task in self._under_way if task.done()]:
            self._under_way.remove(task)
            task.result()
        return len(self._under_way)

    async def hang_up(self):
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    async def _place(self, order):
        body = {"cause": order.cause, "customer": order.customer}
        if load := LOADS.get(order.workflow):
            body |= load.body
        async with asyncio.TaskGroup() as group:
            if order.workflow == "fulfil":
                group.create_task(self._pay(order))
            answer = await self._insist(f"/webhook/{order.workflow}", order, body)
        if "resume" in answer:
            await self._insist(URL(answer["resume"]).path_qs, order, body, echo=order.cause)

    async def _pay(self, order):
        """Sends one message for the order, to a key that the customer's other orders wait for too."""
        key, token = str(order.customer), f"paid {order.cause}"
        if zlib.crc32(token.encode()) % 2:
            headers = {"idempotency-key": token, "x-n8n-api-key": API_KEY}
            message = {"name": "paid", "key": key, "data": token}
            while await self._post("/api/v1/messages", message, headers) is None:  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)
        else:
            while not await self._pay_in_sql(key, token):  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)
        self._records.messages.append(token)

    async def _pay_in_sql(self, key, token):
        with suppress(*OUTAGES):
            async with self._connections, self._postgres.connection() as connection:
                await connection.execute("begin")
                await connection.execute(_PAY, key, f"rolled back {token}")
                await connection.execute("rollback")
                await connection.execute(_PAY, key, token)
                return True
        return False

    async def _insist(self, path, order, body, echo=None):
        asked, headers = time.time(), {"idempotency-key": order.cause} if order.copies else {}
        while (reply := await self._post(path, body, headers)) is None:
            if not order.copies:
                return {}
            await asyncio.sleep(_PAUSE_SECONDS)
        status, execution, answer = reply
        stream = execution and f"execution:{execution}"
        self._records.answers.append(Answer(order.cause, status, stream, answer.get("cause", echo), asked, time.time()))
        return answer

    async def _post(self, path, body, headers):
        seat = min(self._seats, key=lambda seat: (not seat.is_ready, self._open[seat]))
        self._open[seat] += 1
        try:
            async with self._session.post(seat.url + path, json=body, headers=headers) as reply:
                text = await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            return None
        finally:
            self._open[seat] -= 1
        return (
            None
            if reply.status in _TRY_AGAIN
            else (reply.status, reply.headers.get("x-execution-id"), json.loads(text))
        )
