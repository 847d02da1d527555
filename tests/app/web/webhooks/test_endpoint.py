import json

import pytest

from tests.support.cluster import last_output
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, http_post, node, wait, webhook

AWKWARD = "nul \0, half \ud83d, whole \U0001f600"


@pytest.fixture(scope="module")
def echo(server):
    server.publish(chain(webhook("echo", options={"responsePropertyName": "body"})))


@pytest.fixture(scope="module")
def commits_of(shared_cluster):
    commits = """
        select array_agg(type order by seq) from onceward.events where stream = $1 group by txn::text order by min(seq)
    """
    return lambda reply: shared_cluster.column(commits, f"execution:{reply.execution_id}")


def test_the_greeting_costs_one_commit_and_four_events(shared_cluster, commits_of):
    server = shared_cluster.start("--load", "examples/hello.json")
    replies = [server.call("hello", {"name": "Nathan"}) for _ in range(5)]  # one that the machine stalls takes two
    assert {reply.body for reply in replies} == {b'{"greeting":"Hello, Nathan"}'}
    quickest = min(replies, key=lambda reply: len(commits_of(reply)))
    assert commits_of(quickest) == [["execution.created", "node.finished", "response.sent", "execution.finished"]]
    listed = server.execution(quickest.execution_id)
    assert (listed["status"], listed["startedAt"]) == ("success", listed["stoppedAt"])


def test_the_first_commit_holds_all_up_to_the_first_outside_call(server, commits_of, recording_upstream):
    script = node("Script", "code", {"jsCode": "return {}"}, version=2)
    server.publish(chain(webhook("calls"), script, http_post("Send", recording_upstream.url, "{}")))
    expected = ["execution.created", "node.finished", "call.started"]
    eventually(lambda: commits_of(server.call("calls"))[0] == expected)  # not while the sandbox starts


@pytest.mark.parametrize(
    ("path", "mode", "body", "headers"),
    [
        ("keyed", "lastNode", {}, {"idempotency-key": "k"}),
        ("large", "lastNode", {"text": "x" * 20_000}, {}),
        ("unawaited", "onReceived", {}, {}),
    ],
)
def test_other_calls_are_committed_before_a_node_runs(server, commits_of, path, mode, body, headers):
    server.publish(chain(webhook(path, mode), node("Last", "noOp")))
    assert "node.finished" not in commits_of(server.call(path, body, headers))[0]


def test_nul_and_lone_surrogates_pass_through_unchanged(server, recording_upstream):
    send = http_post("Send", f"{recording_upstream.url}/awkward", "={{ $json }}")
    keep = edit_fields(
        "Keep", {"plain": "={{ $json.body.text }}", "scripted": "={{ $json.body.text.slice(0) }}", "fixed": AWKWARD}
    )
    server.publish(chain(webhook("awkward"), keep, send))
    reply = server.call("awkward", {"text": AWKWARD, AWKWARD: 1})
    expected = dict.fromkeys(["plain", "scripted", "fixed"], AWKWARD)
    assert json.loads(recording_upstream.calls[0].body) == expected
    assert reply.json["got"] == expected
    assert last_output(server.execution(reply.execution_id))[0]["got"] == expected


def test_an_error_message_with_nul_still_ends_its_execution(server):
    server.publish(chain(webhook("nul-error"), node("Fail", "stopAndError", {"errorMessage": AWKWARD})))
    reply = server.call("nul-error")
    assert (reply.status, reply.json) == (500, {"message": "Error in workflow"})
    assert server.execution(reply.execution_id)["data"]["resultData"]["error"]["message"] == AWKWARD


@pytest.mark.usefixtures("echo")
@pytest.mark.parametrize(
    ("content_type", "body", "value"),
    [
        ("application/json", b'\xef\xbb\xbf{"a": 1.0}\r\n', {"a": 1}),
        ("Application/JSON; charset=ISO-8859-1", b'{"a": "\xe5"}', {"a": "å"}),
        ("application/x-www-form-urlencoded", b"a=1&a=2&b=%C3%A5+x", {"a": ["1", "2"], "b": "å x"}),
    ],
)
def test_bodies_as_people_send_them(server, content_type, body, value):
    assert server.call("echo", body, {"content-type": content_type}).json == value


