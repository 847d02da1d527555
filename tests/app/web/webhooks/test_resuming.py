from concurrent.futures import wait as all_done

import pytest

from tests.support.cluster import last_output
from tests.support.crashes import crash_before_commit
from tests.support.workflows import chain, edit_fields, http_post, node, wait_for_call, webhook

LINK = node("Link", "respondToWebhook", {"respondWith": "json", "responseBody": "={{ [$execution.resumeUrl] }}"})
SAID = edit_fields("Said", {"said": "={{ $json.body.say }}"})


def start(server, path, *nodes):
    server.publish(chain(webhook(path, "responseNode"), LINK, *nodes))
    reply = server.call(path)
    return reply.execution_id, reply.json[0].removeprefix(server.url)


def test_a_call_that_comes_before_the_wait_is_kept_and_works_once(server, recording_upstream):
    gate = recording_upstream.hold("/slow")
    execution_id, url = start(
        server, "early", http_post("Slow", f"{recording_upstream.url}/slow"), wait_for_call(), SAID
    )
    recording_upstream.wait_for("/slow")
    assert server.request("GET", url).status == 404
    assert [server.request("POST", url, {"say": word}).status for word in ("first", "second")] == [200, 409]
    gate.set()
    assert last_output(server.execution(execution_id)) == [{"said": "first"}]


def test_of_many_calls_at_once_one_is_taken_and_gets_its_own_answer(shared_cluster, server):
    execution_id, url = start(server, "race", wait_for_call(responseMode="lastNode"), SAID)
    server.execution(execution_id, until=["waiting"])
    calls = [shared_cluster.background(server.request, "POST", url, {"say": str(n)}) for n in range(8)]
    all_done(calls)
    assert sorted(call.result().status for call in calls) == [200] + [409] * 7
    ((number, reply),) = [(n, call.result()) for n, call in enumerate(calls) if call.result().status == 200]
    assert reply.json == {"said": str(number)}


def test_only_the_signature_of_that_execution_opens_it(server):
    execution_id, url = start(server, "mine", wait_for_call())
    other_id, _ = start(server, "other", wait_for_call())
    wrong = [url.partition("?")[0], url[:-64] + "0" * 64, url.replace(f"/{execution_id}?", f"/{other_id}?")]
    assert [server.request("POST", each).status for each in wrong] == [404] * 3
    assert server.request("POST", url).status == 200


@pytest.mark.parametrize("form", ["{path}/two?{query}&a=1", "{path}?{query}/two?a=1", "{path}?{query}/two&a=1"])
def test_a_suffix_and_a_query_may_be_added_to_the_end_of_the_url(server, form):
    waiting = wait_for_call(responseMode="lastNode", options={"webhookSuffix": "={{ 'two' }}"})
    execution_id, url = start(server, form.encode().hex(), waiting)
    server.execution(execution_id, until=["waiting"])
    assert server.request("POST", url).status == 404
    path, _, query = url.partition("?")
    assert server.request("POST", form.format(path=path, query=query)).json["query"]["a"] == "1"


def test_a_call_outlives_its_worker_and_its_answer_comes_from_the_next(cluster):
    front, worker = cluster.start("--role", "webhook"), cluster.start("--role", "worker", public_url="http://public/")
    execution_id, url = start(front, "in", wait_for_call(responseMode="lastNode"), SAID)
    front.execution(execution_id, until=["waiting"])
    with crash_before_commit(cluster, worker, 1, only="resume.taken"):
        call = cluster.background(front.request, "POST", url.removeprefix("http://public"), {"say": "yes"})
    cluster.start("--role", "worker")
    assert call.result().json == {"said": "yes"}


def test_a_repeat_with_its_key_gets_the_same_answer_and_does_not_pass_the_next_wait(shared_cluster, server):
    def say(word, key="k"):
        return server.request("POST", url, {"say": word}, {"idempotency-key": key})

    waits = wait_for_call(responseMode="lastNode"), SAID, wait_for_call("Again")
    execution_id, url = start(server, "keyed", *waits)
    server.execution(execution_id, until=["waiting"])
    replies = [call.result() for call in [shared_cluster.background(say, "yes") for _ in range(8)]] + [say("yes")]
    assert [reply.json for reply in replies] == [{"said": "yes"}] * 9
    assert [reply.headers["idempotent-replayed"] for reply in replies].count(None) == 1
    assert say("no").status == 422
    assert shared_cluster.event_types(execution_id).count("resume.called") == 1

    assert say("more", "other").status == 200
    server.execution(execution_id)
    assert (say("yes").json, say("more", "other").status) == ({"said": "yes"}, 200)
    late = say("late", "third")
    assert (late.status, late.execution_id) == (409, execution_id)


def test_a_call_leaves_no_signature_for_a_reader_of_the_log(shared_cluster, server):
    execution_id, url = start(server, "hidden", wait_for_call(responseMode="lastNode"), wait_for_call("Again"))
    assert server.request("POST", url).json["query"] == {"signature": "[redacted]"}
    events = server.api("GET", f"/events?executionId={execution_id}").body.decode()
    assert ("resume.called" in events, url[-64:] in events) == (True, False)
    assert shared_cluster.column("select type from onceward.v_events where strpos(data::text, $1) > 0", url[-64:]) == []


@pytest.mark.parametrize("options", [{"ipWhitelist": "192.0.2.1"}, {"onlyRunIf": "={{ false }}"}])
def test_an_early_call_cannot_use_one_waits_guards_to_pass_another(shared_cluster, server, recording_upstream, options):
    gate, (path,) = recording_upstream.hold("/slow"), options
    slow = http_post("Slow", f"{recording_upstream.url}/slow")
    document = chain(webhook(path, "responseNode"), LINK, slow, wait_for_call(options=options), wait_for_call("Open"))
    server.publish(document | {"nodes": document["nodes"][::-1]})
    started = server.call(path)
    url = started.json[0].removeprefix(server.url)
    early = server.request("POST", url)
    assert (early.status, "retry-after" in early.headers) == (503, True)
    gate.set()
    server.execution(started.execution_id, until=["waiting"])
    assert server.request("POST", url).status == (403 if path == "ipWhitelist" else 200)
    assert "resume.called" not in shared_cluster.event_types(started.execution_id)
