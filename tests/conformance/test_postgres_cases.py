"""The Postgres node gives the values that n8n's did."""

from pathlib import Path

import pytest

from tests.conformance import runner
from tests.support.cluster import API_KEY
from tests.support.relay import relayed

CASES = runner.read_cases(Path(__file__).parent / "postgres.jsonl")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_case(shared_cluster, server, case):
    with relayed(shared_cluster, shared_cluster.database_url) as data:
        here = case | {"credentials": {"db": {"type": "postgres", "data": data}}}
        difference = runner.check(
            here, runner.Server(server.url, API_KEY), upstream="http://upstream.invalid", settle=0
        )
    assert not difference, f"{case['about']}\n{difference}"
