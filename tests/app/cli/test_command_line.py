"""The commands of docs/how-to/find-out-what-happened.md, against a cluster that has had a bad night."""

import json
import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.platform.errors import BadInput, NotFound
from scheduler.worker.reaper import DEAD_AFTER
from tests.support.cluster import ROOT, environment
from tests.support.crashes import add_fruitless_claims
from tests.support.recording_upstream import RecordingUpstream
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import called, chain, fail, http_post, labelling, wait_for_call, webhook

ANSWERS = dict(
    re.findall(
        r"## (.*\?)\n\n```sh\nonceward (.*)\n```", (ROOT / "docs/how-to/find-out-what-happened.md").read_text("utf-8")
    )
)
HOSTILE = "[red]x[/red]\x1b]0;title\x07\x9b\u202e\ud83d"


@pytest.fixture(scope="module")
def night(shared_cluster):
    cluster, upstream = shared_cluster, RecordingUpstream()
    now = datetime.now(UTC)
    cluster.advance_clock((now.replace(hour=8, minute=0) + timedelta(days=1) - now).total_seconds())
    doomed = cluster.start()
    label, charge = labelling("Label", order="={{ $json.body.order }}"), http_post("Charge", f"{upstream.url}/charge")
    doomed.publish(chain(webhook("orders", "onReceived"), label, charge, wait_for_call("Await payment"), name="Orders"))
    doomed.publish(chain(webhook("billing"), fail("={{ $json.body.message }}"), name="Billing"))
    doomed.publish(chain(webhook("imports", "onReceived"), wait_for_call(), name="Imports"))
    target = {"workflowId": doomed.publish(chain(called(), name="Invoices"))}
    rule = {"kind": "cron", "expression": "0 9 * * *", "timezone": "UTC"}
    doomed.api("POST", "/schedules", {"name": "invoices", "schedule": rule, "target": target, "misfire": "skip"})
    failed = [doomed.call("billing", {"message": each}).execution_id for each in ("card declined", HOSTILE)]
    dead = doomed.call("imports").execution_id
    doomed.execution(dead, until=["waiting"])
    upstream.hold("/charge")
    order = doomed.call("orders", {"order": 4711}).execution_id
    upstream.wait_for("/charge")
    doomed.kill()
    add_fruitless_claims(cluster, dead, DEAD_AFTER)
    cluster.advance_clock(2 * 3600)
    unattended = run(cluster, "status", exit_code=1), run(cluster, "schedules runs invoices --at 09:00", exit_code=1)

    server = cluster.start()
    server.execution(order, until=["waiting"])
    server.execution(dead)
    eventually(lambda: server.api("GET", "/schedules/invoices").json["lastMiss"])
    eventually(lambda: server.name in cluster.column("select name from onceward.instances"))
    yield SimpleNamespace(doomed=doomed, server=server, failed=failed, dead=dead, order=order, unattended=unattended)
    upstream.close()


def run(cluster, line, given=None, exit_code=0):
    result = CliRunner().invoke(cli, shlex.split(line), given, environment(**cluster.settings), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout) if "--json" in line else result.output


def line_with(text, word):
    (line,) = (each for each in text.splitlines() if word in each)
    return " ".join(line.split())


def test_did_the_run_happen(shared_cluster, night):
    answer = run(shared_cluster, ANSWERS["Did the 09:00 run happen, and if not, why?"], exit_code=1)
    assert "missed - - no worker reached it in time" in line_with(answer, "09:00:00")
    assert "overdue, and no worker has planned it" in night.unattended[1]
    assert "has no instant then" in run(shared_cluster, "schedules runs Invoices --at 09:30", exit_code=1)

    run(shared_cluster, "schedules backfill invoices --from 08:30 --to now")
    eventually(lambda: "success" in run(shared_cluster, "schedules runs invoices"))
    assert "started" in run(shared_cluster, "schedules runs invoices --at 09:00")


def test_where_is_the_order(shared_cluster, night):
    answer = run(shared_cluster, ANSWERS["Where is order 4711?"])
    assert line_with(answer, "order=4711").startswith(f"{night.order} Orders waiting Await payment")
    assert len(answer.splitlines()) == 2


def test_what_is_stuck(shared_cluster, night):
    answer = run(shared_cluster, ANSWERS["What is stuck?"], exit_code=1)
    assert line_with(answer, "Imports").startswith(f"1 Imports dead letter: it crashed again and again {night.dead}")
    assert "waits for a call" in line_with(answer, "Orders")
    assert "silent for 2h" in line_with(answer, night.doomed.name)
    assert "live" in line_with(answer, night.server.name)
    assert "No worker is running" in night.unattended[0]
    assert "gone silent" in line_with(night.unattended[0], "Orders")

    assert run(shared_cluster, "requeue --all --json") == [{"id": night.dead}]
    night.server.execution(night.dead, until=["waiting"])
    assert run(shared_cluster, "status --json")["healthy"]
    assert "has already ended" in run(shared_cluster, f"cancel {night.failed[0]} {night.dead}", exit_code=1)
    assert night.server.execution(night.dead)["status"] == "canceled"


