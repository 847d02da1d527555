import time
from functools import partial

from bench.figures import Figure
from bench.lab import lab
from bench.turns import progress
from tests.support.console import logged_in
from tests.support.filler import console_pages, fill, questions


def scenario(events: int = 1_000_000, workflows: int = 500, schedules: int = 100, rounds: int = 5):
    """Every list, filter and console page over HTTP, on a month of history. Ten million events take 8 GB of disk."""
    with lab() as cluster:
        server = cluster.start("--role", "webhook")
        stale = server.api("GET", "/events?last=0").json["nextCursor"]
        history = fill(cluster, server, events, workflows, schedules, partial(progress, doing="Filling"))
        (stored,) = cluster.column("select count(*) from onceward.events")
        paths = {path: path for path in questions(history)}
        paths["/events?cursor=(from before them all)"] = f"/events?cursor={stale}"
        asks = {name: partial(server.api, "GET", path) for name, path in paths.items()}
        visitor = logged_in(server)
        asks |= {f"/console{path}": partial(visitor.get, path) for path in console_pages(history)}
        return [{f"of {stored:,} events": name, **timed(name, asks[name], rounds)} for name in progress(asks, "Asking")]


def timed(path, ask, rounds):
    milliseconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        reply = ask()
        milliseconds.append(1000 * (time.perf_counter() - began))
        if reply.status != 200:
            raise SystemExit(f"{path} gave {reply.status}: {reply.body}")
    data = None if path.startswith("/console") else reply.json.get("data")
    rows = len(data) if isinstance(data, list) else 1
    return {"rows": rows, "ms": Figure(milliseconds, at_most=200)}
