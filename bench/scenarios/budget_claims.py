import time

from bench.budgets.harness import peak_memory, trial
from bench.budgets.loads import noise
from bench.figures import Figure
from tests.support.waiting import eventually
from tests.support.workflows import http_post

_OWNED = 4  # so few that all fit in the budget
_SETTLE_SECONDS = 2


def scenario(stage, executions: int = 124, megabytes: int = 15):
    """A worker starts with many large calls stored. Then an instance takes a few over from one that is killed."""
    body = {"text": noise(megabytes * 10**6)}
    with trial(stage, "large stored calls", "--role", "webhook") as run:
        run.publish(http_post("Call", f"{run.upstream.url}/held"))
        run.send(executions, body, callers=2)
        with run.bystanders(worker=run.cluster.start("--role", "worker")):
            time.sleep(10)
            run.upstream.answer(after_seconds=0.5)
            run.wait_until_done()
        return [*run.rows(most_megabytes=1000), _takeover(stage, body)]


def _takeover(stage, body):
    with trial(stage, "takeover") as run:
        run.publish(http_post("Call", f"{run.upstream.url}/held"))
        with peak_memory(run.server) as owning:
            run.send(_OWNED, body)
            eventually(lambda: run.upstream.calls == _OWNED)
            time.sleep(_SETTLE_SECONDS)
        run.server.kill()
        with peak_memory(run.cluster.start()) as taking:
            eventually(lambda: run.upstream.calls == 2 * _OWNED)
            time.sleep(_SETTLE_SECONDS)
    return {
        "takeover": f"{_OWNED} calls",
        "owner's peak MB": owning.peak,
        "successor's peak MB": taking.peak,
        "of the owner's": Figure([taking.peak / owning.peak], at_most=1),
    }
