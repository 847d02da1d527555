import json

import pytest

from app.services.workflow_tests.comparing import differences
from app.services.workflow_tests.mocks import is_url_of
from tests.conformance.upstream import Script, scripted
from tests.support.cluster import onceward
from tests.support.tool_users import code_tool, model_credential, with_agent
from tests.support.workflows import call_workflow, called, chain, edit_fields, fail, http_post, node, wait, webhook

DAY = 86400


@pytest.fixture
def run_test(tmp_path):
    """Gives the failures. The exit code must agree with them."""

    def run(workflow, test, child=None, **settings):
        for name, content in (("flow", workflow), ("flow.test", test), ("child", child or workflow)):
            (tmp_path / f"{name}.json").write_text(
                json.dumps({"id": name, **content} if name != "flow.test" else content)
            )
        arguments = tmp_path / "flow.json", "--test", tmp_path / "flow.test.json", *["--with", tmp_path] * bool(child)
        done = onceward("run", *arguments, data_dir=tmp_path / "data", **settings)
        assert done.stdout, done.stderr
        failures = json.loads(done.stdout)["failures"]
        assert done.returncode == bool(failures)
        return failures

    return run


def with_key(call, kind="httpQueryAuth", name="Shop"):
    call["parameters"] |= {"authentication": "genericCredentialType", "genericAuthType": kind}
    return call | {"credentials": {kind: {"name": name}}}


def test_mocks_answer_in_turn_and_every_wait_is_skipped_but_still_passes(run_test):
    charge = with_key(http_post("Charge", "={{ $vars.SHOP }}/charge", "={{ {order: $json.order, note: 'x'} }}"))
    charge |= {"retryOnFail": True, "waitBetweenTries": 5000}
    child = chain(called(), wait("Minute", 60), wait("Days", 3 * DAY))
    stamp = edit_fields("Stamp", {"day": "={{ $now.toISODate() }}", "paid": "={{ $json.paid }}"})
    mock = {"method": "post", "url": "http://127.0.0.1:1/charge?key=k3y", "request": {"order": 7}}
    test = {
        "now": "2020-02-27T12:00:00Z",
        "pins": {"Read": [{"order": 7}]},
        "variables": {"SHOP": "http://127.0.0.1:1"},
        "credentials": {"Shop": {"name": "key", "value": "k3y"}},
        "http": [mock | {"status": 503}, mock | {"body": {"paid": "yes"}}],
        "expect": {"output": [{"day": "2020-03-01", "paid": "yes"}], "nodes": {"Charge": [{"paid": "<any>"}]}},
    }
    assert run_test(chain(called(), node("Read", "teleport"), charge, call_workflow("child"), stamp), test, child) == []


def test_nothing_unmocked_is_sent_and_each_difference_is_named(run_test, recording_upstream):
    goes_on = {"onError": "continueRegularOutput"}
    call = http_post("Call", f"{recording_upstream.url}/a", '={{ {"n": 2} }}', **goes_on)
    call = with_key(call, "oAuth2Api", "Signed in")
    query = {"operation": "executeQuery", "query": "select 1"}
    read = node("Read", "postgres", query, version=2.5, credentials={"postgres": {"name": "Db"}}, **goes_on)
    test = {
        "credentials": {"Db": {"host": "127.0.0.1", "port": int(recording_upstream.url.rpartition(":")[2])}},
        "http": [{"method": "POST", "url": "*/a", "request": {"n": 1}}],
        "expect": {"output": [{"is": True}]},
    }
    assert run_test(chain(called(), call, read, edit_fields("End", {"is": 1})), test) == [
        f"POST {recording_upstream.url}/a is not mocked; http[0].request.n: expected 1, but got 2",
        "a node tried to connect to 127.0.0.1, and only HTTP can be mocked; pin that node",
        "http[0]: POST */a was expected, and did not come",
        "output[0].is: expected true, but got 1",
    ]
    assert recording_upstream.calls == []


def test_numbers_need_no_quotes_items_need_not_be_objects_and_an_expected_error_implies_its_status(run_test):
    test = {
        "variables": {"PAGE": 2},
        "http": [{"method": "POST", "url": "*/2", "headers": {"x-total": 2}, "body": [1, 2]}],
        "expect": {"error": "out of stock", "nodes": {"List": [1, "<any>"]}},
    }
    assert run_test(chain(called(), http_post("List", "=https://shop.invalid/{{ $vars.PAGE }}"), fail()), test) == []


