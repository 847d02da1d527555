import http.client
import json
from contextlib import closing, contextmanager
from urllib.parse import quote

import psutil
import pytest

from tests.cluster.test_outage import outage
from tests.support.cluster import API_KEY, last_output
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import chain, edit_fields, webhook

GREETING = ["execution.created", "node.finished", "response.sent", "execution.finished"]


def publish(server, path, value=True):
    return server.publish(chain(webhook(path), edit_fields("Reply", {"ok": value})))


def listed(server, query):
    reply = server.api("GET", f"/events?{query}")
    assert reply.status == 200, reply.body
    return reply.json


@contextmanager
def following(server, query, headers=None):
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("GET", f"/api/v1/events/stream?{query}", headers={"x-n8n-api-key": API_KEY, **(headers or {})})
        stream = link.getresponse()
        assert (stream.status, stream.headers.get_content_type()) == (200, "text/event-stream")
        yield stream


def message(stream):
    lines = iter(stream.readline, b"\n")
    return dict(line.decode().rstrip("\n").split(": ", 1) for line in lines)


def take(stream, count):
    """Ids and events, passing over keep-alives."""
    taken = []
    while len(taken) < count:
        if "data" in (fields := message(stream)):
            taken.append((fields["id"], json.loads(fields["data"])))
    return taken


def test_events_are_filtered_and_paged_and_the_last_cursor_gives_what_happens_later(server):
    workflow_id = publish(server, "paged")
    first = server.call("paged").execution_id
    assert [each["type"] for each in listed(server, f"executionId={first}")["data"]] == GREETING
    query = f"workflowId={workflow_id}&type=workflow.*,node.finished&type=response.sent&limit=3"
    page = listed(server, query)
    assert [each["type"] for each in page["data"]] == ["workflow.saved", "workflow.published", "node.finished"]
    page = listed(server, f"{query}&cursor={page['nextCursor']}")
    assert [each["type"] for each in page["data"]] == ["response.sent"]
    page = listed(server, f"{query}&cursor={page['nextCursor']}")
    assert page["data"] == []
    second = server.call("paged").execution_id
    later = listed(server, f"{query}&cursor={page['nextCursor']}")["data"]
    assert [each["executionId"] for each in later] == [second, second]
    assert listed(server, f"{query}&last=2")["data"] == later
    assert listed(server, f"{query}&since={later[0]['at'].replace('Z', '+00:00')}")["data"] == later
    assert len(listed(server, f"workflowId={workflow_id}&until={later[0]['at']}")["data"]) >= 2 + len(GREETING)


def test_a_schedule_is_named_by_its_id_or_its_name(server):
    body = {"name": "yearly", "schedule": {"kind": "one_off", "at": "2999-01-01T00:00:00Z"}}
    created = server.api("POST", "/schedules", body | {"target": {"http": {"url": "http://127.0.0.1:1/"}}}).json
    for key in ("yearly", created["id"]):
        (event,) = listed(server, f"scheduleId={key}")["data"]
        assert (event["type"], event["scheduleId"]) == ("schedule.created", created["id"])


@pytest.mark.parametrize("padding", [0, 300_000], ids=["inline", "blob"])
def test_data_is_shown_unchanged_but_for_what_must_stay_unguessable(server, shared_cluster, padding):
    publish(server, f"data{padding}", "={{ $execution.resumeUrl }}")
    body = {"secret": "a\0\ud800" + "x" * padding}
    execution_id = server.call(f"data{padding}", body).execution_id
    events = listed(server, f"executionId={execution_id}")["data"]
    assert events[0]["data"]["outputs"][0][0]["json"]["body"] == body
    assert "secret" not in events[0]["data"]
    signature = last_output(server.execution(execution_id))[0]["ok"].partition("signature=")[2]
    assert len(signature) == 64
    assert signature not in json.dumps(events)
    assert "data" not in listed(server, f"executionId={execution_id}&includeData=false")["data"][0]


def test_a_page_of_large_events_ends_early_and_the_next_goes_on(server):
    query = f"workflowId={publish(server, 'large')}&type=execution.created"
    made = [server.call("large", {"text": "x" * 5_000_000}).execution_id for _ in range(3)]
    first = listed(server, query)
    second = listed(server, f"{query}&cursor={first['nextCursor']}")
    assert [[each["executionId"] for each in page["data"]] for page in (first, second)] == [made[:2], made[2:]]


@pytest.mark.parametrize("route", ["/events", "/events/stream"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("executionId", "abc"),
        ("workflowId", "a\0"),
        ("scheduleId", "nobody"),
        ("type", "node%"),
        ("since", "yesterday"),
        ("since", "2030-01-01 09:00"),
        ("until", "0001-01-01T00:00:00+10:00"),
        ("cursor", "nonsense"),
        ("last", "-1"),
    ],
)
def test_a_bad_filter_or_cursor_is_named(server, route, name, value):
    reply = server.api("GET", f"{route}?{name}={quote(value)}")
    assert (reply.status, reply.json["message"].partition(":")[0]) == (400, name)


def test_the_stream_resumes_exactly_after_any_event(server):
    query = f"workflowId={publish(server, 'streamed')}&last=0"
    with following(server, query) as stream:
        assert list(message(stream)) == ["id"]
        server.call("streamed")
        taken = take(stream, 4)
    assert [event["type"] for _, event in taken] == GREETING
    later = server.call("streamed").execution_id
    for position, (last_event_id, _) in enumerate(taken, 1):
        with following(server, query, {"Last-Event-ID": last_event_id}) as stream:
            *rest, following_one = (event for _, event in take(stream, 5 - position))
        assert rest == [event for _, event in taken[position:]]
        assert (following_one["executionId"], following_one["seq"]) == (later, 1)


def test_readers_that_do_not_read_hold_no_connection_and_little_memory_and_do_not_delay_stopping(cluster):
    server = cluster.start(database_pool_size=2, shutdown_seconds=3600)
    publish(server, "in")
    cluster.execute("""
        insert into onceward.events (at, stream, seq, type, version, progress, instance, facts, data)
        select now(), 'note:x', n, 'noted', 1, false, 'a', '{}', to_json(repeat('x', 20000))
        from generate_series(1, 5000) n
    """)
    memory = psutil.Process(server.process.pid).memory_info
    before = memory().rss
    with following(server, "") as first, following(server, "") as second, following(server, "last=0") as attentive:
        server.call()
        assert [event["type"] for _, event in take(attentive, 4)] == GREETING
        assert memory().rss - before < 80e6  # each of the two is 100 MB behind
        assert take(first, 1)[0][1]["type"] == take(second, 1)[0][1]["type"] == "workflow.saved"
        assert server.stop() == 0


def test_the_stream_sits_out_an_outage(cluster, postgres_url):
    server = cluster.start()
    publish(server, "in")
    with following(server, "last=0") as stream:
        with outage(cluster, postgres_url):
            assert server.api("GET", "/events/stream").status == 503
        eventually(lambda: server.call().status == 200)
        assert [event["type"] for _, event in take(stream, 4)] == GREETING
