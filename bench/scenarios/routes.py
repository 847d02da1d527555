import http.client
import time
from statistics import median

from bench.figures import Figure
from bench.lab import lab
from bench.turns import progress
from tests.support.workflows import chain, graph, webhook

_PER_WORKFLOW = 100
# What each kind of call has to do, and how it is answered.
_CALLS = {"a fixed path": ("api/orders", 200), "a pattern": ("shop/orders/7", 200), "no route": ("api/none", 404)}


def scenario(routes: int = 10_000, calls: int = 500):
    """A call's time with few and with many published routes, taking turns. Half of the many are patterns."""
    with lab() as few, lab() as many:
        links = {"few": _link(few, 0), "many": _link(many, routes)}
        times = {(name, size): [] for name in _CALLS for size in links}
        for name, size in [*times] * calls:
            times[name, size].append(_milliseconds(links[size], *_CALLS[name]))
    medians = {key: median(each) for key, each in times.items()}
    return [
        {
            "call": name,
            "median ms, 2 routes": medians[name, "few"],
            f"with {routes:,} more": medians[name, "many"],
            "ratio": Figure([medians[name, "many"] / medians[name, "few"]], at_most=1.1),
        }
        for name in _CALLS
    ]


def _link(cluster, others):
    server = cluster.start()
    server.publish(chain(webhook("api/orders")))
    server.publish(chain({**webhook("orders/:id"), "webhookId": "shop"}))
    for start in progress(range(0, others, _PER_WORKFLOW), "Publishing"):
        numbers = range(start, min(start + _PER_WORKFLOW, others))
        hooks = [{**webhook(":id" if n % 2 else f"api/{n}"), "name": str(n), "webhookId": f"hook{n}"} for n in numbers]
        server.publish(graph(hooks, []))
    return http.client.HTTPConnection(server.url.removeprefix("http://"))


def _milliseconds(link, path, status):
    began = time.perf_counter()
    link.request("POST", f"/webhook/{path}")
    answer = link.getresponse()
    answer.read()
    if answer.status != status:
        raise SystemExit(f"{path} was answered with {answer.status}")
    return (time.perf_counter() - began) * 1000
