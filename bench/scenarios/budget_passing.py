import random

from bench.budgets.harness import trial
from bench.budgets.loads import no_ops, noise
from bench.figures import Figure
from tests.support.workflows import node

_AS_FILE = {"response": {"response": {"responseFormat": "file"}}}
# As JSON, before any compression. The fact `bytes` is the length of what was set aside as blobs.
_LOGGED = """
    select sum(coalesce((facts ->> 'bytes')::bigint, length(data::text)))::bigint from onceward.events
    where subject = $1 and stream like 'execution:%'
"""


def scenario(stage, file_megabytes: int = 30, item_kilobytes: int = 150):
    """A large file passes through 12 nodes, and a large item through 100. The log should hold each of them once."""
    with trial(stage, "a file through 12 nodes") as run:
        run.upstream.file = random.Random(0).randbytes(file_megabytes * 10**6)
        fetch = node("Fetch", "httpRequest", {"url": f"{run.upstream.url}/file", "options": _AS_FILE})
        rows = _pass_along(run, [fetch, *no_ops(12)], {}, len(run.upstream.file) * 4 / 3)  # in base64
    with trial(stage, "an item through 100 nodes") as run:
        return rows + _pass_along(run, no_ops(100), {"text": noise(item_kilobytes * 1000)}, item_kilobytes * 1000)


def _pass_along(run, nodes, body, size):
    run.publish(*nodes)
    with run.bystanders():
        run.send(1, body)
        run.wait_until_done()
    (logged,) = run.cluster.column(_LOGGED, run.workflow_id)
    return run.rows({"logged MB": logged / 1e6, "copies": Figure([logged / size], at_most=1.2)})
