"""What an operator watches of the log and its tasks. Labels are bounded: the log says which task it was."""

from prometheus_client import Counter, Gauge, Histogram

commit_seconds = Histogram(
    "onceward_commit_duration_seconds",
    "One group commit",
    buckets=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5],
)
commit_appends = Histogram(
    "onceward_commit_appends", "Appends that shared one commit", buckets=[1, 2, 5, 10, 25, 50, 100, 250, 500]
)
lock_waits = Gauge("onceward_appends_waiting_for_locks", "Appends that need a lock which another transaction holds")
takeovers = Counter("onceward_takeovers", "Tasks taken back from an owner whose lease ran out", ["kind"])
pass_failures = Counter("onceward_pass_failures", "Background passes that failed, other than in an outage")
