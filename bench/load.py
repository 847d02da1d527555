"""HTTP load. Each call sends a name of its own, and its answer is checked against that name.

A general client would cost as much CPU as the servers under test, with which this shares the cores.
"""

import asyncio
import gc
import itertools
import json
import time
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import httptools
import uvloop

_PATIENCE_SECONDS = 120
_numbers = itertools.count(1)


class Answer(NamedTuple):
    name: str
    execution_id: str | None
    milliseconds: float


class Load(NamedTuple):
    sent: int
    answers: list[Answer]  # the right ones
    seconds: float
    last_wrong: str  # what the last of the others got

    @property
    def rate(self):
        return len(self.answers) / self.seconds

    @property
    def median_ms(self):
        return median(answer.milliseconds for answer in self.answers)

    @property
    def p99_ms(self):
        return sorted(answer.milliseconds for answer in self.answers)[len(self.answers) * 99 // 100]


def closed_loop(urls, workload, *, callers, seconds=None, calls=None):
    """Each caller sends again once it is answered, for so many seconds or calls. It ends with the last answer."""

    async def drive(run):
        async def keep_calling(url):
            await run.call(url, time.perf_counter())
            while run.sent < calls if calls else time.perf_counter() < run.began + seconds:
                await run.call(url, time.perf_counter())

        count = min(callers, calls or callers)
        await asyncio.gather(*(keep_calling(urls[number % len(urls)]) for number in range(count)))

    return _Run(workload).measure(drive)


def open_loop(urls, workload, *, rate, seconds):
    """Calls arrive at a fixed rate, whatever became of the earlier ones, and are timed from when they were due."""

    async def drive(run):
        async with asyncio.TaskGroup() as calls:
            for number in range(round(rate * seconds)):
                due = run.began + number / rate
                if due > time.perf_counter():  # the loop's own timers are a millisecond coarse
                    await asyncio.to_thread(_sleep_until, due)
                calls.create_task(run.call(urls[number % len(urls)], due))

    return _Run(workload).measure(drive)


def _sleep_until(moment):
    time.sleep(max(0, moment - time.perf_counter()))


class _Run:
    def __init__(self, workload):
        self._workload, self._idle, self._answers, self.sent = workload, {}, [], 0
        self._last_wrong = ""

    def measure(self, drive):
        async def timed():
            self.began = time.perf_counter()
            await drive(self)
            seconds = time.perf_counter() - self.began
            for link in itertools.chain(*self._idle.values()):
                link.transport.abort()
            return Load(self.sent, self._answers, seconds, self._last_wrong)

        gc.disable()  # its pauses would pass for the server's
        try:
            with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
                return runner.run(timed())
        finally:
            gc.enable()

    async def call(self, url, due):
        self.sent += 1
        name, idle = f"caller-{next(_numbers)}", self._idle.setdefault(url, [])
        try:
            while idle and idle[-1].transport.is_closing():
                idle.pop()
            link = idle.pop() if idle else await _Link.to(url)
            status, execution_id, body = await link.post(json.dumps(self._workload.body(name)).encode())
        except OSError as error:
            self._last_wrong = repr(error)
            return
        milliseconds = 1000 * (time.perf_counter() - due)
        idle.append(link)
        if status == 200 and _says(self._workload, body, name):
            self._answers.append(Answer(name, execution_id, milliseconds))
        else:
            self._last_wrong = f"{status} {body[:200].decode(errors='replace')}"


def _says(workload, body, name):
    try:
        return workload.read(body) == workload.answer(name)
    except ValueError:
        return False


class _Link(asyncio.Protocol):
    @classmethod
    async def to(cls, url):
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        address = parts.hostname, parts.port or (443 if secure else 80)
        _, link = await asyncio.get_running_loop().create_connection(lambda: cls(parts), *address, ssl=secure)
        return link

    def __init__(self, url):
        head = f"POST {url.path} HTTP/1.1\r\nhost: {url.netloc}\r\ncontent-type: application/json\r\ncontent-length: "
        self._head, self._parser, self._answered = head.encode(), httptools.HttpResponseParser(self), None

    def post(self, body):
        loop = asyncio.get_running_loop()
        self._answered, self._execution_id, self._body = loop.create_future(), None, b""
        self._timer = loop.call_later(_PATIENCE_SECONDS, self.transport.abort)
        self.transport.write(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        return self._answered

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, _):
        if self._answered and not self._answered.done():
            self._answered.set_exception(ConnectionResetError())

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        if name.lower() == b"x-execution-id":
            self._execution_id = value.decode()

    def on_body(self, part):
        self._body += part

    def on_message_complete(self):
        self._timer.cancel()
        if not self._parser.should_keep_alive():
            self.transport.close()
        self._answered.set_result((self._parser.get_status_code(), self._execution_id, self._body))
