import hmac
import json
import random
import uuid
from types import SimpleNamespace

from engine.history.derived import idempotency_key

CHARACTERS = [*map(chr, range(0xA1)), "é", "\u2028", "\uffff", "😀", "\ud800"]


def test_an_idempotency_key_is_the_one_that_release_0_1_0_derives():
    """An execution that was stored by one release may be taken over by another."""
    chance = random.Random(1)
    for runs in range(500):
        node, key = ("".join(chance.choices(CHARACTERS, k=12)) for _ in range(2))
        execution = SimpleNamespace(created=SimpleNamespace(secret="secret"), runs_by_node={node: [None] * runs})
        name = json.dumps(["call", node, runs, key], ensure_ascii=False, separators=(",", ":"))
        digest = hmac.digest(b"secret", name.encode(errors="backslashreplace"), "sha256")
        assert idempotency_key(execution, node, key) == str(uuid.UUID(bytes=digest[:16], version=4))
