"""Memories, the vector store and streaming, with n8n's own agents on real servers."""

import http.client
import json
from contextlib import closing
from datetime import timedelta

import pytest

from app.services import integrity
from scheduler.retention import sweep
from tests.support.chats import ai_node, chat_trigger, say, scripted_model, vector_store, with_sub_nodes
from tests.support.relay import relayed
from tests.support.triggers import credential
from tests.support.waiting import DEADLINE_SECONDS, eventually
from tests.support.workflows import called, chain, graph, http_post, node, wait_for_message, webhook

WEEK = timedelta(days=7)


@pytest.fixture(scope="module")
def server(shared_cluster, packages_dir):
    """It only takes the calls, so every answer and every token crosses from another instance."""
    shared_cluster.settings["packages_dir"] = packages_dir
    return shared_cluster.start("--role", "webhook")


@pytest.fixture(scope="module")
def workers(shared_cluster, server):
    return [shared_cluster.start("--role", "worker")]


@pytest.fixture
def model(shared_cluster, server, workers):
    with scripted_model(shared_cluster, server) as model:
        yield model


def simple_memory(version=1.3, **parameters):
    return ai_node("Memory", "memoryBufferWindow", version, parameters)


def agent_chat(model, path, memory, version=2.2, **options):
    trigger = chat_trigger(path, {"loadPreviousSession": "memory", **options})
    document = chain(trigger, ai_node("Agent", "agent", version))
    return with_sub_nodes(document, (model.node(), "languageModel", "Agent"), (memory, "memory", "Agent", "Chat"))


def managed(path):
    """Each operation of the Chat Memory Manager, at an address of its own."""
    said = {"messageValues": [{"type": "user", "message": "={{ $json.body.text }}"}]}
    operations = {
        "add": {"mode": "insert", "messages": said},
        "replace": {"mode": "insert", "insertMode": "override", "messages": said},
        "drop": {"mode": "delete", "deleteMode": "lastN", "lastMessagesCount": 1},
        "load": {"mode": "load", "simplifyOutput": False},
    }
    nodes = [ai_node(name, "memoryManager", 1.1, parameters) for name, parameters in operations.items()]
    nodes += [webhook(f"{path}/{name}") | {"name": f"To {name}"} for name in operations]
    document = graph(nodes, [(f"To {name}", name) for name in operations])
    return with_sub_nodes(document, (simple_memory(sessionIdType="customKey", sessionKey="one"), "memory", *operations))


def loaded(server, path):
    return [each["kwargs"]["content"] for each in server.call(f"{path}/load").json["messages"]]


def history(server, path, session="s"):
    answer = server.call(f"{path}/chat", {"action": "loadPreviousSession", "sessionId": session})
    return [(each["id"][-1], each["kwargs"]["content"]) for each in answer.json["data"]]


def erase(server, answer):
    server.execution(answer.execution_id)
    assert server.api("DELETE", f"/executions/{answer.execution_id}").status == 200


def rebuild(cluster):
    assert cluster.on_database(integrity.verify).problems == []
    cluster.on_database(lambda database: integrity.rebuild(database, lease_seconds=120))


def test_a_model_sees_the_window_the_page_gets_everything_and_erasure_takes_a_turn_out(shared_cluster, server, model):
    server.publish(agent_chat(model, "window", simple_memory(1.4, contextWindowLength=1) | {"name": "Mémo 🧠"}, 3))
    answers = [say(server, "window", text) for text in ("a\0", "b", "c")]
    assert model.prompts == [["a\0"], ["a\0", "re: a\0", "b"], ["b", "re: b", "c"]]
    assert history(server, "window", "another") == []

    erase(server, answers[1])
    rebuild(shared_cluster)
    turns = [("HumanMessage", "a\0"), ("AIMessage", "re: a\0"), ("HumanMessage", "c"), ("AIMessage", "re: c")]
    assert history(server, "window") == turns


def test_a_failed_turn_adds_nothing_and_its_retry_sends_the_same_prompt_though_the_memory_is_gone(server, model):
    server.publish(agent_chat(model, "retried", simple_memory()))
    first = say(server, "retried", "a")
    model.script = [{"status": 400}]
    failed = say(server, "retried", "b")
    assert (failed.status, len(history(server, "retried"))) == (500, 2)
    erase(server, first)
    server.execution(failed.execution_id)
    server.execution(server.api("POST", f"/executions/{failed.execution_id}/retry").json["id"])
    assert model.prompts[1:] == [["a", "re: a", "b"]] * 2
    assert [text for _, text in history(server, "retried")] == ["b", "re: b"]


