"""Real worker processes, which run the functions of a module beside the test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import API_KEY, ROOT
from tests.support.waiting import DEADLINE_SECONDS, eventually


class Worker:
    def __init__(self, source, server, log_file, arguments=(), python=None, **variables):
        """Without a `python` that has the SDK, it runs the one in this checkout."""
        self._log_file = log_file
        given = {
            "ONCEWARD_URL": server.url,
            "ONCEWARD_API_KEY": API_KEY,
            "PYTHONPATH": "" if python else str(ROOT / "sdk/src"),
        }
        command = [python or sys.executable, "-m", "onceward", "worker", source.stem, *map(str, arguments)]
        with log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=source.parent, env=os.environ | given | variables, stdout=log, stderr=log
            )

    @property
    def output(self):
        return self._log_file.read_text()

    def wait_until_connected(self, times=1):
        def connected():
            assert self.process.poll() is None, self.output
            return self.output.count("connected to") >= times

        eventually(connected)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(DEADLINE_SECONDS)


class Workers:
    """The functions leave marks in a folder, and wait at gates in it: see tests/sdk/apps/probes.py."""

    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def launch(self, app, server, *arguments, **variables):
        source = app if isinstance(app, Path) else ROOT / "tests/sdk/apps" / f"{app}.py"
        log_file = self._folder / f"worker-{len(self._started)}.log"
        self._started.append(Worker(source, server, log_file, arguments, PROBES=str(self._folder), **variables))
        return self._started[-1]

    def start(self, app, server, *arguments, **variables):
        return self.launch(app, server, *arguments, **variables).wait_until_connected()

    def marks(self, name):
        path = self._folder / f"{name}.marks"
        return path.read_text().splitlines() if path.exists() else []

    def wait_for(self, name, mark, times=1):
        eventually(lambda: self.marks(name).count(mark) >= times)

    def open_gate(self, name):
        (self._folder / f"{name}.gate").touch()

    def close(self):
        for worker in self._started:
            worker.kill()


@pytest.fixture
def workers(tmp_path):
    workers = Workers(tmp_path)
    yield workers
    workers.close()


@pytest.fixture(scope="module")
def shared_workers(tmp_path_factory):
    workers = Workers(tmp_path_factory.mktemp("workers"))
    yield workers
    workers.close()
