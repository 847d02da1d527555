"""Agents and their tools: waiting, retries, and models that misbehave."""

import json

import pytest

from tests.support.cluster import last_output
from tests.support.services import OPENAI, ai_node, asks_for, attached, credential, model, replying, says
from tests.support.workflows import called, chain, edit_fields, node, split_out, wait_for_message

RETRIES = {"retryOnFail": True, "waitBetweenTries": 0}
DOWN = {"url": OPENAI, "status": 500, "json": {"error": {"message": "overloaded"}}}

in_each_version = pytest.mark.parametrize("version", [2.2, 3.1])


@pytest.fixture
def server(packaged_server):
    return packaged_server


def agent(server, *tools, version=3.1, before=(), options=None, **flags):
    parameters = {"promptType": "define", "text": "={{ $json.ask }}", "options": options or {}}
    document = chain(called(), *before, ai_node("Agent", "agent", parameters, version=version, **flags))
    return attached(attached(document, "Agent", "ai_languageModel", model(server)), "Agent", "ai_tool", *tools)


def script(code="return query", name="echo", **parameters):
    return ai_node(name, "toolCode", {"description": "Does it.", "jsCode": code, **parameters}, version=1.3)


def charge(url, **flags):
    body = "={{ { cents: $fromAI('cents', 'How much', 'number'), at: $now.toMillis() } }}"
    parameters = {"method": "POST", "url": url, "sendBody": True, "specifyBody": "json", "jsonBody": body}
    return node("charge", "httpRequestTool", parameters, version=4.2, **flags)


def run(server, document, given=None):
    return server.execution(server.begin(server.publish(document), given or {"ask": "Go."}))


def told(services):
    """What the model was last told by a tool."""
    return services.to(OPENAI)[-1]["json"]["messages"][-1]["content"]


def error_of(execution):
    return execution["data"]["resultData"]["error"]["message"]


@in_each_version
def test_an_agent_leaves_memory_while_its_workflow_waits_for_days(server, shared_cluster, version):
    name = f"approved {version}"
    child = server.publish(chain(called(), wait_for_message(name), edit_fields("Say", {"approved": True})))
    tool = ai_node("approve", "toolWorkflow", {"description": "Asks.", "workflowId": {"value": child}}, version=2.2)
    with replying(asks_for("approve", {"input": "tea"}), says("Done.")) as services:
        execution_id = server.begin(server.publish(agent(server, tool, version=version)), {"ask": "Go."})
        server.execution(execution_id, until=["waiting"])
        shared_cluster.advance_clock(3 * 86400)
        server.send(name)
        assert last_output(server.execution(execution_id)) == [{"output": "Done."}]
    assert (len(services.calls), json.loads(told(services))) == (2, [{"approved": True}])
    assert shared_cluster.event_types(execution_id).count("child.started") == 1


@in_each_version
def test_a_retry_pays_for_no_finished_call_and_runs_no_tool_again(server, recording_upstream, version):
    with replying(asks_for("charge", {"cents": 5}), DOWN, says("Paid.")) as services:
        ended = run(server, agent(server, charge(f"{recording_upstream.url}/charge"), version=version, **RETRIES))
    assert last_output(ended) == [{"output": "Paid."}]
    assert (len(services.calls), recording_upstream.paths) == (3, ["/charge"])


@in_each_version
def test_a_tool_of_the_package_is_one_step(server, shared_cluster, version):
    with replying(asks_for("Sums", {"input": "6 * 7"}), says("Done.")) as services:
        ended = run(server, agent(server, ai_node("Sums", "toolCalculator"), version=version))
    steps = """
        select facts->>'name' from onceward.events
        where stream = $1 and type = 'step.finished' and facts->>'kind' = 'tool'
    """
    assert "42" in told(services)
    assert shared_cluster.column(steps, f"execution:{ended['id']}") == ["Sums"]


