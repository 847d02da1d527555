"""An agent's turn, as operators see it: in the API, `show`, the console, SQL, metrics and spans."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from app.services.queries.turns import turns_in
from app.services.telemetry.counts import MOST_MODELS, model_label
from tests.conformance.upstream import Script, scripted
from tests.support.cluster import ROOT
from tests.support.collector import Collector
from tests.support.console import logged_in
from tests.support.scrape import metric
from tests.support.tool_users import MODEL, ai_node, code_tool, model_credential, with_agent, workflow_tool
from tests.support.workflows import called, chain, edit_fields, webhook

PRIVATE = "plum"  # in everything that is said
ANSWER = f"<script>alert(1)</script> {PRIVATE}\n\x1b[2J2. tool forged"


def uses(*names):
    return {"model": {"calls": [{"id": name, "name": name, "arguments": {"input": PRIVATE}} for name in names]}}


@pytest.fixture(scope="module")
def collector():
    with closing(Collector()) as collector:
        yield collector


@pytest.fixture(scope="module")
def server(shared_cluster, packages_dir, services, collector):
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 20}
    return shared_cluster.start(packages_dir=packages_dir, **services, **exporting)


@pytest.fixture(scope="module")
def story(server):
    """A streamed turn uses a workflow and a script that fails, and then the model refuses. Its retry succeeds."""
    credential = server.api("POST", "/credentials", model_credential()).json["id"]
    child = server.publish(chain(called(), edit_fields("Count", {"left": f"3 {PRIVATE}s"}), name="Stock"))
    tools = [workflow_tool("stock", child), code_tool("price", "throw new Error(`no ${query}`)")]
    server.publish(with_agent(webhook(mode="streaming"), "={{ $json.body.q }}", credential, tools, version=2.2))
    refusal = {"status": 400, "json": {"error": {"message": f"Not a {PRIVATE}."}}}
    with scripted(Script([uses("stock"), uses("price"), refusal])):
        failed = server.execution(server.call(body={"q": f"Any {PRIVATE}?"}).execution_id)
    with scripted(Script([{"model": {"text": ANSWER}}])):
        retry = server.api("POST", f"/executions/{failed['id']}/retry", {}).json
    return SimpleNamespace(failed=failed["id"], trace=failed["traceId"], retry=retry["id"], credential=credential)


def test_the_api_lists_each_call_under_its_agent(server, story):
    (turn,) = server.api("GET", f"/executions/{story.failed}/turns?includeData=true").json["data"]
    assert (turn["node"], turn["usage"]) == ("Agent", {"inputTokens": 14, "outputTokens": 6})
    assert [(each["kind"], each["name"], each["status"]) for each in turn["calls"]] == [
        ("model", MODEL, "success"),
        ("tool", "stock", "success"),
        ("model", MODEL, "success"),
        ("tool", "price", "error"),
        ("model", MODEL, "error"),
    ]
    first, stock, second, price, refused = turn["calls"]
    assert (first["input"], first["output"]) == ("user: Any plum?", '→ stock {"input": "plum"}')
    assert (stock["input"], stock["output"]) == ({"input": "plum"}, [{"left": "3 plums"}])
    assert second["input"] == '(2 earlier messages)\ntool: [{"left":"3 plums"}]'
    assert ("no plum" in price["output"], refused["output"]) == (True, "Not a plum.")
    assert server.execution(stock["childId"])["workflowData"]["name"] == "Stock"
    assert all(each["seconds"] > 0 for each in turn["calls"])


def test_a_retry_marks_what_it_reuses_and_counts_none_of_it(server, shared_cluster, story):
    (turn,) = server.api("GET", f"/executions/{story.retry}/turns?includeData=true").json["data"]
    assert [(each["name"], each["reused"], each["usage"]) for each in turn["calls"]] == [
        *((name, True, {}) for name in (MODEL, "stock", MODEL, "price")),
        (MODEL, False, {"inputTokens": 7, "outputTokens": 3}),
    ]
    assert [each["output"] for each in turn["calls"][1::3]] == [[{"left": "3 plums"}], ANSWER]
    (query,) = re.findall(
        r"```sql\n(select workflow_id, model.*?)```", (ROOT / "docs/reference/sql.md").read_text(), re.DOTALL
    )
    assert [[*row.values()][1:] for row in shared_cluster.rows(query)] == [[MODEL, 4, 21, 9]]
    assert shared_cluster.column("select failure from onceward.v_model_calls where failure is not null") == ["400"]
    assert [metric(server, f"onceward_model_{side}_tokens_total", model=MODEL) for side in ("input", "output")] == [
        21,
        9,
    ]
    for name, counts in (("model_calls", [3, 1]), ("tool_calls", [1, 1])):
        assert [metric(server, f"onceward_{name}_total", status=each) for each in ("success", "error")] == counts


def test_show_prints_the_turn_and_the_models_text_as_text(shared_cluster, story):
    printed = shared_cluster.command("show", story.retry).stdout
    assert "Turn of Agent: 7 tokens in, 3 out" in printed
    assert "2. tool stock: reused from an earlier try" in printed
    assert printed.endswith("   output | <script>alert(1)</script> plum\n          | \\x1b[2J2. tool forged\n")
    (turn,) = json.loads(shared_cluster.command("show", story.retry, "--json").stdout)["turns"]
    assert turn["calls"][-1]["output"] == ANSWER


def test_the_console_shows_the_turn_and_never_a_raw_stream(server, shared_cluster, story):
    visitor, path = logged_in(server), f"/executions/{story.retry}"
    child = server.api("GET", f"/executions/{story.failed}/turns").json["data"][0]["calls"][1]["childId"]
    assert f'/console/executions/{child}"' in visitor.page(f"/executions/{story.failed}")
    assert "Not run" not in visitor.text(path)
    assert visitor.text(path).count("Reused from an earlier try") == 4
    for seq in range(1, len(shared_cluster.event_types(story.retry)) + 1):
        page = visitor.page(f"{path}?event={seq}")
        assert "&lt;script&gt;alert(1)&lt;/script&gt; plum" in page
        assert "<script>alert" not in page
        assert "chat.completion.chunk" not in page


def test_a_read_only_key_sees_the_calls_and_nothing_that_was_said(server, shared_cluster, story):
    key = server.api("POST", "/keys", {"name": "reader", "readOnly": True}).json["key"]
    visitor, path = logged_in(server, key), f"/executions/{story.failed}"
    assert server.api("GET", f"{path}/turns?includeData=true", headers={"x-n8n-api-key": key}).status == 403
    listed = server.api("GET", f"{path}/turns", headers={"x-n8n-api-key": key})
    assert listed.json["data"][0]["usage"] == {"inputTokens": 14, "outputTokens": 6}
    assert PRIVATE.encode() not in listed.body
    for seq in range(1, len(shared_cluster.event_types(story.failed)) + 1):
        text = visitor.text(f"{path}?event={seq}")
        assert "14 tokens in, 6 out" in text
        assert PRIVATE not in text


def test_spans_follow_the_conventions_for_generative_ai(collector, story):
    spans = collector.trace(story.trace, executions=2)
    names = {span.id: span.name for span in spans}
    assert sorted((names[span.parent], span.name, span.failed) for span in spans if span.parent) == [
        ("execute Stock", "Count", False),
        ("execute Test", "invoke_agent Agent", True),
        ("execute_tool stock", "execute Stock", False),
        *(("invoke_agent Agent", f"chat {MODEL}", failed) for failed in (False, False, True)),
        ("invoke_agent Agent", "execute_tool price", True),
        ("invoke_agent Agent", "execute_tool stock", False),
    ]
    told = {
        span.name: {name[7:]: value for name, value in span.attributes.items() if name.startswith("gen_ai.")}
        for span in reversed(spans)
    }
    usage = {"usage.input_tokens": 7, "usage.output_tokens": 3}
    assert told[f"chat {MODEL}"] == {
        "operation.name": "chat",
        "provider.name": "openai",
        "request.model": MODEL,
        **usage,
    }
    assert told["execute_tool stock"] == {
        "operation.name": "execute_tool",
        "tool.name": "stock",
        "tool.type": "function",
    }
    assert told["invoke_agent Agent"] == {"operation.name": "invoke_agent", "agent.name": "Agent"}
    assert not any(PRIVATE.encode() in body for body in collector.bodies)


def test_erasure_takes_what_was_said_and_leaves_the_counts(server, story):
    assert server.api("DELETE", f"/executions/{story.retry}").status == 200
    listed = server.api("GET", f"/executions/{story.retry}/turns?includeData=true")
    assert (listed.json["data"][0]["usage"], PRIVATE.encode() in listed.body) == (
        {"inputTokens": 7, "outputTokens": 3},
        False,
    )


@pytest.mark.parametrize("version", [2.2, 3.1])
def test_an_agent_that_is_a_tool_has_its_calls_below_it(server, collector, story, version):
    helper = ai_node("helper", "agentTool", 2.2, {"toolDescription": "Counts.", "text": "Count."})
    document = with_agent(webhook(f"v{version}"), "Go.", story.credential, [helper], version=version)
    document["nodes"] += [document["nodes"][-1] | {"name": "Inner"}, ai_node("Calculator", "toolCalculator", 1, {})]
    for name, kind in (("Inner", "ai_languageModel"), ("Calculator", "ai_tool")):
        document["connections"][name] = {kind: [[{"node": "helper", "type": kind, "index": 0}]]}
    server.publish(document)
    adds = {"model": {"calls": [{"id": "sum", "name": "Calculator", "arguments": {"input": "1 + 1"}}]}}
    with scripted(Script([uses("helper"), adds, {"model": {"text": "Two."}}, {"model": {"text": "Done."}}])):
        execution = server.execution(server.call(f"v{version}").execution_id)

    (turn,) = server.api("GET", f"/executions/{execution['id']}/turns?includeData=true").json["data"]
    found = [(each["name"], each["depth"]) for each in turn["calls"]]
    assert found == [(MODEL, 0), ("helper", 0), (MODEL, 1), ("Calculator", 1), (MODEL, 1), (MODEL, 0)]
    assert [each["output"] for each in turn["calls"][1:4:2]] == [[{"output": "Two."}], "2"]
    spans = collector.trace(execution["traceId"])
    (above,) = (span.id for span in spans if span.name == "execute_tool helper")
    assert [span.name for span in spans if span.parent == above] == [
        f"chat {MODEL}",
        "execute_tool Calculator",
        f"chat {MODEL}",
    ]


def test_a_repeat_is_one_call_and_a_tools_calls_are_under_it():
    tool, usage = "t", {"model": "m", "input_tokens": 5}
    history = [
        ("call.finished", {"key": "before the stretch", "usage": usage}),
        ("step.started", {"key": tool, "kind": "tool", "name": "ask"}),
        ("step.started", {"key": "beside it", "kind": "tool", "name": "wait"}),
        ("call.started", {"key": "no model", "within": tool}),
        ("call.started", {"key": "k", "model": "m", "within": tool}),
        ("call.repeated", {"key": "k"}),
        ("call.finished", {"key": "k", "usage": usage}),
        ("child.started", {"key": "beside it~2/0", "child": "7"}),
        ("node.retrying", {}),
        ("call.reused", {"key": "before the stretch", "model": "m"}),
    ]
    at = datetime.now(UTC)
    first, second = turns_in(SimpleNamespace(type=kind, facts={"node": "A", **facts}, at=at) for kind, facts in history)
    found = [(each.name, each.depth, each.status, each.repeats) for each in first.calls]
    assert found == [
        ("m", 0, "success", 0),
        ("ask", 0, "started", 0),
        ("m", 1, "success", 1),
        ("wait", 0, "started", 0),
    ]
    assert first.calls[-1].child == "7"
    assert (first.tokens, second.tokens, second.calls[0].is_reused) == ({"input_tokens": 10}, {}, True)


def test_only_so_many_models_become_labels_and_none_that_was_refused():
    named = set()
    assert model_label({"model": "made up", "failure": "404"}, named) == "other"
    labels = [model_label({"model": str(number)}, named) for number in (*range(MOST_MODELS + 5), 0)]
    assert (len(set(labels)), labels[-2:]) == (MOST_MODELS + 1, ["other", "0"])
