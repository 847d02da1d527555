from bench.figures import compared
from bench.load import open_loop
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import GREETING


def scenario(stage, rate: int = 20, high_rate: int = 500, seconds: int = 5, rounds: int = 3):
    """The greeting's latency when calls arrive at a fixed rate. n8n takes no part in the high one."""
    with stage.serving(GREETING) as contenders:
        size = {"rounds": rounds, "seconds": seconds, "loop": open_loop}
        low = take_turns(contenders, rate=rate, **size)
        high = take_turns([each for each in contenders if each.name != "n8n"], rate=high_rate, **size)
    labelled = {
        f"{name} at {at}": each for at, loads in ((rate, low), (high_rate, high)) for name, each in loads.items()
    }
    return load_rows(labelled) + compared(f"of its median latency at {rate}", per_round(low, "median_ms"), {})
