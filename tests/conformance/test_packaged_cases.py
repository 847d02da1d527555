"""The same for the nodes of n8n's packages, whose services are played by a proxy on loopback."""

import base64
import re
from concurrent.futures import wait
from urllib.parse import quote

import pytest

from tests.conformance import runner
from tests.conformance.playing import PACKAGED_CASES, crash_everywhere, playing
from tests.support.cluster import API_KEY

_SECRET_FIELD = re.compile(r"secret$|token$|key$|password$|webhookUri|serviceRole", re.IGNORECASE)
_TABLES = "select tablename from pg_tables where schemaname = 'onceward'"


@pytest.fixture(scope="module")
def client(packaged_server):
    return runner.Server(packaged_server.url, API_KEY, kept={})


@pytest.fixture(scope="module")
def plays(request, client):
    with playing(request.session, test_recorded_case, PACKAGED_CASES, client) as futures:
        yield futures


@pytest.mark.parametrize("case", PACKAGED_CASES, ids=lambda case: case["id"])
def test_recorded_case(plays, case):
    if difference := plays[case["id"]].result():
        pytest.fail(f"{case['about']}\n{difference}", pytrace=False)


@pytest.mark.timeout(900)
@pytest.mark.long
def test_a_crash_after_any_event_of_the_cases_changes_nothing(plays, shared_cluster, client, packages_dir):
    problems, executions, crashes = crash_everywhere(plays, shared_cluster, client, packages_dir=packages_dir)
    assert problems == {}
    if len(plays) == len(PACKAGED_CASES):
        assert executions >= 60
        assert crashes >= 400


def test_the_database_holds_no_secret_in_any_spelling(plays, shared_cluster):
    wait(plays.values())
    rows = (shared_cluster.column(f"select t::text from onceward.{name} t") for name in shared_cluster.column(_TABLES))
    stored = "\n".join(row for table in rows for row in table)
    secrets = {
        secret for case in PACKAGED_CASES for secret in _secrets_in([case.get("credentials"), case.get("replies")])
    }
    assert len(secrets) >= 15
    assert "call.started" in stored
    assert [secret for secret in secrets if any(spelling in stored for spelling in _spellings(secret))] == []


def _secrets_in(value, name=""):
    """Of a credential, and what a token URL answers."""
    if isinstance(value, dict) and "url" in value and "json" in value:
        yield from _secrets_in(value["json"]) if value["url"].endswith("/token") else ()
    elif isinstance(value, dict | list):
        for inner_name, inner in value.items() if isinstance(value, dict) else [("", each) for each in value]:
            yield from _secrets_in(inner, inner_name)
    elif isinstance(value, str) and _SECRET_FIELD.search(name):
        yield value


def _spellings(secret):
    data = secret.encode()
    in_base64 = (base64.b64encode(data[skip : len(data) - (len(data) - skip) % 3]).decode() for skip in range(3))
    return [secret, quote(secret, safe=""), data.hex(), *(each for each in in_base64 if len(each) >= 8)]
