"""docs/reference/sql.md, run as the role that it describes."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.services.executions.labels import readable
from engine.history.derived import without_resume_signatures
from tests.support.cluster import ROOT, last_output
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, http_post, labelling, node, wait, webhook

PAGE = (ROOT / "docs/reference/sql.md").read_text()
ROLE, MISSED, ORDER, STUCK, REPEATED, TOKENS, FAILED = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
VIEWS = re.findall(r"onceward\.(v_\w+)", ROLE)


@pytest.fixture(scope="module")
def ask(shared_cluster):
    role = f"reader_{uuid.uuid4().hex}"  # roles belong to the whole server
    shared_cluster.execute(ROLE.replace("onceward_reader", role))

    def ask(statement):
        shared_cluster.execute(f"set role {role}")
        try:
            return shared_cluster.rows(statement)
        finally:
            shared_cluster.execute("reset role")

    yield ask
    shared_cluster.execute(f"drop owned by {role}; drop role {role}")


def test_the_role_reads_the_views_and_no_table(ask, shared_cluster):
    tables = shared_cluster.column("select tablename from pg_tables where schemaname = 'onceward'")
    for statement in (*(f"select from onceward.{table}" for table in tables), "delete from onceward.v_labels"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            ask(statement)


@pytest.mark.parametrize("view", VIEWS)
def test_the_page_names_every_column_in_order(shared_cluster, view):
    table = re.search(rf"\| `{view}` \| \|\n.*?\n\n", PAGE, re.DOTALL)[0]
    documented = [name for row in table.strip().splitlines()[2:] for name in re.findall(r"\w+", row.split("|")[1])]
    columns = "select attname from pg_attribute where attrelid = $1::text::regclass order by attnum"
    assert documented == shared_cluster.column(columns, f"onceward.{view}")


@given(st.lists(st.sampled_from(["\0", "\ud83d", "\ude00", "\\", "u0000", "ud83d", "U", '"', "é"])).map("".join))
def test_any_text_becomes_readable_as_python_expects(shared_cluster, text):
    stored = json.dumps([text])
    assert shared_cluster.column("select onceward.readable($1) ->> 0", stored) == [readable(json.loads(stored)[0])]


def test_the_views_read_any_payload_and_hide_what_must_stay_unguessable(server, ask):
    reply = edit_fields("Reply", {"url": "={{ $execution.resumeUrl }}"})
    server.publish(chain(webhook("odd"), labelling("Label", odd="={{ $json.body.text }}"), reply))
    small, large = (server.call("odd", {"text": "a\0\ud800" + "x" * size}).execution_id for size in (0, 300_000))
    everything = json.dumps([ask(f"select * from onceward.{view}") for view in VIEWS], default=str)
    assert last_output(server.execution(small))[0]["url"][-64:] not in everything
    assert "secret" not in everything
    text = (
        "select outputs #>> '{0,0,json,body,text}' as text from onceward.v_node_runs where seq = 1 and execution_id ="
    )
    assert [ask(f"{text} {each}") for each in (small, large)] == [[{"text": "a\ufffd\ufffd"}], [{"text": None}]]


def test_the_views_hide_callers_credentials_and_signatures_in_any_spelling(server, ask):
    url = "$execution.resumeUrl"
    spellings = {
        "twice": f"encodeURIComponent(encodeURIComponent({url}))",
        "slashes": f"JSON.stringify({url}).split('/').join(String.fromCharCode(92) + '/')",
        "query": f"JSON.stringify({{signature: {url}.slice(-64)}})",
        "signature": f"{url}.slice(-64)",
        "text": "JSON.stringify($('Webhook').item.json.headers)",
    }
    spell = edit_fields("Spell", {name: f"={{{{ {each} }}}}" for name, each in spellings.items()})
    server.publish(chain(webhook("spelt"), labelling("Label", url="={{ $execution.resumeUrl }}"), spell))
    names = ("Cookie", "Authorization", "Proxy-Authorization", "X-Api-Key", "X-Gitlab-Token")
    reply = server.call("spelt", {}, dict.fromkeys(names, 'a="\\b"; hunter2') | {"X-Shop": "harmless"})
    everything = json.dumps([ask(f"select * from onceward.{view}") for view in VIEWS], default=str)
    assert "hunter2" in reply.json["text"]
    assert [each in everything for each in ("hunter2", reply.json["signature"], "harmless")] == [False, False, True]
    assert reply.json["signature"] not in server.api("GET", f"/events?executionId={reply.execution_id}").body.decode()


PIECES = ["signature", "cookie", "=", "%3D", "%253d", "&#61;", '"', '":"', "\\", "\b", "\n", "é", "f" * 63, "f"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.dictionaries(TEXTS, TEXTS | st.just(10**63)), st.booleans())
@example({"signature": 10**63, "a": "signature\b" + "f" * 63, "b": "signature%253d" + "f" * 64}, False)
def test_hiding_leaves_json_valid_and_is_the_same_in_python(shared_cluster, value, nested):
    stored = json.dumps([json.dumps(value) if nested else value])
    hide = "select onceward.without_resume_signatures($1), onceward.readable_data('', '{}', $1::json)"
    assert shared_cluster.column(hide, stored) == [without_resume_signatures(stored)]


@given(TEXTS | st.lists(TEXTS, min_size=1), TEXTS, st.integers(0, 3))
def test_a_header_is_hidden_at_any_depth_and_its_neighbour_is_not(shared_cluster, cookie, neighbour, depth):
    def stored(value):
        text = json.dumps({"Set-Cookie": value, "next": neighbour})
        for _ in range(depth):
            text = json.dumps([text])
        return text

    assert shared_cluster.column("select onceward.without_credential_headers($1)", stored(cookie)) == [stored("hidden")]


def test_did_the_run_happen(server, ask, recording_upstream):
    rule = {"kind": "interval", "seconds": 3600}
    body = {"name": "billing", "schedule": rule, "target": {"http": {"url": f"{recording_upstream.url}/bill"}}}
    assert server.api("POST", "/schedules", body).status == 201
    assert server.api("POST", "/schedules/billing/run").status == 202
    (run,) = eventually(lambda: ask("select * from onceward.v_schedule_runs where execution_status = 'success'"))
    (row,) = ask(MISSED.replace("2030-01-31 09:00Z", run["instant"].isoformat()))
    assert (row["outcome"], row["execution_id"]) == ("started", run["execution_id"])


def test_why_did_the_run_not_happen(cluster):
    server = cluster.start("--role", "webhook")
    instant = (datetime.now(UTC) + timedelta(days=1)).isoformat(timespec="seconds")
    body = {"name": "billing", "schedule": {"kind": "one_off", "at": instant}, "misfire": "skip"}
    assert server.api("POST", "/schedules", body | {"target": {"http": {"url": "http://127.0.0.1:1/"}}}).status == 201
    server.api("POST", "/schedules/billing/run")
    assert cluster.column("select outcome from onceward.v_schedule_runs") == ["planned"]
    cluster.advance_clock(2 * 86400)
    cluster.start()
    (row,) = eventually(lambda: cluster.rows(MISSED.replace("2030-01-31 09:00Z", instant)))
    assert (row["outcome"], row["reason"]) == ("missed", "late")


def test_where_is_the_order_and_what_is_stuck(server, ask):
    document = chain(
        webhook("order", "onReceived"), labelling("Label", order="4711"), wait("Wait", 3600), name="Orders"
    )
    workflow_id = server.publish(document)
    execution_id = server.call("order").execution_id
    server.execution(execution_id, until=["waiting"])
    (row,) = ask(ORDER)
    assert (row["id"], row["status"], row["last_node"]) == (int(execution_id), "waiting", "Label")
    server.api("POST", f"/workflows/{workflow_id}/pause")
    server.call("order")
    assert [(row["workflow_name"], row["task_state"], row["count"]) for row in ask(STUCK)] == [("Orders", "blocked", 1)]


def test_what_did_the_crash_repeat(server, shared_cluster, ask, recording_upstream):
    server.publish(chain(webhook("charge", "onReceived"), http_post("Charge", f"{recording_upstream.url}/charge")))
    recording_upstream.hold("/charge")
    doomed = shared_cluster.start()
    execution_id = doomed.call("charge").execution_id
    recording_upstream.wait_for("/charge")
    doomed.kill()
    shared_cluster.expire_leases(doomed)
    server.execution(execution_id)
    (row,) = ask(REPEATED)
    assert (row["node"], row["url"]) == ("Charge", f"{recording_upstream.url}/charge")
    assert [call.key for call in recording_upstream.calls] == [row["idempotency_key"]] * 2


def test_what_failed_and_has_not_been_retried(server, ask):
    server.publish(chain(webhook("fails"), node("Stop", "stopAndError", {"errorMessage": "no stock"})))
    retried, left = (server.call("fails").execution_id for _ in range(2))
    retry = server.api("POST", f"/executions/{retried}/retry").json["id"]
    found = [(str(row["id"]), row["node"], row["error"]) for row in ask(FAILED)]
    assert found == [(left, "Stop", "no stock"), (retry, "Stop", "no stock")]
