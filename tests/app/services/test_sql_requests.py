"""`onceward.start` and `onceward.send`, called as the manual says to."""

import json
import re
import secrets
from contextlib import contextmanager

import asyncpg
import pytest

from tests.support.cluster import ROOT
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, node, wait_for_message, webhook

START, SEND = "select onceward.start($1, $2, $3)", "select onceward.send($1, $2, $3)"


class Application:
    """A connection of a role that has only the manual's grants."""

    def __init__(self, cluster, role):
        self._wait = cluster.wait
        self._connection = cluster.wait(asyncpg.connect(cluster.database_url))
        self.run(f"set session authorization {role}")

    def run(self, statement, *args):
        return self._wait(self._connection.execute(statement, *args))

    def close(self):
        self._wait(self._connection.close())


@contextmanager
def applications(cluster):
    role, opened = f"caller_{secrets.token_hex(4)}", []
    grants = re.search(
        r"```sql\n(create role onceward_caller.*?)```", (ROOT / "docs/reference/starting.md").read_text(), re.DOTALL
    )
    cluster.execute(grants[1].replace("onceward_caller", role))

    def connect():
        opened.append(Application(cluster, role))
        return opened[-1]

    try:
        yield connect
    finally:
        for each in opened:
            each.close()
        cluster.execute(f"drop owned by {role}; drop role {role}")


@pytest.fixture
def connect(shared_cluster):
    with applications(shared_cluster) as connect:
        yield connect


@pytest.fixture
def echo(server):
    return server.publish(chain(called(), node("Echo", "noOp")))


def executions_of(cluster, workflow_id):
    """Once every committed request has been dealt with."""
    eventually(lambda: not cluster.column("select id from onceward.requests where refused_at is null"))
    return cluster.column("select id from onceward.executions where workflow_id = $1", workflow_id)


def test_a_rollback_leaves_nothing_and_a_commit_starts_one(server, shared_cluster, connect, echo):
    application = connect()
    for ending in ("rollback", "commit"):
        application.run("begin")
        application.run(START, echo, json.dumps({"ending": ending}), None)
        application.run(SEND, "ending", echo, json.dumps({"ending": ending}))
        application.run(ending)
    (execution_id,) = executions_of(shared_cluster, echo)
    assert server.result(execution_id)["result"] == [{"ending": "commit"}]
    (facts,) = shared_cluster.column(
        "select facts from onceward.events where stream = $1 and seq = 1", f"execution:{execution_id}"
    )
    assert (json.loads(facts)["via"], json.loads(facts)["actor"][:12]) == ("sql", "role:caller_")
    receiver = server.publish(chain(called(), wait_for_message("ending", echo, timeout=0)))
    assert server.result(server.begin(receiver, [{}, {}]))["result"] == [{"ending": "commit"}]


def test_messages_of_one_transaction_are_taken_in_order(server, shared_cluster, connect):
    receiver = server.publish(chain(called(), wait_for_message("n", "={{ 1 }}")))
    connect().run("select onceward.send('n', '1', json_build_object('n', n)) from generate_series(1, 120) n")
    executions_of(shared_cluster, receiver)
    assert [each["n"] for each in server.result(server.begin(receiver, [{}] * 120))["result"]] == list(range(1, 121))


def test_an_open_transaction_holds_up_nobody(server, shared_cluster, connect, echo):
    slow, other = connect(), connect()
    slow.run("begin")
    slow.run(START, echo, '{"by": "slow"}', "same")
    slow.run(SEND, "open", "same", "1")

    other.run(START, echo, '{"by": "other"}', "same")
    other.run(SEND, "open", "same", "2")
    (execution_id,) = executions_of(shared_cluster, echo)
    assert server.begin(echo, key="same") == str(execution_id)
    assert server.result(execution_id)["result"] == [{"by": "other"}]
    assert server.api("GET", f"/events?workflowId={echo}&type=execution.finished").json["data"]
    changed = server.api("PUT", f"/workflows/{echo}", chain(called(), node("Other", "noOp")))
    assert [
        changed.status,
        *(server.api("POST", f"/workflows/{echo}/{it}").status for it in ("unpublish", "publish")),
    ] == [200] * 3
    assert shared_cluster.command("rebuild").returncode == 0

    slow.run("commit")
    assert executions_of(shared_cluster, echo) == [execution_id]


