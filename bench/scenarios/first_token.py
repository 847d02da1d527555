import json
import time
import urllib.request
from statistics import median

from bench.figures import Figure
from bench.model import scripted_model
from bench.turns import alternating, settle
from bench.workloads import streamed_turn


def scenario(stage, turns: int = 30, rounds: int = 5):
    """What a streamed chat turn adds to the wait for a scripted model's first token, beside n8n."""
    with scripted_model() as url, stage.serving(streamed_turn(url)) as contenders:
        asked = {"stream": True, "messages": [{"role": "user", "content": "Hello, caller"}]}
        added = {each.name: [] for each in contenders}
        for contender in contenders:
            _median_ms(contender.urls[0], contender.workload.body("caller"), 2 * turns)  # to warm up
        for contender in alternating(contenders, rounds):
            direct = _median_ms(f"{url}/chat/completions", asked, 5)
            added[contender.name].append(
                _median_ms(contender.urls[0], contender.workload.body("caller"), turns) - direct
            )
            settle(contender)
    return [
        {"contender": name, "median ms added": Figure(each, at_most=50 if name == "Onceward" else None)}
        for name, each in added.items()
    ]


def _median_ms(url, body, count):
    return 1000 * median(_seconds_to_first_token(url, json.dumps(body).encode()) for _ in range(count))


def _seconds_to_first_token(url, body):
    began = time.perf_counter()
    with urllib.request.urlopen(
        urllib.request.Request(url, body, {"content-type": "application/json"}), timeout=60
    ) as reply:
        waits = [time.perf_counter() - began for line in reply if b'"Hello, "' in line]
    if not waits:
        raise SystemExit(f"{url} did not stream the first token by itself")
    return waits[0]
