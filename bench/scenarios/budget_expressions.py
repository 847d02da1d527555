import time

from bench.budgets.harness import trial
from bench.budgets.loads import BACKTRACKING
from bench.workloads import EXPRESSION


def scenario(stage, executions: int = 16, hang_seconds: int = 40):
    """Calls meet a regular expression that backtracks for ever, while another workflow needs `toUpperCase()`."""
    with trial(stage, "backtracking") as run:
        run.publish(BACKTRACKING)
        with run.bystanders(EXPRESSION):
            run.send(executions, {"letters": 60})
            time.sleep(hang_seconds)
            sound = run.cancel_the_rest()
        return run.rows(sound=sound)
