import tempfile
import time
from pathlib import Path

import psutil

from bench.figures import Figure
from bench.turns import progress
from tests.support.cluster import API_KEY, Server
from tests.support.workflows import chain, edit_fields, webhook


def scenario(starts: int = 5):
    """Seconds from a warm start to the first answer, embedded Postgres included, and memory when idle."""
    with tempfile.TemporaryDirectory(prefix="onceward-bench-") as folder:
        _first, *warm = (start(Path(folder), path=f"in{number}") for number in progress(range(starts + 1), "Starting"))
    ready, bare, sandboxed = map(list, zip(*warm, strict=True))
    sizes = {"idle MB": Figure(bare), "with a sandbox": Figure(sandboxed, at_most=200)}
    return [{"of": "Onceward", "seconds until ready": Figure(ready, at_most=3), **sizes}]


def start(folder, path):
    began = time.monotonic()
    server = Server(folder / "server.log", ["--examples"], {"data_dir": folder / "data", "api_key": API_KEY})
    try:
        server.wait_until_ready()
        assert server.call("hello", {"name": "Nathan"}).status == 200
        ready, bare = time.monotonic() - began, megabytes(server)
        server.publish(chain(webhook(path), edit_fields("Edit Fields", {"day": "={{ $now.toISODate() }}"})))
        assert server.call(path).status == 200
        return ready, bare, megabytes(server)
    finally:
        server.stop()


def megabytes(server):
    """Resident memory of the server and its sandboxes."""
    parent = psutil.Process(server.process.pid)
    sandboxes = [child for child in parent.children(recursive=True) if child.name() == "deno"]
    return sum(process.memory_info().rss for process in [parent, *sandboxes]) / 1e6
