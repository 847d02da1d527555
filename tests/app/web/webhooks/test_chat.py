"""The Chat Trigger on a server that has no packages."""

import base64
import json

import pytest

from engine.inbound.chat.messages import MOST_FILES
from tests.support.chats import ai_node, chat_trigger, say, upload
from tests.support.triggers import credential
from tests.support.waiting import eventually
from tests.support.workflows import chain, http_post, node

SAME = node("Same", "noOp")


def test_a_message_is_the_item_however_its_json_is_labelled_and_anything_else_is_refused(server):
    server.publish(chain(chat_trigger("plain"), SAME))
    message = {"sessionId": 7, "chatInput": "Hé \0", "metadata": {"a": 1}}
    for kind in ("application/json", "text/plain;charset=UTF-8", "application/x-www-form-urlencoded"):
        assert server.call("plain/chat", message, {"content-type": kind}).json == message
    for body in (b"", b"[1]", b'"Hello"', b"{", b'{"sessionId": {}}'):
        refused = server.call("plain/chat", body)
        assert (refused.status, refused.headers["x-execution-id"]) == (422, None)
    loaded = server.call("plain/chat", {"action": "loadPreviousSession", "sessionId": "s"})
    assert (loaded.json, loaded.headers["x-execution-id"]) == ({"data": []}, None)


def test_a_key_repeats_only_the_same_message_of_the_same_session(server):
    server.publish(chain(chat_trigger("keyed"), SAME))
    key = {"idempotency-key": "k"}
    first = say(server, "keyed", "private", headers=key)
    assert say(server, "keyed", "private", headers=key).execution_id == first.execution_id
    assert say(server, "keyed", "private", "another", key).status == 422


def test_a_chat_without_a_webhook_id_is_given_one(server):
    saved = server.api("GET", f"/workflows/{server.publish(chain(chat_trigger(None), SAME))}").json
    assert say(server, saved["nodes"][0]["webhookId"], "Hello").status == 200


def test_the_response_modes(server):
    answer = node("Answer", "respondToWebhook", {"respondWith": "text", "responseBody": "Hi"}, version=1.5)
    for mode in ("responseNode", "responseNodes", "streaming"):
        options = {"responseMode": mode, "loadPreviousSession": "manually"}
        server.publish(chain(chat_trigger(mode, options, mode="webhook"), answer, SAME))
    assert say(server, "responseNode", "").body == say(server, "responseNodes", "").body == b"Hi"
    assert [json.loads(line).get("content") for line in say(server, "streaming", "").body.splitlines()] == [
        None,
        "Hi",
        None,
    ]
    asked = {"action": "loadPreviousSession", "sessionId": "s"}
    assert server.call("streaming/chat", asked).json == asked
    assert server.request("GET", "/webhook/streaming/chat").status == 404


def test_files_become_binary_data_within_the_limits(server):
    options = {"allowFileUploads": True, "allowedFilesMimeTypes": "image/*, .CSV"}
    server.publish(chain(chat_trigger("files", options), SAME))
    server.publish(chain(chat_trigger("no-files"), SAME))
    picture, table = ("a.png", "image/png", "one"), ("b.csv", "application/vnd.ms-excel", "two")
    taken = upload(server, "files", picture, table)
    assert [(each["fileName"], each["binaryKey"]) for each in taken.json["files"]] == [
        ("a.png", "data0"),
        ("b.csv", "data1"),
    ]
    (run,) = server.execution(taken.execution_id)["data"]["resultData"]["runData"]["Same"]
    assert base64.b64decode(run["data"]["main"][0][0]["binary"]["data1"]["data"]) == b"two"
    assert upload(server, "files", picture, ("c.html", "text/html", "x")).status == 415
    assert upload(server, "files", *[picture] * (MOST_FILES + 1)).status == 413
    assert upload(server, "no-files", picture).status == 422


def test_a_password_guards_the_page_and_the_messages_and_other_origins_start_nothing(server):
    login = credential(server, "httpBasicAuth", user="a", password="b")
    options = {"allowedOrigins": "https://Shop.example/"}
    server.publish(chain(chat_trigger("guarded", options, authentication="basicAuth", credentials=login), SAME))
    assert server.request("GET", "/webhook/guarded/chat").status == say(server, "guarded", "").status == 401
    known = {"authorization": "Basic YTpi"}
    assert server.request("GET", "/webhook/guarded/chat", headers=known).status == 200
    statuses = {"https://shop.example": 200, server.url: 200, "https://other.example": 403, "null": 403}
    assert {each: say(server, "guarded", "", headers={**known, "origin": each}).status for each in statuses} == statuses


@pytest.mark.parametrize(
    ("trigger", "field"),
    [
        (chat_trigger("private", public=False), "chatInput"),
        (ai_node("Chat", "manualChatTrigger", 1.1), "chatInput"),
        (ai_node("Chat", "manualChatTrigger", 1), "input"),
    ],
)
def test_a_chat_that_is_not_public_is_published_and_started_by_hand(server, trigger, field):
    workflow_id = server.publish(chain(trigger, SAME))
    assert say(server, "private", "").status == 404
    (run,) = server.execution(server.begin(workflow_id, "Hello"))["data"]["resultData"]["runData"]["Same"]
    message = run["data"]["main"][0][0]["json"]
    assert message[field] == "Hello"
    assert message["sessionId"]


def test_the_messages_of_a_session_take_turns_across_instances_and_hold_up_no_other_session(
    shared_cluster, server, recording_upstream
):
    other = shared_cluster.start("--role", "webhook")
    workflow_id = server.publish(
        chain(chat_trigger("turns"), http_post("Work", f"={recording_upstream.url}/{{{{ $json.chatInput }}}}"))
    )

    def count(event_type):
        query = "select count(*) from onceward.events where subject = $1 and type = $2"
        return shared_cluster.column(query, workflow_id, event_type)[0]

    held = recording_upstream.hold("/0")
    answers = []
    for number, instance in enumerate([server, other, server, other]):
        answers.append(shared_cluster.background(say, instance, "turns", str(number)))
        eventually(lambda: count("execution.created") == len(answers))
    recording_upstream.wait_for("/0")
    assert say(other, "turns", "elsewhere", "another").status == 200
    assert (count("call.started"), count("task.blocked")) == (2, 3)
    held.set()
    ids = [answer.result().execution_id for answer in answers]
    order = shared_cluster.column(
        "select stream from onceward.events where stream = any ($1) "
        "and type in ('call.started', 'execution.finished') order by id",
        [f"execution:{each}" for each in ids],
    )
    assert order == [f"execution:{each}" for each in ids for _ in range(2)]
