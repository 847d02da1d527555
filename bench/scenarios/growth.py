import time

import psutil

from app.services.executions.journal import execution_stream, replay
from app.services.workflows.catalog import Catalog
from bench.figures import Figure
from bench.lab import lab
from bench.turns import progress
from scheduler.blobs import Blobs
from scheduler.writes import Event
from tests.support.workflows import edit_fields, graph, loop, node, split_out, webhook


def scenario(items: int = 10_000, turns: int = 1000):
    """Time, memory and log size of one execution, and of one with ten times the items or loop turns."""
    rows = []
    with lab() as cluster:
        for name, document, count in [("items", many_items(), items), ("loop turns", many_turns(), turns)]:
            small, large = (measure(cluster, document, each) for each in progress([count, 10 * count], name))
            grown = [key for key in ("s", "MB", "log MB") if small[key]]
            # Linear is ten times, and noise gets half as much again.
            ratios = {f"times the {key}": Figure([large[key] / small[key]], at_most=15) for key in grown}
            rows += [{"of": f"{count:,} {name}", **small}, {"of": f"{10 * count:,} {name}", **large}]
            rows.append({"ten times the": name, **ratios})
        long = measure(cluster, many_turns(), 5000)
        rows.append({"of": "10,000 events", **long, "replay s": Figure([long["replay s"]], at_most=1)})
    return rows


def many_items():
    rows, total = (
        split_out("Rows", "body.rows"),
        edit_fields("Total", {"n": "={{ $json.n }}", "name": "={{ $json.name }}"}),
    )
    join = node("Join", "merge", {"mode": "combine", "fieldsToMatchString": "name"}, version=3.2)
    distinct = node("Distinct", "removeDuplicates", version=2)
    back = edit_fields("Done", {"n": "={{ $('Total').item.json.n }}"})
    edges = [("Webhook", "Rows"), ("Rows", "Total"), ("Rows", "Join"), ("Total", "Join", 0, 1)]
    return graph([webhook(), rows, total, join, distinct, back], [*edges, ("Join", "Distinct"), ("Distinct", "Done")])


def many_turns():
    return loop(
        webhook(), split_out("Rows", "body.rows"), body=[edit_fields("Work", {"n": "={{ $('Rows').item.json.n }}"})]
    )


def measure(cluster, document, count):
    """On a server of its own, so that its peak memory is this execution's."""
    server = cluster.start()
    workflow_id = server.publish(document)
    call(server, 10)
    process = psutil.Process(server.process.pid)
    idle, began, cpu = process.memory_info().rss, time.monotonic(), sum(process.cpu_times()[:2])
    running = cluster.background(call, server, count)
    peak = idle
    while not running.done():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    figures = {"s": time.monotonic() - began, "CPU s": sum(process.cpu_times()[:2]) - cpu, "MB": (peak - idle) / 1e6}
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    server.stop()
    return figures | cluster.on_database(lambda database: log_figures(database, running.result()))


def call(server, count):
    reply = server.call(body={"rows": [{"n": n, "name": f"customer {n}"} for n in range(count)]})
    if reply.status != 200 or int(reply.json["n"]) != 0:
        raise SystemExit(f"a wrong answer: {reply.status} {reply.body[:200]}")
    return reply.execution_id


async def log_figures(database, execution_id):
    """The replay includes reading the events from Postgres."""
    await database.fetchval("database.now")  # connects
    began, cpu = time.monotonic(), time.thread_time()
    rows = await database.fetch("log.read_stream", execution_stream(execution_id), 0)
    history = await Blobs(database).load([Event.of(row) for row in rows])
    await replay(Catalog(database), history)
    spent = {"replay s": time.monotonic() - began, "replay CPU s": time.thread_time() - cpu}
    return {"log MB": sum(len(event.data) for event in history) / 1e6, "events": len(history), **spent}
