import time
from contextlib import ExitStack

from bench.contenders import onceward
from bench.figures import Figure, ratio
from bench.processes import megabytes, peak_megabytes
from bench.turns import alternating, settle
from bench.workloads import CODE, EXPRESSION, GREETING, TEN_NODES

_WORKLOADS = (GREETING, EXPRESSION, CODE, TEN_NODES)


def scenario(stage, seconds: int = 4, rounds: int = 2, callers: int = 64):
    """Resident memory with sandboxes, beside n8n: idle after one call to each of four workflows, and at its peak."""
    with stage.cluster() as cluster, ExitStack() as stack:
        server = cluster.start()
        entrants = [[onceward(cluster, [server], workload) for workload in _WORKLOADS]]
        if "n8n" in stage.against:
            stage.stop_n8n()  # earlier scenarios have made it grow
            entrants.append(map(stage.n8n().serving, _WORKLOADS))
        sides = [[stack.enter_context(each) for each in side] for side in entrants]
        time.sleep(3 * seconds)
        sizes = {first.name: {"idle": [megabytes(*first.pids)], "under load": []} for first, *_ in sides}
        for side in alternating(sides, rounds):
            sizes[side[0].name]["under load"].append(max(_peak(each, callers, seconds) for each in side))
            settle(side[0])
    rows = [{"contender": name, **{f"MB {when}": Figure(mb[when]) for when in mb}} for name, mb in sizes.items()]
    ours = sizes.pop("Onceward")
    return rows + [
        {"Onceward against": name, **{f"of its MB {when}": ratio(ours[when], mb[when], at_most=0.5) for when in mb}}
        for name, mb in sizes.items()
    ]


def _peak(contender, callers, seconds):
    with peak_megabytes(*contender.pids) as peak:
        contender.counted(callers=callers, seconds=seconds)
        return peak()
