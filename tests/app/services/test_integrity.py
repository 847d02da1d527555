import pytest

from app.services import integrity
from tests.support.workflows import chain, edit_fields, fail, http_post, wait, webhook

DERIVED = [
    "select to_jsonb(t) - 'due_at', case when state <> 'running' then due_at end from onceward.tasks t order by stream",
    "select * from onceward.executions order by id",
]


@pytest.fixture(scope="module")
def used(shared_cluster):
    """A log with a finished, a failed and a waiting execution, and no server running."""
    server = shared_cluster.start()
    endings = {
        "success": edit_fields("Reply", {"ok": True}),
        "error": fail(),
        "waiting": wait("Wait", 3600),
    }
    for status, last in endings.items():
        server.publish(chain(webhook(status), last))
        server.execution(server.call(status).execution_id, until=[status])
    server.stop()
    return shared_cluster


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("delete from onceward.tasks", "its task is missing"),
        ("update onceward.tasks set due_at = now()", "has due_at"),
        ("update onceward.tasks set epoch = 9", "has epoch 9 where the log gives 1"),
        ("insert into onceward.tasks (stream, state, epoch) values ('execution:0', 'waiting', 0)", "no events"),
        ("delete from onceward.executions where status = 'error'", "its row in executions is missing"),
        ("update onceward.executions set status = 'success'", "has status success where the log gives error"),
    ],
)
def test_verify_names_damage_and_rebuild_mends_it(used, damage, named):
    before = [used.rows(each) for each in DERIVED]
    used.execute(damage)
    assert named in "\n".join(used.on_database(integrity.verify).problems)
    used.on_database(lambda database: integrity.rebuild(database, 15))
    assert [used.rows(each) for each in DERIVED] == before


def test_verify_finds_a_history_that_its_workflow_could_not_have_written(used):
    rename = "update onceward.workflow_versions set document = replace(document::text, $1, $2)::json"
    used.execute(rename, "Reply", "Renamed")
    problems = used.on_database(integrity.verify).problems
    used.execute(rename, "Renamed", "Reply")
    assert len(problems) == 1
    assert 'node "Reply", which its workflow lacks' in problems[0]


def test_the_commands_exit_by_what_they_find(used):
    used.execute("truncate onceward.tasks, onceward.executions")
    assert [used.command(name).returncode for name in ("verify", "rebuild", "verify")] == [1, 0, 0]


def test_an_execution_that_is_running_goes_on_through_a_rebuild(cluster, recording_upstream):
    server = cluster.start()
    server.publish(chain(webhook(), http_post("Call", f"{recording_upstream.url}/call")))
    gate = recording_upstream.hold("/call")
    caller = cluster.background(server.call)
    recording_upstream.wait_for("/call")
    cluster.on_database(lambda database: integrity.rebuild(database, 120))
    gate.set()
    assert caller.result().status == 200
    assert recording_upstream.paths == ["/call"]
