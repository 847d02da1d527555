import json

import pytest

from tests.support.cluster import last_output, onceward
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, http_post, node, webhook

START = node("Start", "manualTrigger")
COUNT = node(
    "Count", "code", {"jsCode": "const d = $getWorkflowStaticData('global'); d.n = (d.n ?? 0) + 1; return [{n: d.n}]"}
)


def run(server, workflow_id, **body):
    started = server.api("POST", f"/workflows/{workflow_id}/run", body)
    assert started.status == 202, started.body
    return server.execution(started.json["executionId"])


def test_the_draft_runs_in_mode_manual_and_pins_count_only_there(server):
    tell = edit_fields("Tell", {"v": "={{ $json.v }} {{ $execution.mode }}"})
    document = chain(webhook("pins"), edit_fields("Set", {"v": "real"}), tell) | {
        "pinData": {"Set": [{"v": "pin"}], "Gone": 1}
    }
    workflow_id = server.publish(document)
    server.api("POST", f"/workflows/{workflow_id}/pause")
    execution = run(server, workflow_id)
    assert (execution["mode"], last_output(execution)) == ("manual", [{"v": "pin test"}])
    assert last_output(run(server, workflow_id, pinData={})) == [{"v": "real test"}]
    assert last_output(run(server, workflow_id, pinData={"Set": [{"json": {"v": "given"}}]})) == [{"v": "given test"}]
    server.api("POST", f"/workflows/{workflow_id}/resume")
    assert server.call("pins").json == {"v": "real production"}


def test_it_runs_up_to_a_node_on_the_results_of_an_earlier_execution(server, recording_upstream):
    def version(word):
        call = http_post("Call", recording_upstream.url, "={{ $json.body }}")
        return chain(
            webhook("reuse"),
            call,
            edit_fields("Set", {"v": f"={word} {{{{ $json.got.n }}}}"}),
            node("Sheet", "googleSheets", disabled=word == "old"),
        )

    workflow_id = server.publish(version("old"))
    earlier = server.call("reuse", {"n": 7}).execution_id
    server.api("PUT", f"/workflows/{workflow_id}?publishIfActive=false", version("new"))
    assert last_output(run(server, workflow_id, until="Set", reuse=earlier)) == [{"v": "new 7"}]
    assert len(recording_upstream.calls) == 1
    assert last_output(run(server, workflow_id, until="Set", reuse=earlier, input={"n": 8})) == [{"v": "new 8"}]


def test_static_data_is_read_and_not_saved(server):
    seen = node(
        "Seen",
        "removeDuplicates",
        {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "={{ $json.n }}"},
        version=2,
    )
    workflow_id = server.publish(chain(webhook("static"), COUNT, seen))
    assert server.call("static").json == {"n": 1}
    assert [last_output(run(server, workflow_id)) for _ in range(2)] == [[{"n": 2}]] * 2
    assert server.call("static").json == {"n": 2}


def test_no_error_workflow_starts_for_it_or_for_its_retry(server):
    handler = server.publish(chain(node("Oops", "errorTrigger")))
    stop = node("Stop", "stopAndError", {"errorMessage": "no"})
    failed = run(server, server.create(chain(START, stop, errorWorkflow=handler)))
    retried = server.api("POST", f"/executions/{failed['id']}/retry").json
    assert (retried["status"], retried["mode"], retried["retryOf"]) == ("error", "manual", failed["id"])
    assert server.api("GET", f"/executions?workflowId={handler}").json["data"] == []


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({}, 400, "googleSheets"),
        ({"untill": "Set"}, 400, "untill"),
        ({"until": "Nope"}, 400, "Nope"),
        ({"until": 3}, 400, "until"),
        ({"trigger": "Set"}, 400, "Start"),
        ({"until": "Set", "input": [1]}, 400, "JSON object"),
        ({"pinData": {"Nope": []}}, 400, "Nope"),
        ({"pinData": {"Sheet": [1]}}, 400, "Sheet"),
        ({"pinData": {"Sheet": {"json": {}, "binary": {"f": {"data": "a", "mimeType": "a/b"}}}}}, 400, "base64"),
        ({"reuse": "x"}, 400, "reuse"),
        ({"reuse": 999999}, 404, "999999"),
    ],
)
def test_a_wish_that_cannot_be_met_is_named_and_starts_nothing(server, body, status, named):
    workflow_id = server.create(chain(START, edit_fields("Set", {"v": 1}), node("Sheet", "googleSheets")))
    refused = server.api("POST", f"/workflows/{workflow_id}/run", body)
    assert (refused.status, named in refused.json["message"]) == (status, True)
    assert server.api("GET", f"/executions?workflowId={workflow_id}").json["data"] == []


def test_the_command_says_when_no_instance_is_there_and_follows_one_that_is(cluster, recording_upstream):
    front = cluster.start("--role", "webhook")
    workflow_id = front.create(
        chain(
            START,
            edit_fields("Set", {"v": "={{ $json.a }}"}),
            http_post("Call", recording_upstream.url, "={{ $json }}"),
        )
    )
    alone = cluster.command("execute", workflow_id, "--patience", 0)
    assert (alone.returncode, "no instance took the execution" in alone.stderr) == (1, True)

    worker, gate = cluster.start("--role", "worker"), recording_upstream.hold("/")
    command = cluster.background(cluster.command, "execute", workflow_id, "--input", '{"a": "x"}', "--patience", 60)
    (progress,) = eventually(lambda: front.api("GET", "/events?type=node.finished").json["data"])
    assert (progress["facts"]["node"], progress["instance"]) == ("Set", worker.name)
    gate.set()
    result = command.result()
    assert (result.returncode, json.loads(result.stdout)["output"][0]["got"]) == (0, {"v": "x"})
    assert "Set: done" in result.stderr
    assert len(recording_upstream.calls) == 1


@pytest.mark.parametrize(("flags", "expected"), [([], "real manual"), (["--pinned"], "pin manual")])
def test_a_file_runs_on_its_pins_only_when_asked(tmp_path, flags, expected):
    document = chain(START, edit_fields("Set", {"v": "real"}), edit_fields("Tell", {"v": "={{ $json.v }} {{ $mode }}"}))
    (tmp_path / "flow.json").write_text(json.dumps(document | {"pinData": {"Set": [{"json": {"v": "pin"}}]}}))
    result = onceward("run", tmp_path / "flow.json", *flags, data_dir=tmp_path / "data")
    assert json.loads(result.stdout)["output"] == [{"v": expected}]
