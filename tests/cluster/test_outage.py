"""The database goes away and comes back."""

from tests.support.cluster import last_output
from tests.support.outage import outage
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, http_post, node, webhook


def test_a_webhook_gets_503_while_nothing_can_be_written(cluster, postgres_url):
    server = cluster.start()
    for path in ("used", "unused"):
        server.publish(chain(webhook(path, "onReceived"), edit_fields("Reply", {"ok": True})))
    server.execution(server.call("used").execution_id)

    with outage(cluster, postgres_url):
        for reply in (server.call("used"), server.call("unused"), server.api("GET", "/workflows")):
            assert (reply.status, reply.headers["retry-after"]) == (503, "2")
        assert server.request("GET", "/healthz/readiness").status == 503
        assert server.request("GET", "/healthz").status == 200

    eventually(lambda: server.request("GET", "/healthz/readiness").status == 200)
    assert server.call("used").status == 200
    assert cluster.column("select count(*) from onceward.executions") == [2]


def test_an_execution_sits_out_an_outage_and_repeats_nothing(cluster, postgres_url, recording_upstream):
    server = cluster.start()
    server.publish(
        chain(webhook(), *(http_post(name, f"{recording_upstream.url}/{name}") for name in ("first", "second")))
    )
    gate = recording_upstream.hold("/first")
    caller = cluster.background(server.call)
    recording_upstream.wait_for("/first")

    with outage(cluster, postgres_url):
        gate.set()
        refused = server.call(headers={"origin": "https://a.example"})
        assert (refused.status, refused.headers["access-control-allow-origin"]) == (503, "https://a.example")
        assert recording_upstream.paths == ["/first"]

    assert caller.result().json["path"] == "/second"
    assert recording_upstream.paths == ["/first", "/second"]


def test_nodes_that_read_the_database_sit_out_an_outage(cluster, postgres_url, recording_upstream):
    server, url = cluster.start(), recording_upstream.url
    server.api("POST", "/credentials", {"name": "Key", "type": "httpHeaderAuth", "data": {"name": "k", "value": "v"}})
    signed = http_post("Signed", url, credentials={"httpHeaderAuth": {"name": "Key"}})
    signed["parameters"] |= {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"}
    unseen = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "={{ $json.path }}"}
    readers = {
        "credential": signed,
        "static-data": node("Dedupe", "removeDuplicates", unseen, version=2),
        "catalog": call_workflow(server.publish(chain(called(), edit_fields("Reply", {"ok": True})))),
    }
    gates = [recording_upstream.hold(f"/{path}") for path in readers]
    for path, reader in readers.items():
        server.publish(chain(webhook(path, "onReceived"), http_post("First", f"{url}/{path}"), reader))
    started = [server.call(path).execution_id for path in readers]
    eventually(lambda: len(recording_upstream.calls) == len(readers))

    with outage(cluster, postgres_url):
        for gate in gates:
            gate.set()
        assert server.call("catalog").status == 503  # after a second, in which the others have met the outage

    assert [server.execution(each)["status"] for each in started] == ["success"] * len(readers)
    assert cluster.column("select type from onceward.events where type in ('task.failed', 'call.repeated')") == []


def test_an_outage_longer_than_the_lease_takes_nothing_from_the_living_and_is_logged_briefly(
    cluster, postgres_url, recording_upstream
):
    living, dying = cluster.start(lease_seconds=3), cluster.start(lease_seconds=3)
    for path in ("living", "dying"):
        calls = [http_post(name, f"{recording_upstream.url}/{path}/{name}") for name in ("first", "second")]
        living.publish(chain(webhook(path, "onReceived"), *calls))
    gates = [recording_upstream.hold(path) for path in ("/living/first", "/living/second", "/dying/first")]
    kept, moved = living.call("living").execution_id, dying.call("dying").execution_id
    eventually(lambda: len(recording_upstream.calls) == 2)
    lines_before = len(living.logged())

    with outage(cluster, postgres_url):
        gates[0].set()
        dying.kill()
        eventually(lambda: cluster.column("select max(due_at) < onceward.now() from onceward.tasks") == [True])
        eventually(lambda: living.logged("the database is unavailable"))

    assert last_output(living.execution(moved))[0]["path"] == "/dying/second"
    gates[1].set()
    assert living.execution(kept)["status"] == "success"
    assert [each for each in cluster.event_types(kept) if each.startswith("task.")] == []
    assert [path for path in recording_upstream.paths if "living" in path] == ["/living/first", "/living/second"]
    eventually(lambda: living.logged("the database is back"))
    said = [line["event"] for line in living.logged()[lines_before:]]
    assert set(said) == {"the database is unavailable", "the database is back"}
    assert len(said) <= 4  # a starved machine may see a second, short outage


def test_an_instance_that_cannot_renew_makes_no_call_until_it_can(cluster, recording_upstream):
    def refuse(name, change):
        moment = f"before update on onceward.tasks for each row when ({change})"
        cluster.execute(f"create trigger {name} {moment} execute function refuse()")

    server = cluster.start(lease_seconds=1)
    calls = (http_post(name, f"{recording_upstream.url}/{name}") for name in ("first", "second"))
    server.publish(chain(webhook(mode="onReceived"), *calls))
    cluster.execute("create function refuse() returns trigger language plpgsql as 'begin raise disk_full; end'")
    refuse("takeovers", "old.state <> new.state")
    gate = recording_upstream.hold("/first")
    execution_id = server.call().execution_id
    recording_upstream.wait_for("/first")

    refuse("renewals", "old.state = new.state")
    eventually(lambda: cluster.column("select due_at < now() from onceward.tasks") == [True])
    gate.set()
    long_stored = "select count(*) from onceward.events where type = 'call.started' and at < now() - interval '0.3 s'"
    eventually(lambda: cluster.column(long_stored) == [2])
    assert recording_upstream.paths == ["/first"]

    cluster.execute("drop trigger renewals on onceward.tasks")
    assert server.execution(execution_id)["status"] == "success"
    assert recording_upstream.paths == ["/first", "/second"]