def test_a_retry_asks_again_if_it_was_the_answer_that_failed_the_node(server):
    parameters = {"promptType": "define", "text": "Go.", "hasOutputParser": True}
    document = chain(called(), ai_node("Chain", "chainLlm", parameters, version=1.7, **RETRIES))
    parser = ai_node("Parser", "outputParserStructured", {"jsonSchemaExample": '{"n": 1}'}, version=1.3)
    document = attached(
        attached(document, "Chain", "ai_languageModel", model(server)), "Chain", "ai_outputParser", parser
    )
    with replying(says("No."), says("Never."), says('{"output": {"n": 3}}')):
        assert last_output(run(server, document)) == [{"output": {"n": 3}}]


def test_a_retry_is_handed_the_answer_that_the_models_own_second_try_got(server):
    document = agent(server, script(), **RETRIES)
    document["nodes"][2]["parameters"]["options"]["maxRetries"] = 1
    with replying(DOWN, asks_for("echo", {"input": "x"}), {**DOWN, "status": 400}, says("Done.")) as services:
        run(server, document)
    assert [len(call["json"]["messages"]) for call in services.calls] == [1, 1, 3, 3]


def test_a_retry_is_handed_the_answer_of_the_fallback_model(server):
    spare = model(server, "Spare")
    spare["parameters"]["model"]["value"] = "spare"
    document = attached(agent(server, script(), **RETRIES), "Agent", "ai_languageModel", spare)
    document["connections"]["Spare"]["ai_languageModel"][0][0]["index"] = 1
    document["nodes"][1]["parameters"]["needsFallback"] = True
    with replying(DOWN, asks_for("echo", {"input": "x"}), DOWN, DOWN, says("Done.")) as services:
        run(server, document)
    assert [len(call["json"]["messages"]) for call in services.calls] == [1, 1, 3, 3, 3]


@pytest.mark.parametrize("status", [200, 503])
def test_a_retry_repeats_no_request_of_a_packages_tool_that_the_model_has_heard_from(server, status):
    found = {"url": "en.wikipedia.org/*", "status": status, "json": {"query": {"search": []}}, "repeat": True}
    with replying(asks_for("Wiki", {"input": "Ada"}), found, DOWN, says("Done.")) as services:
        run(server, agent(server, ai_node("Wiki", "toolWikipedia"), **RETRIES))
    assert [call["method"] for call in services.calls] == ["POST", "GET", "POST", "POST"]


def test_the_retry_of_an_agent_that_was_stopped_in_a_tool_does_not_ask_for_that_tool_again(server):
    child = server.publish(chain(called(), wait_for_message("stopped"), edit_fields("Say", {"approved": True})))
    tool = ai_node("approve", "toolWorkflow", {"description": "Asks.", "workflowId": {"value": child}}, version=2.2)
    with replying(asks_for("approve", {"input": "tea"}), says("Done.")) as services:
        first = server.begin(server.publish(agent(server, tool)), {"ask": "Go."})
        server.execution(first, until=["waiting"])
        server.api("POST", f"/executions/{first}/stop")
        server.execution(first)
        second = server.api("POST", f"/executions/{first}/retry", {}).json["id"]
        server.send("stopped")
        server.execution(second)
    assert [len(call["json"]["messages"]) for call in services.calls] == [1, 3]


