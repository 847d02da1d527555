import time

from bench.budgets.harness import trial
from bench.budgets.loads import spinning
from bench.workloads import CODE
from tests.support.workflows import http_post


def scenario(stage, executions: int = 600, hang_seconds: int = 25):
    """More executions than slots call an upstream that hangs, and then as many run a script that never ends."""
    with trial(stage, "hanging calls") as calls:
        calls.publish(http_post("Call", f"{calls.upstream.url}/held"))
        with calls.bystanders():
            calls.send(executions)
            time.sleep(hang_seconds)
            calls.upstream.answer()
            calls.wait_until_done()
        rows = calls.rows()
    with trial(stage, "endless scripts") as scripts:
        scripts.publish(spinning("Infinity"))
        with scripts.bystanders(CODE):
            scripts.send(executions)
            time.sleep(hang_seconds)
            sound = scripts.cancel_the_rest()
        return rows + scripts.rows(sound=sound)