def test_a_misspelt_field_is_refused_and_does_not_pass(tmp_path):
    (file := tmp_path / "a.test.json").write_text('{"expect": {"outputs": []}}')
    done = onceward("run", "examples/hello.json", "--test", file)
    assert (done.returncode, "expect.outputs: is not a field" in done.stderr) == (1, True)


def test_a_stored_turn_of_an_agent_becomes_a_test_without_its_secrets(
    packaged_server, shared_cluster, packages_dir, recording_upstream, run_test
):
    server = packaged_server
    model = server.api("POST", "/credentials", model_credential("https://api.openai.com/ours")).json["id"]
    key = {"name": "Shop", "type": "httpQueryAuth", "data": {"name": "key", "value": "the-shop-key"}}
    bot = {"name": "Bot", "type": "telegramApi", "data": {"accessToken": "1:the-bot-key"}}
    assert [server.api("POST", "/credentials", each).status for each in (key, bot)] == [200, 200]
    message = {"chatId": "1", "text": "={{ $json.output }}", "additionalFields": {"appendAttribution": False}}
    tell = node("Tell", "telegram", message, version=1.2, credentials={"telegramApi": {"name": "Bot"}})
    note = with_key(http_post("Note", recording_upstream.url, "={{ $json }}"))
    child = server.publish(chain(called(), edit_fields("Set", {"from": "child"})))
    tools = [code_tool("stock", "return '3'")]
    workflow = with_agent(webhook(), "={{ $json.body.q }}", model, tools, tell, call_workflow(child), note, version=2.2)
    server.publish(workflow)
    uses = {"model": {"calls": [{"id": "1", "name": "stock", "arguments": {"input": "ink"}}]}}
    with scripted(Script([uses, {"model": {"text": "Three."}}, {"json": {"ok": True, "result": {}}}])):
        reply = server.call(body={"q": "Any ink?"}, headers={"authorization": "Bearer the-caller-key"})
    assert reply.status == 200

    made = shared_cluster.command("make-test", reply.execution_id, packages_dir=packages_dir).stdout
    assert [name for name in ("model", "shop", "bot", "caller") if f"the-{name}-key" in made] == []
    test = json.loads(made)
    assert (len(test["http"]), test["http"][2]["request"]["text"]) == (4, "Three.")
    assert run_test(workflow, test, packages_dir=packages_dir) == []
    assert len(recording_upstream.calls) == 1


@pytest.mark.parametrize("problem", ["no such order", "the-echoed-key is wrong"])
def test_a_failed_execution_becomes_a_test_that_passes(packaged_server, shared_cluster, run_test, problem):
    server = packaged_server
    key = {"name": problem[:2], "type": "httpQueryAuth", "data": {"name": "key", "value": "the-echoed-key"}}
    assert server.api("POST", "/credentials", key).status == 200
    path = f"shop-{key['name']}"
    for name, status in ((f"{path}-read", 200), (f"{path}-charge", 400)):
        headers = {"entries": [{"name": "content-type", "value": "application/json"}]}
        body = json.dumps({"problem": problem if status == 400 else None}, indent=2)
        options = {"responseCode": status, "responseHeaders": headers}
        answer = node("Answer", "respondToWebhook", {"respondWith": "text", "responseBody": body, "options": options})
        server.publish(chain(webhook(name, "responseNode"), answer))
    read = http_post("Read", f"{server.url}/webhook/{path}-read")
    read["parameters"]["options"] = {"response": {"response": {"responseFormat": "text"}}}
    charge = with_key(http_post("Charge", f"{server.url}/webhook/{path}-charge", "={{ $json }}"), name=key["name"])
    workflow = chain(called(), read, charge)
    server.execution(execution := server.begin(server.publish(workflow)))
    made = shared_cluster.command("make-test", execution).stdout
    assert "the-echoed-key" not in made
    assert [each["status"] for each in json.loads(made)["http"]] == [200, 400]
    assert run_test(workflow, json.loads(made)) == []


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [("http://a/b c", True), ("*/b%20c?y=2&x=*", True), ("http://a/b", False), ("http://a/*?x=2", False)],
)
def test_which_urls_a_mock_answers(pattern, fits):
    assert is_url_of(pattern, "http://a/b%20c?x=1&y=2") == fits


def test_an_output_must_have_exactly_the_expected_fields_and_items():
    assert list(differences([{"a": "<any>", "b": 1}], [{"b": 1.0, "c": None}, {}], "output")) == [
        "output: expected a list of 1, but got one of 2",
        'output[0].a: expected "<any>", but it is missing',
        "output[0].c: not expected, but is null",
    ]
