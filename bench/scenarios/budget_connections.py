import time

from bench.budgets.harness import trial
from bench.workloads import Workload
from tests.support.workflows import chain, http_post, split_out, webhook


def scenario(stage, executions: int = 45, items: int = 50, hang_seconds: int = 25):
    """Executions of many items call an upstream that hangs, while another workflow calls a healthy one."""
    with trial(stage, "hanging calls for items") as run:
        run.publish(split_out("Rows", "body.rows"), http_post("Call", f"{run.upstream.url}/held"))
        call = http_post("Call", f"{run.upstream.url}/healthy", "={{ $json.body }}")
        healthy = Workload("healthy-upstream", lambda path: chain(webhook(path), call), lambda name: {"name": name})
        with run.bystanders(healthy):
            run.send(executions, {"rows": [{}] * items})
            time.sleep(hang_seconds)
            run.upstream.answer()
            run.wait_until_done()
        return run.rows({"calls": run.upstream.calls, "most at once": run.upstream.most_at_once})