def test_what_did_the_crash_repeat(shared_cluster, night):
    (line,) = run(shared_cluster, ANSWERS["What did the crash repeat?"]).splitlines()
    assert {f"execution:{night.order}", "node=Charge", night.server.name} <= set(line.split())

    first, second = run(shared_cluster, f"show {night.order} --json")["attempts"]
    assert (first["instance"], first["outcome"]) == (night.doomed.name, "crashed")
    assert (second["tookOverFrom"], second["outcome"]) == (night.doomed.name, "waiting")
    assert "Charge call REPEATED" in line_with(run(shared_cluster, f"show {night.order}"), "REPEATED")


def test_running_the_failures_again(shared_cluster, night):
    command = ANSWERS["How do I run last night's failures again?"]
    assert "Would retry 2, skipped 0" in run(shared_cluster, f"{command} --dry-run")
    assert run(shared_cluster, f"{command} --dry-run").count("Billing") == 2
    assert "Retried 2, skipped 0" in run(shared_cluster, command)
    retries = run(shared_cluster, "executions --mode retry --json")
    assert [night.server.execution(each["id"])["retryOf"] for each in reversed(retries)] == night.failed
    assert "Retried 0, skipped 2" in run(shared_cluster, command)
    assert "--again" in run(shared_cluster, f"retry {night.failed[0]}", exit_code=1)
    assert f"asked for by user:{pwd.getpwuid(os.getuid()).pw_name}" in run(shared_cluster, f"show {retries[0]['id']}")
    with pytest.raises(NotFound, match="Biling"):
        run(shared_cluster, f"{command} --workflow Biling")


@pytest.mark.parametrize(
    "line",
    ["retry --since 1h --label", "executions --idempotency-key", "events --execution", "schedules list --workflow"],
)
def test_a_shell_variable_that_is_not_set_does_not_match_everything(shared_cluster, line):
    with pytest.raises(BadInput, match=f"{line.split()[-1]}: is empty"):
        run(shared_cluster, f"{line} ''")


def test_schedules_are_listed_by_default_and_by_their_workflows_name(shared_cluster, night):
    for line in ("schedules --json", "schedules list --workflow Invoices --json"):
        assert [each["name"] for each in run(shared_cluster, line)] == ["invoices"]


def test_users_text_stays_text(shared_cluster, night):
    assert r"[red]x[/red]\x1b]0;title\x07\x9b\u202e\ud83d" in run(shared_cluster, f"show {night.failed[1]}")
    lines = run(shared_cluster, f"show {night.failed[1]} --json")["attempts"][0]["events"]
    assert f"failed: {HOSTILE}" in [each["text"] for each in lines]


def test_workflows_keys_and_credentials_are_managed_by_name(shared_cluster, night):
    assert run(shared_cluster, "workflows pause Orders").endswith(": published, paused\n")
    assert [each["name"] for each in run(shared_cluster, "workflows --json") if each["paused"]] == ["Orders"]
    assert run(shared_cluster, "workflows resume Orders").endswith(": published\n")
    for verb, status in (("unpublish", 404), ("publish", 200)):
        run(shared_cluster, f"workflows {verb} Imports")
        assert night.server.call("imports").status == status

    key = {"x-n8n-api-key": run(shared_cluster, "keys create board --read-only --json")["key"]}
    assert night.server.request("POST", "/api/v1/keys", {}, key).status == 403
    run(shared_cluster, "keys revoke board")
    assert night.server.request("GET", "/api/v1/keys", None, key).status == 401

    run(shared_cluster, "credentials create pay --type httpHeaderAuth", '{"name": "a", "value": "hush"}')
    run(shared_cluster, "credentials update pay --name bank --data -", '{"value": "hush2"}')
    listed = run(shared_cluster, "credentials")
    assert ("bank" in listed, "hush" in listed) == (True, False)
    run(shared_cluster, "credentials delete bank")
    assert run(shared_cluster, "credentials --json") == []


@pytest.mark.parametrize("ending", ["interrupt", "close"])
def test_following_ends_without_a_traceback(shared_cluster, night, ending):
    command = [sys.executable, "-m", "app", "events", "--follow", "--last", "1", "--type", "key.created", "--json"]
    night.server.api("POST", "/keys", {"name": f"{ending}-1"})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment(**shared_cluster.settings)}
    # A test run in the background hands down an ignored SIGINT.
    with subprocess.Popen(
        command, cwd=ROOT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as follower:
        assert json.loads(follower.stdout.readline())["stream"] == f"key:{ending}-1"
        night.server.api("POST", "/keys", {"name": f"{ending}-2"})
        assert json.loads(follower.stdout.readline())["stream"] == f"key:{ending}-2"
        if ending == "interrupt":
            follower.send_signal(signal.SIGINT)
        else:
            follower.stdout.close()
            night.server.api("POST", "/keys", {"name": f"{ending}-3"})
        assert (follower.wait(DEADLINE_SECONDS), follower.stderr.read()) == (130 if ending == "interrupt" else 1, b"")


def test_only_serving_loads_the_web_framework():
    check = "import sys, app.cli; sys.exit(any(name in sys.modules for name in ('litestar', 'uvicorn')))"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=False).returncode == 0
