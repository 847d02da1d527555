from app.platform.settings import Settings
from bench.budgets.harness import trial
from bench.budgets.loads import noise
from bench.figures import Figure
from tests.support.workflows import http_post, wait


def scenario(stage, executions: int = 4000, kilobytes: int = 200, pause_seconds: int = 60):
    """Executions with large bodies pause in a Wait, and then as many between two tries. Each then calls an upstream."""
    rows, body = [], {"text": noise(kilobytes * 1000)}
    for name, nodes in {"waits": _waiting, "pauses between tries": _retrying}.items():
        with trial(stage, name) as run:
            run.publish(*nodes(run.upstream, pause_seconds))
            run.upstream.answer(after_seconds=2)
            with run.bystanders():
                run.send(executions, body)
                run.wait_until_done()
            at_once = Figure([run.upstream.most_at_once], at_most=Settings.model_fields["worker_slots"].default)
            rows += run.rows({"most at once": at_once}, most_megabytes=600)
    return rows


def _waiting(upstream, seconds):
    return wait("Wait", seconds), http_post("Call", f"{upstream.url}/held")


def _retrying(upstream, seconds):
    upstream.retry_after = seconds
    return [http_post("Call", f"={upstream.url}/busy?{{{{ $execution.id }}}}", retryOnFail=True, maxTries=2)]
