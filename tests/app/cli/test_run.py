import json
from datetime import UTC, datetime

import pytest

from app.platform.errors import BadInput
from app.services.workflows.entry import chosen_trigger, first_outputs
from engine.model.parsing import parse_workflow
from engine.nodes.registry import node_types
from tests.support.cluster import onceward
from tests.support.workflows import chain, edit_fields, graph, node, webhook

CALLED = node("Called", "executeWorkflowTrigger")


def calling(workflow_id):
    return node("Child", "executeWorkflow", {"workflowId": workflow_id})


def saved(folder, document, name="flow.json"):
    (folder / name).write_text(json.dumps(document))
    return folder / name


def test_it_needs_no_set_up_and_leaves_nothing(tmp_path):
    result = onceward("run", "examples/hello.json", "--input", '{"name": "Nathan"}', data_dir=tmp_path / "data")
    assert (result.returncode, result.stderr) == (0, "")
    assert "Nathan" in json.dumps(json.loads(result.stdout)["output"])
    assert not (tmp_path / "data").exists()


def test_a_fragment_without_a_trigger_runs_and_its_failure_is_the_exit_code(tmp_path):
    stop = node("Stop", "stopAndError", {"errorMessage": "={{ $json.why }}"})
    file = saved(tmp_path, chain(edit_fields("Set", {"why": "=no {{ $json.what }}"}), stop))
    given = saved(tmp_path, [{"what": "luck"}], "input.json")
    result = onceward("run", file, "--input", f"@{given}", "--full", data_dir=tmp_path / "data")
    printed = json.loads(result.stdout)
    assert (result.returncode, printed["status"], printed["error"]["message"]) == (1, "error", "no luck")
    assert "Set" in printed["runData"]


def test_it_calls_the_sub_workflows_that_it_is_given(tmp_path):
    parent = saved(tmp_path, chain(node("Start", "manualTrigger"), calling("child")))
    saved(tmp_path, {"id": "child", **chain(CALLED, edit_fields("Set", {"from": "child"}))}, "child.json")
    result = onceward("run", parent, "--with", tmp_path, data_dir=tmp_path / "data")
    assert json.loads(result.stdout)["output"] == [{"from": "child"}]


def test_it_ends_at_a_wait_for_a_call(tmp_path):
    file = saved(tmp_path, chain(node("Start", "manualTrigger"), node("Wait", "wait", {"resume": "webhook"})))
    result = onceward("run", file, data_dir=tmp_path / "data")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (1, "unfinished")


def test_it_borrows_a_stored_credential_and_sub_workflow_and_disturbs_nothing(cluster, recording_upstream, tmp_path):
    server = cluster.start("--role", "webhook")
    workflow_id = server.publish(chain(webhook(mode="onReceived")))
    server.call()
    credential = {"name": "Key", "type": "httpQueryAuth", "data": {"name": "key", "value": "secret"}}
    assert server.api("POST", "/credentials", credential).status == 200

    parameters = {
        "method": "POST",
        "url": recording_upstream.url,
        "authentication": "genericCredentialType",
        "genericAuthType": "httpQueryAuth",
    }
    call = node("Call", "httpRequest", parameters, credentials={"httpQueryAuth": "Key"})
    child = server.publish(chain(CALLED, call))
    events = cluster.column("select id from onceward.events")

    every_second = node("Tick", "scheduleTrigger", {"rule": {"interval": [{"field": "seconds", "secondsInterval": 1}]}})
    result = cluster.command("run", saved(tmp_path, {"id": workflow_id, **chain(every_second, calling(child))}))
    assert result.returncode == 0, result.stdout
    assert recording_upstream.paths == ["/?key=secret"]
    assert cluster.column("select id from onceward.events") == events


TRIGGER_TYPES = [name for name, kind in node_types().items() if "Trigger" in str(type(kind[-1]).__mro__)]


@pytest.mark.parametrize("node_type", TRIGGER_TYPES)
def test_a_run_can_begin_at_every_kind_of_trigger(node_type):
    workflow = parse_workflow(chain(node("Start", "noOp") | {"type": node_type}, node("Next", "noOp")))
    assert chosen_trigger(workflow, None).name == "Start"


def test_the_trigger_is_the_manual_one_or_must_be_named():
    several = [webhook(), node("Tick", "scheduleTrigger")]
    workflow = parse_workflow(graph(several, []))
    with pytest.raises(BadInput, match='--trigger: "Webhook", "Tick"'):
        chosen_trigger(workflow, None)
    assert chosen_trigger(workflow, "Tick").name == "Tick"
    assert chosen_trigger(parse_workflow(graph([*several, node("Hand", "manualTrigger")], [])), None).name == "Hand"
    assert chosen_trigger(parse_workflow(graph([node("Oops", "errorTrigger"), webhook()], [])), None).name == "Webhook"
    with pytest.raises(BadInput, match="JSON object"):
        first_outputs(workflow, workflow.nodes["Tick"], [1], datetime.now(UTC), "UTC")
