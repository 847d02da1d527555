"""Function workers, which reach the instances through a load balancer."""

import asyncio
import itertools
import signal
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from yarl import URL

from bench.chaos.seats import until
from tests.support.cluster import ROOT
from tests.support.workers import Worker

_COUNT = 2
_SOURCE = ROOT / "bench/programs/chaos_functions.py"
_STEP_WAIT_SECONDS = 2


class WorkerSeat:
    """Holds one function worker after another."""

    def __init__(self, number, balancer_url, upstream_url, logs):
        self.turn = asyncio.Lock()  # one fault at a time
        self.surprises = []
        self._worker = None
        self._balancer, self._upstream_url = SimpleNamespace(url=balancer_url), upstream_url
        self._log_files = (logs / f"worker-{number}-{life}.log" for life in itertools.count(1))

    async def start(self):
        self._worker = Worker(_SOURCE, self._balancer, next(self._log_files), UPSTREAM_URL=self._upstream_url)
        await until(lambda: "connected to" in self._worker.output or self._has_ended())

    def kill(self):
        if self._worker:
            self._leave().kill()

    async def freeze(self, seconds):
        self._worker.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self._worker.process.send_signal(signal.SIGCONT)

    async def drain(self):
        self._worker.process.terminate()
        await until(self._has_ended)
        if code := self._worker.process.poll():
            self.surprises.append(f"a function worker exited with {code} after SIGTERM")
        self._worker = None

    def _leave(self):
        if self._has_ended():
            self.surprises.append(f"a function worker exited by itself, with {self._worker.process.poll()}")
        worker, self._worker = self._worker, None
        return worker

    def _has_ended(self):
        return self._worker.process.poll() is not None


class Workers:
    def __init__(self, seats, records):
        self.all = seats
        self._records = records

    async def until_a_step_begins(self):
        """So that a fault is likely to find one running."""
        before = len(self._records.tries)
        with suppress(TimeoutError):
            await asyncio.wait_for(until(lambda: len(self._records.tries) > before), _STEP_WAIT_SECONDS)


@asynccontextmanager
async def function_workers(seats, upstream_url, logs, records):
    turns = itertools.cycle(seats)

    async def pass_on(reader, writer):
        seat = next((seat for seat in itertools.islice(turns, len(seats)) if seat.is_ready), seats[0])
        with suppress(OSError):
            answers, requests = await asyncio.open_connection("127.0.0.1", URL(seat.url).port)
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))
        writer.close()

    balancer = await asyncio.start_server(pass_on, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
    workers = [WorkerSeat(number, url, upstream_url, logs) for number in range(1, _COUNT + 1)]
    try:
        await asyncio.gather(*(worker.start() for worker in workers))
        yield Workers(workers, records)
    finally:
        for worker in workers:
            worker.kill()
        balancer.close()


async def _copy(reader, writer):
    with suppress(OSError):
        while (data := await reader.read(65536)) and not writer.is_closing():
            writer.write(data)
    writer.close()
