from bench.budgets.harness import trial
from tests.support.workflows import http_post


def scenario(stage, executions: int = 20_000):
    """One workflow's backlog builds up behind an upstream that hangs, and drains once that takes half a second."""
    with trial(stage, "backlog") as run:
        run.publish(http_post("Call", f"{run.upstream.url}/held"))
        with run.bystanders():
            run.send(executions)
            run.upstream.answer(after_seconds=0.5)
            run.wait_until_done()
        return run.rows()
