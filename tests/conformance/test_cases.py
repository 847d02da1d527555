"""Onceward answers as n8n did, and would have after a crash at any point."""

from collections import Counter

import pytest

from tests.conformance import runner
from tests.conformance.playing import NATIVE_CASES, PACKAGED_CASES, crash_everywhere, playing
from tests.support.cluster import API_KEY


@pytest.fixture(scope="module")
def client(server):
    return runner.Server(server.url, API_KEY, kept={})


@pytest.fixture(scope="module")
def plays(request, client):
    with playing(request.session, test_recorded_case, NATIVE_CASES, client) as futures:
        yield futures


def test_no_two_cases_have_one_id():
    counts = Counter(case["id"] for case in (*NATIVE_CASES, *PACKAGED_CASES))
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("case", NATIVE_CASES, ids=lambda case: case["id"])
def test_recorded_case(plays, case):
    if difference := plays[case["id"]].result():
        pytest.fail(f"{case['about']}\n{difference}", pytrace=False)


@pytest.mark.timeout(900)
@pytest.mark.long
def test_a_crash_after_any_event_of_the_cases_changes_nothing(plays, shared_cluster, client):
    problems, executions, crashes = crash_everywhere(plays, shared_cluster, client)
    assert problems == {}
    if len(plays) == len(NATIVE_CASES):
        assert executions >= 600
        assert crashes >= 3800
