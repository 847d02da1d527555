"""A seat holds one instance after another, as a supervisor would."""

import asyncio
import base64
import functools
import itertools
from pathlib import Path

from app.platform.embedded.cluster import SUPERUSER
from engine.packages.catalog import AI, Installation
from tests.support import packages
from tests.support.cluster import API_KEY, Server, spawn
from tests.support.forking import Forked
from tests.support.waiting import DEADLINE_SECONDS, soon

FAKETIME = next(Path("/usr").glob("lib*/*/faketime/libfaketimeMT.so.1"), None)
HAS_AGENTS = AI in Installation.read(packages.DIRECTORY).packages
KEYS = {"api_key": API_KEY, "encryption_key": base64.b64encode(b"c" * 32).decode()}
# Small enough for the loads to exhaust them.
_BUDGETS = {"worker_slots": 100, "worker_data_bytes": 4 * 2**20}
_OPEN_FILES = 1024
_SKEW_NOTICED = "the database's clock differs from this machine's"


class Seat:
    def __init__(self, number, proxy, logs, lease):
        self.proxy = proxy
        self.turn = asyncio.Lock()  # one fault at a time
        self.server = None
        self.is_ready = False
        self.surprises = []
        self._log_files = (logs / f"instance-{number}-{life}.log" for life in itertools.count(1))
        self._clock_file = logs / f"instance-{number}.clock"
        url = f"postgresql://{SUPERUSER}@127.0.0.1:{proxy.port}/postgres?sslmode=disable"
        self._settings = KEYS | _BUDGETS | {"database_url": url, "lease_seconds": lease}
        self._settings["packages_dir"] = packages.DIRECTORY

    async def start(self, *, own_clock=False):
        """An instance that starts during an outage gives up, so this tries again."""
        launch = self._with_own_clock if own_clock else functools.partial(Forked, open_files=_OPEN_FILES)
        # Linux shares the cores among sessions first. In the harness's, all instances would weigh as one sandbox does.
        launch = functools.partial(launch, start_new_session=True)
        async with asyncio.timeout(2 * DEADLINE_SECONDS):
            while not self.is_ready:
                self.server = Server(next(self._log_files), [], self._settings, launch)
                await until(lambda: self.server.logged("ready") or self._has_ended())
                if not self._has_ended():
                    self.server.wait_until_ready()
                    self.name, self.url, self.is_ready = self.server.name, self.server.url, True

    async def stop(self):
        self._leave()
        self.server.process.terminate()
        await until(self._has_ended)
        if code := self.server.process.poll():
            self.surprises.append(f"{self.name} exited with {code} after SIGTERM")

    def kill(self):
        self._leave()
        if self.server:
            self.server.kill()

    def set_clock(self, seconds_ahead):
        draft = self._clock_file.with_suffix(".draft")
        draft.write_text(f"{seconds_ahead:+.0f}\n")
        draft.replace(self._clock_file)

    async def notices_its_clock(self):
        await until(lambda: self.server.logged(_SKEW_NOTICED))

    def _with_own_clock(self, arguments, env, **options):
        faked = {
            "LD_PRELOAD": str(FAKETIME),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock_file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",  # setting a machine's clock leaves that one alone too
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # it upsets the timed waits by which Python's threads take turns
        }
        return spawn(arguments, env=env | faked, **options)

    def _leave(self):
        if self.is_ready and self._has_ended():
            self.surprises.append(f"{self.name} exited by itself, with {self.server.process.poll()}")
        self.is_ready = False

    def _has_ended(self):
        return self.server.process.poll() is not None


async def until(holds):
    async def look():
        await asyncio.sleep(0.03)
        return holds()

    await soon(look)
