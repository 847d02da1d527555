import time

import asyncpg

from bench.budgets.harness import trial
from bench.figures import Figure
from tests.support.waiting import eventually
from tests.support.workflows import http_post


def scenario(stage, lock_seconds: int = 25):
    """An outside transaction holds the row of a task whose execution has a result to commit."""
    with trial(stage, "a locked row") as run:
        run.publish(http_post("Call", f"{run.upstream.url}/held"))
        cluster, unready = run.cluster, 0
        with run.bystanders():
            run.send(1)
            eventually(lambda: run.upstream.calls)
            outsider = cluster.wait(asyncpg.connect(cluster.database_url))
            cluster.wait(outsider.execute("begin"))
            cluster.wait(outsider.execute("select from onceward.tasks where subject = $1 for update", run.workflow_id))
            run.upstream.answer()
            for _ in range(lock_seconds):
                time.sleep(1)
                unready += run.server.request("GET", "/healthz/readiness").status != 200
            cluster.wait(outsider.close())
            run.wait_until_done()
        repeats = Figure([run.upstream.calls - 1], at_most=0)
        return run.rows({"times not ready": Figure([unready], at_most=0), "calls repeated": repeats})