def test_it_can_start_later(server, shared_cluster, connect, echo):
    connect().run("select onceward.start($1, '{}', at => '2100-01-31Z')", echo)
    (execution_id,) = executions_of(shared_cluster, echo)
    assert server.api("GET", f"/executions/{execution_id}").json["waitTill"] == "2100-01-31T00:00:00.000Z"


def test_what_cannot_work_is_refused_at_once(server, connect, echo):
    application, draft = connect(), server.create(chain(called()))
    for statement, cause in {
        "start('unknown', '{}')": "there is no workflow unknown",
        "start(null, '{}')": "there is no workflow",
        f"start('{draft}', '{{}}')": "is not published",
        f"start('{echo}', to_json(repeat('x', 16777216)))": "the limit is 16777216",
        f"start('{echo}', '{{}}', at => 'infinity')": "must lie in the years",
        "send(' ', '', '1')": "1 to 200 characters",
        "send(repeat('n', 201), '', '1')": "1 to 200 characters",
        "send('n', '', to_json(repeat('x', 1048576)))": "the limit is 1048576",
    }.items():
        with pytest.raises(asyncpg.PostgresError, match=cause):
            application.run(f"select onceward.{statement}")


def test_the_role_can_do_nothing_else_and_nobody_else_may_call_them(shared_cluster, connect):
    application = connect()
    for statement in ("table onceward.requests", "table onceward.v_events", "select onceward.forget('{a}', '{1}')"):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            application.run(statement)
    privileged = shared_cluster.rows(
        "select proname, proconfig, has_function_privilege('public', oid, 'execute') as is_public from pg_proc "
        "where pronamespace = 'onceward'::regnamespace and prosecdef order by proname"
    )
    fixed = {"proconfig": ["search_path=pg_catalog, pg_temp"], "is_public": False}
    assert privileged == [{"proname": "send", **fixed}, {"proname": "start", **fixed}]


def test_a_request_that_cannot_start_later_is_kept_and_shows_in_status(cluster):
    server = cluster.start()
    withdrawn, fine = (server.publish(chain(webhook(path))) for path in "ab")
    with applications(cluster) as connect:
        (application := connect()).run("begin")
        application.run(START, withdrawn, '{"n": 1}', None)
        application.run(START, fine, "[" * 500 + "]" * 500, None)
        application.run(SEND, "deep", "", "[" * 500 + "]" * 500)
        application.run(START, fine, "{}", None)
        server.api("POST", f"/workflows/{withdrawn}/unpublish")
        application.run("commit")
    assert (len(executions_of(cluster, fine)), executions_of(cluster, withdrawn)) == (1, [])
    status = cluster.command("status", "--json")
    problems = json.loads(status.stdout)["problems"]
    assert (status.returncode, len(problems), sum("is not published" in each for each in problems)) == (1, 3, 1)
    assert cluster.column("select data::text from onceward.requests where workflow_id = $1", withdrawn) == ['{"n": 1}']
    server.kill()
    cluster.advance_clock(86401)
    cluster.start(retain_failed="1d")
    eventually(lambda: not cluster.column("select id from onceward.requests"))


def test_each_request_starts_once_though_instances_race_and_die(cluster):
    doomed, survivor = cluster.start(), cluster.start()
    workflow_id = survivor.publish(chain(called()))
    cluster.execute("select onceward.start($1, json_build_object('n', n)) from generate_series(1, 600) n", workflow_id)
    eventually(lambda: cluster.column("select id from onceward.executions limit 1"))
    doomed.kill()
    cluster.execute("update onceward.requests set taken_until = null")  # also those that the survivor is at
    assert len(executions_of(cluster, workflow_id)) == 600
    inputs = (
        "select count(distinct data::jsonb #> '{outputs,0,0}') from onceward.events where type = 'execution.created'"
    )
    assert cluster.column(inputs) == [600]
