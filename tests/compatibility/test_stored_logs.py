"""Every release loads the log of each earlier one, replays it, and carries its work on."""

import asyncio
import json
from contextlib import closing

import pytest

from app import VERSION
from app.services import integrity
from app.services.compatibility import KNOWN
from tests.compatibility.stored_log import LOGS, documented_types, load, resume_path
from tests.support.cluster import Cluster, last_output
from tests.support.waiting import eventually

UNFINISHED = """
    select w.name, split_part(t.stream, ':', 2) as id, t.state
    from onceward.tasks t join onceward.workflows w on w.id = t.subject
    where t.kind = 'execution'
"""
TRIED_AGAIN = "select from onceward.events where subject = $1 and instance = $2 and type like '%.failed'"
IN_FLIGHT = "select facts from onceward.events where type = 'call.started' and facts ->> 'node' = 'in-flight'"


def test_this_releases_log_has_every_type_of_event():
    stored = (LOGS / f"{VERSION}.sql").read_text()
    assert documented_types() >= KNOWN.keys()
    assert {name for name in documented_types() if f"'{name}'" not in stored} == set()


@pytest.mark.parametrize("path", sorted(LOGS.glob("*.sql")), ids=lambda path: path.stem)
def test_a_stored_log_replays_and_its_work_is_carried_on(path, database_url, tmp_path, recording_upstream):
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        seconds_to_then = runner.run(load(path, database_url, recording_upstream.url))
    with closing(Cluster(database_url, tmp_path)) as cluster:
        cluster.advance_clock(seconds_to_then)
        assert cluster.on_database(integrity.verify).problems == []
        cluster.on_database(lambda database: integrity.rebuild(database, lease_seconds=1))
        assert cluster.on_database(integrity.verify).problems == []
        unfinished, (in_flight,) = cluster.rows(UNFINISHED), cluster.column(IN_FLIGHT)
        assert {each["state"] for each in unfinished} == {"blocked", "waiting", "running", "suspect", "dead"}
        ids = {each["name"]: each["id"] for each in unfinished}
        assert ids.keys() >= {"sleeping", "awaiting", "parent", "child", "paused", "running", "unclaimed"}
        workflows = {row["name"]: row["id"] for row in cluster.rows("select name, id from onceward.workflows")}
        cluster.advance_clock(86400)

        server = cluster.start()
        for execution_id in cluster.column("select id from onceward.executions"):
            assert server.api("GET", f"/executions/{execution_id}?includeData=true").status == 200
        assert server.request("POST", resume_path(server, ids["awaiting"]), {}).status == 200
        assert server.api("POST", f"/executions/{ids['dead']}/requeue").status < 300
        assert server.api("POST", f"/workflows/{workflows['paused']}/resume").status == 200
        for each in unfinished:
            assert last_output(server.execution(each["id"])) == [{"carried": "on"}], each
        assert server.call("running", headers={"idempotency-key": "running"}).execution_id in {
            each["id"] for each in unfinished
        }
        recording_upstream.wait_for("/scheduled", 2)  # the run that was planned, and the next
        for name in ("listening", "hooked"):  # their credentials are gone
            eventually(lambda name=name: cluster.rows(TRIED_AGAIN, workflows[name], server.name))

    calls = [(call.path, call.key) for call in recording_upstream.calls if call.path != "/scheduled"]
    assert calls[0] == ("/in-flight", json.loads(in_flight)["idempotency_key"])
    assert [path for path, _ in calls[1:]] == ["/signed", "/done", "/in-flight", "/signed"]
    assert "stored" in [headers["x-key"] for headers in recording_upstream.headers]