@pytest.mark.parametrize(
    ("first_reply", "asked"), [(DOWN, ["A", "A", "B"]), (says("No."), ["A", "A", "B", "B"])], ids=["down", "refused"]
)
def test_a_retry_of_a_batch_asks_again_for_an_item_that_failed_before_the_last_answer(
    server, shared_cluster, first_reply, asked
):
    parameters = {"promptType": "define", "text": "={{ $json.ask }}", "hasOutputParser": True, "batching": {}}
    document = chain(
        called(), split_out("Each", "all"), ai_node("Chain", "chainLlm", parameters, version=1.7, **RETRIES)
    )
    parser = ai_node("Parser", "outputParserStructured", {"jsonSchemaExample": '{"n": 1}'}, version=1.3)
    document = attached(document, "Chain", "ai_languageModel", model(server))
    workflow_id = server.publish(attached(document, "Chain", "ai_outputParser", parser))
    good = says('{"output": {"n": 3}}', repeat=True)
    with replying({**first_reply, "contains": "A?!"}, {**good, "contains": "B?!", "held": True}, good) as services:
        execution_id = server.begin(workflow_id, {"all": [{"ask": "A?!"}, {"ask": "B?!"}]})
        shared_cluster.wait_for_event(execution_id, "call.finished")
        services.release.set()
        assert server.execution(execution_id)["status"] == "success"
    assert sorted("A" if "A?!" in json.dumps(call["json"]) else "B" for call in services.calls) == asked


def test_a_summary_counts_tokens_without_a_download(server):
    document = chain(called(), ai_node("Sum", "chainSummarization", {"options": {}}, version=2.1))
    with replying(says("Short.", repeat=True)) as services:
        run(server, attached(document, "Sum", "ai_languageModel", model(server)), {"text": "Long. " * 400})
    assert {call["url"] for call in services.calls} == {OPENAI}


def test_a_tools_own_tries_share_an_idempotency_key(server):
    down, paid = (
        {"url": "pay.example/charge", "status": status, "json": {"paid": status == 200}} for status in (503, 200)
    )
    with replying(asks_for("charge", {"cents": 5}), down, paid, says("Paid.")) as services:
        run(server, agent(server, charge("https://pay.example/charge", **RETRIES)))
    first, second = (call["headers"]["idempotency-key"] for call in services.to("pay.example/charge"))
    assert (first, json.loads(told(services))) == (second, [{"paid": True}])


def test_the_same_call_twice_is_two_calls(server, recording_upstream):
    code = f"await this.helpers.httpRequest({{ method: 'POST', url: '{recording_upstream.url}/ring' }}); return 'rung'"
    with replying(asks_for("echo", {"input": "x"}), asks_for("echo", {"input": "x"}), says("Twice.")) as services:
        run(server, agent(server, script(code)))
    assert json.loads(told(services)) == [{"response": "rung"}]
    assert len({call.key for call in recording_upstream.calls}) == 2


def test_a_tool_sees_the_item_for_which_it_is_called(server):
    tool = script("return `${$('Each').item.json.who} ${$json.who} ${query}`")
    replies = [asks_for("echo", {"input": "x"}, contains=ask) for ask in ("First", "Second")]
    with replying(says("Done.", contains='"role":"tool"', repeat=True), *replies) as services:
        given = {"all": [{"ask": "First", "who": "Ada"}, {"ask": "Second", "who": "Bo"}]}
        run(server, agent(server, tool, before=[split_out("Each", "all")]), given)
    heard = {call["json"]["messages"][0]["content"]: call["json"]["messages"][-1]["content"] for call in services.calls}
    assert ("Ada Ada x" in heard["First"], "Bo Bo x" in heard["Second"]) == (True, True)


@in_each_version
@pytest.mark.parametrize(
    "call", [asks_for("nothing", {}), asks_for("count", {"n": "many"})], ids=["unknown tool", "broken arguments"]
)
def test_a_model_that_keeps_making_a_wrong_call_ends_within_the_limit_and_runs_nothing(
    server, recording_upstream, version, call
):
    code = f"await this.helpers.httpRequest({{ method: 'POST', url: '{recording_upstream.url}/ran' }}); return 'ran'"
    tool = script(code, "count", specifyInputSchema=True, jsonSchemaExample='{"n": 1}')
    with replying({**call, "repeat": True}) as services:
        ended = run(server, agent(server, tool, version=version, options={"maxIterations": 3}))
    said = error_of(ended) if ended["status"] == "error" else last_output(ended)[0]["output"]
    assert any(cause in said.lower() for cause in ("iterations", "schema", "nothing")), said
    assert len(services.calls) <= 4
    assert recording_upstream.calls == []


