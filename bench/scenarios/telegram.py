from contextlib import ExitStack

from bench.contenders import onceward
from bench.figures import Figure, compared
from bench.processes import peak_megabytes
from bench.turns import load_rows, per_round, take_turns
from bench.upstream import upstream
from bench.workloads import telegram_message
from engine.packages.catalog import SERVICES, Installation
from tests.support.packages import DIRECTORY


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """A webhook that sends a message with the packaged Telegram node, beside n8n: its rate and its peak of memory."""
    if SERVICES not in Installation.read(DIRECTORY).packages:
        raise SystemExit("n8n's packages are not installed: run `make packages`")
    with upstream() as (url, calls_of), stage.cluster() as cluster, ExitStack() as stack:
        workload = telegram_message(url)
        entrants = [onceward(cluster, [cluster.start(packages_dir=DIRECTORY)], workload)]
        entrants += [stage.n8n().serving(workload)] if "n8n" in stage.against else []
        contenders = [stack.enter_context(each) for each in entrants]
        peaks = {each.name: stack.enter_context(peak_megabytes(*each.pids)) for each in contenders}
        loads = take_turns(contenders, rounds=rounds, seconds=seconds, callers=callers)
        calls, sizes = calls_of(), {name: [peak()] for name, peak in peaks.items()}
    for each in loads.values():
        each[:] = [load._replace(answers=[a for a in load.answers if calls.get(a.name) == 1]) for load in each]
    rows = [row | {"MB at the peak": Figure(sizes[row["contender"]])} for row in load_rows(loads)]
    rates = compared("times its rate", per_round(loads, "rate"), {"n8n": {"at_least": 3}})
    shares = compared("of its memory", sizes, {"n8n": {"at_most": 1}})
    return rows + [rate | share for rate, share in zip(rates, shares, strict=True)]
