import json

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.platform.errors import Refusal
from tests.support.cluster import environment
from tests.support.workflows import chain, edit_fields, node, webhook

MANUAL = chain(node("Start", "manualTrigger"), edit_fields("Set", {"text": "é\0\ud800"}))
CALL = node(
    "Call",
    "httpRequest",
    {"url": "http://127.0.0.1:1", "authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"},
    credentials={"httpHeaderAuth": {"id": "7", "name": "Billing"}},
)
NEEDY = chain(webhook("needy"), CALL, errorWorkflow="alarm")
UNSUPPORTED = chain(webhook("odd"), node("Mystery", "teleport"), node("Future", "set", version=99))


@pytest.fixture
def write(tmp_path):
    def write(name, document):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write


def command(*arguments, **settings):
    return CliRunner().invoke(cli, list(map(str, arguments)), env=environment(**settings), catch_exceptions=False)


@pytest.fixture
def onceward(cluster):
    return lambda *arguments: command(*arguments, **cluster.settings).stdout


def test_check_lists_needs_and_fails_only_for_what_cannot_run(write, tmp_path):
    files = [write("manual.json", {**MANUAL, "id": "same"}), write("needy.json", {**NEEDY, "id": "same"})]
    result = command("check", *files, data_dir=tmp_path / "data")
    assert result.exit_code == 0
    assert 'needs the httpHeaderAuth credential "Billing"\n  needs the error workflow alarm' in result.stdout
    assert not (tmp_path / "data").exists()

    write("odd.json", UNSUPPORTED)
    write("a-list.json", {"no": "workflow"})
    result = command("check", tmp_path)
    assert result.exit_code == 1
    for part in ('"Mystery": the node type', '"Future": version 99', "a-list.json: a workflow is", "2 of 4 can run"):
        assert part in result.stdout


def test_import_makes_drafts_updates_them_and_publishes_only_when_asked(cluster, onceward, write, tmp_path):
    write("manual.json", MANUAL)
    write("needy.json", {**NEEDY, "active": True})
    first = onceward("import", tmp_path)
    assert first.count("created") == 2
    assert 'credential "Billing" does not exist' in first
    assert "the error workflow alarm is missing" in first
    assert cluster.column("select path from onceward.webhook_routes") == []

    assert onceward("import", tmp_path, "--publish").count("unchanged") == 2
    assert cluster.column("select path from onceward.webhook_routes") == ["needy"]

    assert "updated" in onceward("import", write("needy.json", chain(webhook("moved"), CALL)))
    assert cluster.column("select path from onceward.webhook_routes") == ["needy"]
    assert cluster.column("select count(*) from onceward.workflows where id <> '~http'") == [2]


def test_import_is_all_or_nothing(cluster, onceward, write, tmp_path):
    write("a.json", {**NEEDY, "id": "a"})
    write("b.json", {**UNSUPPORTED, "id": "b"})
    with pytest.raises(Refusal, match=r"b\.json: node \"Mystery\""):
        onceward("import", tmp_path, "--publish")
    assert cluster.column("select id from onceward.workflows where id <> '~http'") == []
    assert '"Mystery": the node type' in onceward("import", tmp_path)


def test_references_survive_or_are_listed_as_missing(onceward, write):
    call = node("Child", "executeWorkflow", {"workflowId": {"__rl": True, "value": "z"}}, version=1.2)
    parent = write("parent.json", {"id": "a", **chain(webhook(), call, errorWorkflow="y")})
    child = write("child.json", {"id": "z", **chain(node("Called", "executeWorkflowTrigger"), errorWorkflow="DEFAULT")})
    handler = write("handler.json", {"id": "y", **chain(node("Failed", "errorTrigger"))})
    assert "the sub-workflow z is missing" in onceward("import", parent)
    report = onceward("import", parent, child, handler, "--publish")
    assert (report.count(", published"), "is missing" in report) == (3, False)


def test_import_does_not_take_a_stranger_for_an_update(onceward, write):
    onceward("import", write("billing/workflow.json", NEEDY))
    stranger = write("crm/workflow.json", MANUAL)
    with pytest.raises(Refusal, match="shares no node"):
        onceward("import", stranger)
    assert "updated" in onceward("import", stranger, "--replace")


def test_an_export_round_trips(onceward, write, tmp_path):
    documents = [{"id": "manual", **MANUAL, "pinData": {}}, {"id": "needy", **NEEDY}]
    onceward("import", write("all.json", documents), "--publish")
    assert json.loads(onceward("export")) == documents
    assert json.loads(onceward("export", "manual")) == documents[0]
    assert json.loads(onceward("export", "--published")) == documents[1:]
    onceward("export", "--to", tmp_path / "out")
    assert onceward("import", tmp_path / "out").count("unchanged") == 2
    with pytest.raises(Refusal, match="no workflow absent"):
        onceward("export", "absent")