def test_a_stream_that_stops_midway_is_an_error_and_no_answer(server):
    piece = {"id": "1", "choices": [{"index": 0, "delta": {"role": "assistant", "content": "The total is 1"}}]}
    document = agent(server, version=2.2)
    document["nodes"][0] = node(
        "Start", "webhook", {"httpMethod": "POST", "path": "cut", "responseMode": "streaming"}, version=2.1
    )
    document["nodes"][1]["parameters"]["text"] = "Go."
    server.publish(document)
    with replying({"url": OPENAI, "type": "text/event-stream", "text": f"data: {json.dumps(piece)}\n\n"}):
        answer = server.call("cut")
    assert "stopped before its end" in error_of(server.execution(answer.execution_id))
    assert "error" in [json.loads(line)["type"] for line in answer.body.splitlines()]


def test_a_model_that_does_not_answer_fails_after_its_nodes_timeout(server):
    document = agent(server)
    document["nodes"][2]["parameters"]["options"]["timeout"] = 200
    with replying(says("Late.", held=True)):
        assert "sent nothing for 0.2 s" in error_of(run(server, document))


def test_the_log_grows_with_what_is_new_in_a_conversation(server, shared_cluster):
    def stored_after(rounds):
        replies = [asks_for("echo", {"input": f"{number} {'word ' * 400}"}) for number in range(rounds)]
        with replying(*replies, says("Done.")):
            ended = run(server, agent(server, script(), options={"maxIterations": 30}))
        assert ended["status"] == "success"
        query = "select sum(length(data::text)) from onceward.events where stream = $1"
        return shared_cluster.column(query, f"execution:{ended['id']}")[0]

    assert stored_after(16) < 4.5 * stored_after(4)


def test_the_address_for_an_upload_is_used_with_its_key_and_recorded_without(server, shared_cluster):
    as_file = {"url": "https://files.example/a", "options": {"response": {"response": {"responseFormat": "file"}}}}
    upload = {"resource": "file", "operation": "upload", "inputType": "binary"}
    key = credential(server, "googlePalmApi", apiKey="key-of-gemini")
    document = chain(
        called(),
        node("Get", "httpRequest", as_file, version=4.2),
        ai_node("Up", "googleGemini", upload, credentials=key),
    )
    begun = {"json": {}, "headers": {"x-goog-upload-url": "https://upload.example/to?key=key-of-gemini&id=1"}}
    with replying({"text": "Tea"}, begun, {"json": {"file": {"state": "ACTIVE"}}}) as services:
        assert run(server, document)["status"] == "success"
    assert services.calls[2]["query"] == {"key": "key-of-gemini", "id": "1"}
    assert not shared_cluster.column("select type from onceward.events where data::text like '%key-of-gemini%'")


def test_the_sql_agent_is_refused_by_name(server):
    workflow_id = server.create(chain(called(), ai_node("Agent", "agent", {"agent": "sqlAgent"}, version=1.6)))
    assert "use a Tools Agent" in server.api("POST", f"/workflows/{workflow_id}/publish").json["message"]


@in_each_version
def test_the_old_http_request_tool_serves_each_agent(server, version):
    placeholders = {"values": [{"name": "id", "description": "Which", "type": "string"}]}
    parameters = {
        "toolDescription": "Gets.",
        "url": "https://shop.example/{id}",
        "placeholderDefinitions": placeholders,
    }
    tool = ai_node("get", "toolHttpRequest", parameters, version=1.1)
    with replying(asks_for("get", {"id": "7"}), {"url": "shop.example/7", "text": "Tea"}, says("Done.")) as services:
        run(server, agent(server, tool, version=version))
    assert "Tea" in told(services)