def test_a_turn_that_waits_for_long_holds_its_session_and_goes_on_with_what_it_had_read(shared_cluster, server, model):
    approval = server.publish(chain(called(), wait_for_message("approved")))
    tool = ai_node(
        "Ask", "toolWorkflow", 2.2, {"description": "Asks.", "workflowId": {"__rl": True, "value": approval}}
    )
    server.publish(with_sub_nodes(agent_chat(model, "waits", simple_memory(), 3), (tool, "tool", "Agent")))
    first = say(server, "waits", "a")
    model.script = [{"calls": [{"id": "1", "name": "Ask", "arguments": {"input": "?"}}]}, {"text": "Done."}]
    waiting = say(server, "waits", "b").execution_id
    server.execution(waiting, until=["waiting"])
    erase(server, first)
    later = shared_cluster.background(say, server, "waits", "c")
    eventually(lambda: shared_cluster.rows("select from onceward.tickets where not held"))
    server.send("approved", data={"ok": True})
    assert later.result().json == {"output": "re: c"}
    assert [prompt[:3] for prompt in model.prompts[1:3]] == [["a", "re: a", "b"]] * 2
    assert (len(model.prompts), model.prompts[3][0], model.prompts[3][-2:]) == (4, "b", ["Done.", "c"])


def test_two_turns_at_once_keep_their_messages_together(shared_cluster, server, model):
    agent = ai_node("Agent", "agent", 2.2, {"promptType": "define", "text": "={{ $json.body.text }}"})
    memory = simple_memory(sessionIdType="customKey", sessionKey="one")
    supplies = (model.node(), "languageModel", "Agent"), (memory, "memory", "Agent")
    server.publish(with_sub_nodes(chain(webhook("both"), agent), *supplies))
    model.script = [{"text": "slow", "stall": 0}]
    slow = shared_cluster.background(server.call, "both", {"text": "a"})
    eventually(lambda: model.stalled)
    server.call("both", {"text": "b"})
    shared_cluster.wait(model.go_on())
    slow.result()
    server.call("both", {"text": "c"})
    assert model.prompts == [["a"], ["b"], ["b", "re: b", "a", "slow", "c"]]


def test_the_log_of_a_turn_does_not_grow_with_the_conversation(shared_cluster, server, model):
    server.publish(agent_chat(model, "long", simple_memory(contextWindowLength=100)))
    ids = [say(server, "long", f"{number} " + "word " * 200).execution_id for number in range(12)]
    assert len(model.prompts[-1]) == 23
    size = "select sum(length(data::text)) from onceward.events where stream = $1"
    second, last = (shared_cluster.column(size, f"execution:{each}")[0] for each in (ids[1], ids[-1]))
    assert last - second < 1000


def test_the_manager_drops_messages_without_copying_the_rest_and_nothing_cleared_comes_back(
    shared_cluster, server, workers
):
    server.publish(managed("managed"))
    first, *_ = (server.call("managed/add", {"text": text}) for text in "abc")
    server.call("managed/drop")
    assert loaded(server, "managed") == ["a", "b"]
    erase(server, first)
    assert loaded(server, "managed") == ["b"]
    erase(server, server.call("managed/replace", {"text": "d"}))
    server.call("managed/add", {"text": "e"})
    rebuild(shared_cluster)
    assert loaded(server, "managed") == ["e"]


def test_a_store_is_shared_by_its_key_and_is_cleared_and_erased(server, model):
    for path, key, parameters in (
        ("fill", "shelf", {}),
        ("refill", "shelf", {"clearStore": True}),
        ("search", "shelf", {"mode": "load"}),
        ("search-other", "other", {"mode": "load"}),
    ):
        server.publish(vector_store(model, path, key, **parameters))

    def found(path="search"):
        return [(each["document"]["pageContent"], each["score"]) for each in server.call(path, {"text": "?"}).json]

    tea, _ = (server.call("fill", {"text": text}) for text in ("Tea", "Jam"))
    assert (found(), found("search-other")) == ([("Jam", 0.8), ("Tea", 0.6)], [])
    mismatched = server.execution(server.call("search", {"text": "flat"}).execution_id)
    assert "3 dimensions" in mismatched["data"]["resultData"]["error"]["message"]
    erase(server, tea)
    assert found() == [("Jam", 0.8)]
    server.call("refill", {"text": "Tea"})
    assert found() == [("Tea", 0.6)]


@pytest.mark.parametrize("version", [2.2, 3])
def test_an_agent_searches_a_store_as_its_tool(server, model, version):
    key = f"tool-{version}"
    server.publish(vector_store(model, key, key))
    server.call(key, {"text": "Jam costs 6."})
    parameters = {"memoryKey": {"__rl": True, "value": key}, "mode": "retrieve-as-tool", "toolDescription": "Prices"}
    document = with_sub_nodes(
        agent_chat(model, key, simple_memory(), version),
        (ai_node("Prices", "vectorStoreInMemory", 1.3, parameters), "tool", "Agent"),
        (model.node("embeddingsOpenAi", "Embeddings"), "embedding", "Prices"),
    )
    server.publish(document)
    model.script = [{"calls": [{"id": "1", "name": "Prices", "arguments": {"input": "Jam"}}]}]
    assert "Jam costs 6." in say(server, key, "How much?").json["output"]


