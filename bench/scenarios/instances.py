from bench.contenders import onceward
from bench.figures import Figure, ratio
from bench.lab import stored_bytes
from bench.load import closed_loop
from bench.processes import cpu_seconds
from bench.turns import alternating
from bench.workloads import GREETING

_COUNTS = (1, 2, 4)


def scenario(stage, seconds: int = 6, rounds: int = 3, callers: int = 64):
    """The greeting on 1, 2 and 4 instances that share the callers, and what an execution costs Postgres."""
    turns = {count: [] for count in _COUNTS}
    for count in alternating(_COUNTS, rounds):
        turns[count].append(_turn(stage, count, callers, seconds))
    rows = []
    for count, each in turns.items():
        rate, cpu, wal, stored = ([turn[key] for turn in each] for key in ("rate", "cpu", "wal", "stored"))
        against_one = {"of the rate with one": ratio(rate, [turn["rate"] for turn in turns[1]], at_least=1)}
        rows += [
            {"instances": count, "per second": Figure(rate), **(against_one if count > 1 else {})},
            {
                "an execution, with instances": count,
                "Postgres CPU µs": Figure([1e6 * spent for spent in cpu]),
                "WAL bytes": Figure(wal),
                "stored bytes": Figure(stored),
            },
            {
                "ceiling, with instances": count,
                "per second and Postgres core": Figure([1 / spent for spent in cpu]),
                "per second at 100 MB/s of WAL": Figure([100e6 / size for size in wal]),
                "millions in 100 GB": Figure([100e9 / size / 1e6 for size in stored]),
            },
        ]
    return rows


def _turn(stage, count, callers, seconds):
    """On a database and instances of its own, since idle ones would take CPU."""

    def used():
        (wal,) = cluster.column("select (pg_current_wal_insert_lsn() - '0/0')::bigint")
        return {"cpu": cpu_seconds(stage.postgres_pid), "wal": wal, "stored": stored_bytes(cluster)}

    def load(seconds):
        return closed_loop(contender.urls, GREETING, callers=callers, seconds=seconds)

    with stage.cluster() as cluster, onceward(cluster, [cluster.start() for _ in range(count)], GREETING) as contender:
        load(seconds * contender.warm_up)
        before, uncounted, after = used(), load(seconds), used()
        counted = contender.on_record(uncounted)
    return {"rate": counted.rate} | {key: (after[key] - before[key]) / len(counted.answers) for key in before}
