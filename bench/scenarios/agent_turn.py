from bench.model import scripted_model
from bench.workloads import agent_turn


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 32):
    """An agent's turn with a scripted model and one tool call, beside n8n."""
    with scripted_model() as url:
        return stage.race(agent_turn(url), {"n8n": {"at_least": 2}}, seconds=seconds, rounds=rounds, callers=callers)