def test_postgres_chat_memory_makes_and_uses_langchains_table(shared_cluster, server, model):
    with relayed(shared_cluster, shared_cluster.database_url) as data:
        parameters, login = (
            {"tableName": "public.Chats", "contextWindowLength": 1},
            credential(server, "postgres", **data),
        )
        server.publish(
            agent_chat(model, "table", ai_node("Memory", "memoryPostgresChat", 1.3, parameters, credentials=login))
        )
        assert history(server, "table", "o'x") == []
        for text in "abc":
            say(server, "table", text, "o'x")
        assert model.prompts[-1] == ["b", "re: b", "c"]
        assert history(server, "table", "o'x")[:2] == [("HumanMessage", "a"), ("AIMessage", "re: a")]
    rows = shared_cluster.column(
        "select (session_id, message ->> 'type', message ->> 'content') from chats order by id"
    )
    assert (len(rows), *rows[:2]) == (6, ("o'x", "human", "a"), ("o'x", "ai", "re: a"))


def test_a_turn_outlives_a_kill_in_its_second_model_call_and_another_instance_remembers_it(
    shared_cluster, server, workers, model, recording_upstream
):
    child = server.publish(chain(called(), http_post("Order", f"{recording_upstream.url}/order")))
    tool = ai_node("order", "toolWorkflow", 2.2, {"description": "Orders.", "workflowId": {"value": child}})
    server.publish(with_sub_nodes(agent_chat(model, "killed", simple_memory(), 3.1), (tool, "tool", "Agent")))
    ordering = {"calls": [{"id": "call_1", "name": "order", "arguments": {"input": "tea"}}]}
    model.script = [ordering, {"text": "Lost.", "stall": 0}, {"text": "Ordered."}]

    turn = shared_cluster.background(say, server, "killed", "Tea, please.")
    eventually(lambda: model.stalled)
    workers[-1].kill()
    shared_cluster.expire_leases(workers[-1])
    workers.append(shared_cluster.start("--role", "worker"))

    assert turn.result().json == {"output": "Ordered."}
    assert ([len(each) for each in model.prompts], recording_upstream.paths) == ([1, 3, 3], ["/order"])
    say(shared_cluster.start("--role", "webhook"), "killed", "And?")
    assert (model.prompts[-1][0], *model.prompts[-1][-2:]) == ("Tea, please.", "Ordered.", "And?")


def test_a_stream_that_a_crash_cuts_goes_on_and_the_turn_is_remembered_once(shared_cluster, server, workers, model):
    server.publish(agent_chat(model, "cut", simple_memory(), 3, responseMode="streaming"))
    say(server, "cut", "a")
    model.script = [{"text": "A ripe old pear.", "stall": 4}, {"text": "A green apple."}]
    message, key = {"sessionId": "s", "chatInput": "b"}, {"idempotency-key": "k"}
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=DEADLINE_SECONDS)) as link:
        link.request("POST", "/webhook/cut/chat", json.dumps(message), key)
        answer = link.getresponse()
        lines = [answer.readline() for _ in range(4)]
        assert "response.streamed" not in shared_cluster.event_types(answer.headers["x-execution-id"])
        workers[-1].kill()
        shared_cluster.expire_leases(workers[-1])
        workers.append(shared_cluster.start("--role", "worker"))
        lines += answer.readlines()

    def words(lines):
        return [part.get("content") or part.get("lines") or part["type"] for part in map(json.loads, lines)]

    assert words(lines) == ["begin", "A ", "ripe ", "old ", 2, "green ", "apple.", "end"]
    assert words(server.call("cut/chat", message, key).body.splitlines()) == ["begin", "A ", "green ", "apple.", "end"]
    assert model.prompts[1:] == [["a", "re: a", "b"]] * 2
    assert [text for _, text in history(server, "cut")] == ["a", "re: a", "b", "A green apple."]


def test_retention_forgets_old_turns_but_keeps_a_store_in_use_and_what_hides_older_messages(
    shared_cluster, server, model
):
    """It comes last, since it removes the other tests' executions."""

    def retain(*age_classes):
        for age_class in age_classes * 2:
            shared_cluster.execute("update onceward.sweeps set after_at = default, after_id = default")
            shared_cluster.on_database(lambda database, name=age_class: sweep(database, name, WEEK))

    failing = managed("kept")
    failing["nodes"].append(node("Fail", "stopAndError", {"errorMessage": "no"}))
    failing["connections"]["add"] = {"main": [[{"node": "Fail", "type": "main", "index": 0}]]}
    for document in (failing, *(vector_store(model, key, key) for key in ("used", "unused"))):
        server.publish(document)
    server.publish(vector_store(model, "use", "used", mode="load"))
    server.call("kept/add", {"text": "of a failure, which is kept for longer"})
    for path in ("kept/replace", "used", "unused"):
        server.execution(server.call(path, {"text": "Tea"}).execution_id)
    shared_cluster.advance_clock(8 * 86400)
    server.call("use", {"text": "?"})

    retain("succeeded")
    rebuild(shared_cluster)
    assert loaded(server, "kept") == ["Tea"]
    retain("failed", "succeeded")
    assert shared_cluster.column("select sum(entries) from onceward.memory") == [1]
    assert len(server.call("use", {"text": "?"}).json) == 1
    shared_cluster.advance_clock(8 * 86400)
    retain("succeeded")
    assert shared_cluster.rows("select from onceward.memory") == []
