import functools
import resource

from bench.budgets.harness import trial
from tests.support.cluster import spawn
from tests.support.workflows import http_post, split_out


def scenario(stage, limit: int = 1024, executions: int = 30, items: int = 50):
    """Under a hard limit on open files, executions of many items call an upstream that takes five seconds."""
    limited = functools.partial(spawn, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    with trial(stage, "slow calls, few files", launch=limited) as run:
        run.publish(split_out("Rows", "body.rows"), http_post("Call", f"{run.upstream.url}/held"))
        run.upstream.answer(after_seconds=5)
        with run.bystanders():
            run.send(executions, {"rows": [{}] * items})
            run.wait_until_done()
        return run.rows({"calls": run.upstream.calls, "most at once": run.upstream.most_at_once})
