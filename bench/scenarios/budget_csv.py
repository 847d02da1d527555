import time

from bench.budgets.harness import trial
from bench.budgets.loads import CSV_ROUND_TRIP, csv_file


def scenario(stage, megabytes: int = 15):
    """A large CSV file is read and written. The slowest answer of `/healthz` shows how long the event loop stood."""
    file, count = csv_file(megabytes * 10**6)
    with trial(stage, "a large CSV file") as run:
        run.publish(*CSV_ROUND_TRIP)
        with run.bystanders():
            done = run.cluster.background(lambda: (run.send(1, file, content_type="text/csv"), run.wait_until_done()))
            longest = 0
            while not done.done():
                began = time.monotonic()
                run.server.request("GET", "/healthz")
                longest = max(longest, time.monotonic() - began)
                time.sleep(0.02)
            done.result()
        return run.rows({"rows": count, "longest stand, seconds": longest})
