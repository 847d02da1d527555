"""A worker for programs/functions.py."""

import os
import sys
from contextlib import contextmanager

from bench import processes
from tests.support.cluster import API_KEY, ROOT
from tests.support.waiting import eventually


@contextmanager
def worker_for(server):
    """Gives its pid, once it has published."""
    given = {"ONCEWARD_URL": server.url, "ONCEWARD_API_KEY": API_KEY, "PYTHONPATH": str(ROOT / "sdk/src")}
    command = [sys.executable, "-m", "onceward", "worker", "functions"]
    with processes.running(command, cwd=ROOT / "bench/programs", env=os.environ | given) as worker:
        eventually(lambda: server.api("GET", "/workflows/three_steps").status == 200)
        yield worker.pid