@pytest.mark.usefixtures("echo")
@pytest.mark.parametrize("body", [b'{"a":', b'{"a": NaN}', b"\xff", b"[" * 500 + b"]" * 500, b"[" * 100_000])
def test_malformed_json_is_refused_and_starts_nothing(server, shared_cluster, body):
    count = "select count(*) from onceward.executions"
    before = shared_cluster.column(count)
    refusal = server.call("echo", body)
    assert (refusal.status, "json" in refusal.json["message"].lower()) == (422, True)
    assert shared_cluster.column(count) == before


@pytest.mark.usefixtures("echo")
def test_a_body_past_the_limit_is_refused_before_it_is_read(server):
    assert server.call("echo", b"", {"content-length": str(2**30)}).status == 413


@pytest.mark.usefixtures("echo")
@pytest.mark.parametrize(
    "path", ["/webhook", "/webhook/", "/webhookecho", "/webhook/ECHO", "/webhook/a%00b", "/webhook/%ff"]
)
def test_other_paths_are_not_found(server, path):
    assert server.request("POST", path).status == 404


def test_an_unforeseen_failure_is_a_500_that_tells_the_caller_nothing(server, shared_cluster):
    shared_cluster.execute("alter table onceward.webhook_routes rename to elsewhere")
    try:
        reply = server.call("never-asked-for")
    finally:
        shared_cluster.execute("alter table onceward.elsewhere rename to webhook_routes")
    assert (reply.status, reply.json) == (500, {"code": 500, "message": "internal error"})


def test_a_callers_text_cannot_add_a_response_header(server):
    header = {"name": "x-echo", "value": "={{ $json.body.text }}"}
    respond = node("Respond", "respondToWebhook", {"options": {"responseHeaders": {"entries": [header]}}})
    server.publish(chain(webhook("headers", "responseNode"), respond))
    assert server.call("headers", {"text": "plain"}).headers["x-echo"] == "plain"
    refusal = server.call("headers", {"text": "a\r\nset-cookie: b"})
    assert (refusal.status, refusal.headers["set-cookie"]) == (500, None)


def test_a_caller_is_not_kept_past_the_time_limit_and_the_execution_goes_on(shared_cluster):
    impatient = shared_cluster.start(webhook_timeout_seconds=0.1)
    impatient.publish(chain(webhook("slow"), wait("Wait", 60)))
    reply = impatient.call("slow")
    assert reply.status == 504
    assert impatient.api("GET", f"/executions/{reply.execution_id}").json["status"] == "running"


def test_a_large_file_comes_back_unchanged_and_sandboxed_from_another_instance(server, front):
    file = bytes(range(256)) * 4096
    server.publish(chain(webhook("file", "responseNode"), node("Send", "respondToWebhook", {"respondWith": "binary"})))
    reply = front.call("file", file, {"content-type": "text/html"})
    assert (reply.body == file, reply.headers["content-type"]) == (True, "text/html")
    assert reply.headers["content-security-policy"].startswith("sandbox")


def test_expressions_in_the_webhooks_own_answer_see_the_call(server):
    options = {
        "responseCode": {"values": {"responseCode": "customCode", "customCode": "={{ $json.body.code }}"}},
        "responseHeaders": {"entries": [{"name": "Location", "value": "=/jobs/{{ $execution.id }}"}]},
    }
    server.publish(chain(webhook("job", "onReceived", options=options)))
    reply = server.call("job", {"code": 202})
    assert (reply.status, reply.headers["location"]) == (202, f"/jobs/{reply.execution_id}")


def test_an_acknowledged_route_answers_on_every_instance_and_on_one_that_has_just_started(
    shared_cluster, server, front
):
    assert front.call("fresh").status == 404
    respond = node("Respond", "respondToWebhook", {"respondWith": "text", "responseBody": "made elsewhere"})
    server.publish(chain(webhook("fresh", "responseNode"), respond))
    assert front.call("fresh").body == b"made elsewhere"
    assert shared_cluster.start("--role", "webhook").call("fresh").body == b"made elsewhere"
