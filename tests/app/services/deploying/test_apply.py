import errno
import json
import os
import subprocess

import pytest

from app.platform.errors import BadInput
from app.services.deploying.applying import is_within
from app.services.deploying.diffs import diff
from app.services.deploying.folders import origin_of, read_definitions, repository_of
from app.services.workflows.files import read_workflows
from tests.support.cluster import API_KEY, onceward
from tests.support.workflows import call_workflow, called, chain, edit_fields, manual, node, webhook

YEARLY = {"kind": "cron", "expression": "0 9 1 1 *", "timezone": "UTC"}


def replying(name, answer, path=None):
    return {"id": name, **chain(webhook(path or name), edit_fields("Reply", {"is": answer}), name=name)}


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        file = folder / f"{name}.json"
        file.unlink() if content is None else file.write_text(json.dumps(content), encoding="utf-8-sig")
    return folder


@pytest.fixture
def apply(server):
    """Gives each change by its name, or the refusal."""

    def post(folder, prune=False):
        body = {"definitions": read_definitions([(folder, str(folder))]), "prune": [str(folder)] * prune}
        reply = server.api("POST", "/apply", body)
        return (
            {it["name"]: it["change"] for it in reply.json["changes"]} if reply.status == 200 else reply.json["message"]
        )

    return post


def test_the_command_shows_applies_and_rolls_back_with_only_a_url_and_a_key(server, shared_cluster, tmp_path):
    def command(*arguments):
        done = onceward(*arguments, url=server.url, api_key=API_KEY, data_dir=tmp_path / "none")
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    nightly = {"name": "nightly", "schedule": YEARLY, "target": {"workflowId": "job"}}
    folder = write(
        tmp_path / "flows",
        hello=replying("hello", "=first {{ $vars.PORT }}"),
        job={"id": "job", **chain(manual())},
        schedules=[nightly],
        variables={"PORT": 80},
    )
    assert "4 created, 0 updated" in command("apply", folder)
    assert server.call("hello").json == {"is": "first 80"}
    assert server.api("GET", "/workflows/job").json["active"]

    write(folder, hello=replying("hello", "second"), schedules=[nightly | {"overlap": "skip"}])
    events = shared_cluster.column("select count(*) from onceward.events")
    shown = command("apply", folder, "--dry-run")
    assert '  + nodes.Reply.parameters.assignments.assignments[0].value: "second"' in shown
    assert '  - overlap: "allow"\n  + overlap: "skip"' in shown
    assert shared_cluster.column("select count(*) from onceward.events") == events

    assert "2 updated, 0 retired, 2 unchanged" in command("apply", folder)
    assert server.call("hello").json == {"is": "second"}
    command("workflows", "rollback", "hello")
    assert server.call("hello").json == {"is": "first 80"}
    assert not (tmp_path / "none").exists()


def test_applying_again_writes_nothing_and_undoes_a_change_by_hand(server, shared_cluster, apply, tmp_path):
    schedule = {"name": "ping", "schedule": YEARLY, "target": {"http": {"url": "http://127.0.0.1:1/"}}}
    write(tmp_path, same=replying("same", 1), schedules=schedule, variables={"SAME": "a"})
    apply(tmp_path)
    events = shared_cluster.column("select count(*) from onceward.events")
    assert set(apply(tmp_path, prune=True).values()) == {"unchanged"}
    assert shared_cluster.column("select count(*) from onceward.events") == events
    server.api("POST", "/workflows/same/unpublish")
    server.api("DELETE", "/schedules/ping")
    assert apply(tmp_path) == {"same": "updated", "ping": "created", "SAME": "unchanged"}


SECRET = {"httpHeaderAuth": {"name": "Bank"}}
AUTHENTICATED = {"url": "http://127.0.0.1:1/", "authentication": "genericCredentialType"}
PAST = {"kind": "one_off", "at": "2020-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"z": chain(webhook("z"), edit_fields("Set", {"a": "={{ $('Gone').item }}"}))}, "warning"),
        (
            {
                "z": chain(
                    webhook("z"),
                    node(
                        "Get", "httpRequest", AUTHENTICATED | {"genericAuthType": "httpHeaderAuth"}, credentials=SECRET
                    ),
                )
            },
            '"Bank"',
        ),
        ({"z": replying("z", "={{ $vars.UNSET }}")}, "$vars.UNSET"),
        ({"z": chain(webhook("z"), call_workflow("nobody"))}, "nobody"),
        ({"z": chain(webhook("z"), errorWorkflow="nobody")}, "error workflow nobody"),
        ({"z": chain(webhook("z"), errorWorkflow="whole")}, "error workflow whole has no Error Trigger"),
        ({"z": replying("z", 1, path="whole")}, "belongs to workflow whole"),
        ({"z": replying("whole", 2)}, "is also in"),
        ({"schedules": {"name": "s", "schedule": YEARLY, "target": {"workflowId": "nobody"}}}, "nobody"),
        ({"schedules": {"name": "s", "schedule": PAST, "target": {"workflowId": "whole"}}}, "passed"),
        ({"z.variables": {"not a key": "x"}}, "key: must be"),
        ({"z.variables": {"A": "x", "B": None}}, '["B"]: value: is required'),
    ],
)
def test_one_fault_is_named_and_nothing_is_applied(server, apply, tmp_path, files, named):
    refusal = apply(write(tmp_path, whole=replying("whole", 1), variables={"WHOLE": "1"}, **files))
    assert named in refusal
    assert f"{next(iter(files))}.json" in refusal
    assert server.api("GET", "/workflows/whole").status == 404
    assert b"WHOLE" not in server.api("GET", "/variables").body


def test_pruning_retires_only_what_that_folder_made_and_nothing_that_is_needed(server, apply, tmp_path):
    schedule = {"name": "old", "schedule": YEARLY, "target": {"workflowId": "child"}}
    child = {"id": "child", **chain(called())}
    ours = write(tmp_path / "a", gone=replying("gone", 1), child=child, schedules=schedule, variables={"OLD": "1"})
    apply(ours)
    apply(write(tmp_path / "ab", other=replying("other", 1)))
    by_hand = server.publish(chain(webhook("by-hand"), call_workflow("child")))

    write(ours, gone=None, child=None, schedules=[], variables={}, heir=replying("heir", 2, path="gone"))
    assert f"the workflow {by_hand} needs it" in apply(ours, prune=True)
    assert server.call("gone").json == {"is": 1}
    server.api("POST", f"/workflows/{by_hand}/unpublish")
    assert apply(ours, prune=True) == dict.fromkeys(["gone", "child", "old", "OLD"], "retired") | {"heir": "created"}
    assert (server.call("gone").json, server.call("other").status) == ({"is": 2}, 200)
    assert server.api("GET", "/schedules/old").status == 404
    assert server.api("GET", "/workflows/gone").json["isArchived"]

    write(ours, gone=replying("gone", 1), heir=replying("heir", 2))
    assert apply(ours) == {"gone": "updated", "heir": "updated"}
    assert server.call("gone").json == {"is": 1}


def test_an_error_workflow_keeps_its_trigger_while_anything_outside_the_folder_reports_to_it(server, apply, tmp_path):
    apply(write(tmp_path, ear={"id": "ear", **chain(node("Oops", "errorTrigger"))}))
    by_hand = server.publish(chain(called(), errorWorkflow="ear"))
    schedule = {"name": "told", "schedule": YEARLY, "target": {"workflowId": by_hand}, "errorWorkflow": "ear"}
    server.api("POST", "/schedules", schedule)
    write(tmp_path, ear={"id": "ear", **chain(called())})
    assert f"the error workflow of the workflow {by_hand}" in apply(tmp_path)
    server.api("PUT", f"/workflows/{by_hand}", chain(called(), errorWorkflow=None))
    assert "the error workflow of the schedule told" in apply(tmp_path)
    server.api("PATCH", "/schedules/told", {"target": {"workflowId": "ear"}, "errorWorkflow": None})
    assert apply(tmp_path) == {"ear": "updated"}


def test_a_rollback_is_refused_while_a_variable_that_it_needs_is_pruned(server, apply, tmp_path):
    apply(write(tmp_path, rate=replying("rate", "={{ $vars.OLD_RATE }}"), variables={"OLD_RATE": "19"}))
    apply(write(tmp_path, rate=replying("rate", "21"), variables={}), prune=True)
    refused = server.api("POST", "/workflows/rate/rollback")
    assert (refused.status, "$vars.OLD_RATE" in refused.json["message"]) == (409, True)
    server.api("POST", "/variables", {"key": "OLD_RATE", "value": "19"})
    assert (server.api("POST", "/workflows/rate/rollback").status, server.call("rate").json) == (200, {"is": "19"})


def test_no_variable_and_no_linked_folder_is_passed_over(tmp_path):
    shared = write(tmp_path / "shared", variables=[{"id": "1", "key": "A", "value": 1, "type": "string"}])
    ours = write(tmp_path / "ours", variables={"key": "k", "value": "v", "B": True})
    (ours / "shared").symlink_to(shared)
    (shared / "loop").symlink_to(ours)
    found = [tuple(each["document"].values()) for each in read_definitions([(ours, "ours")])]
    assert found == [("A", "1"), ("key", "k"), ("value", "v"), ("B", "true")]


def test_a_folder_that_cannot_be_read_is_refused_and_not_taken_for_empty(tmp_path, monkeypatch):
    locked, scandir = write(write(tmp_path, variables={}) / "locked"), os.scandir

    def refusing(path):  # root may read a folder of any mode
        if str(path) == str(locked):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(BadInput, match="locked: Permission denied"):
        read_definitions([(tmp_path, "ours")])


def test_a_rollback_never_returns_to_a_version_that_was_rolled_back_or_never_ran(server):
    path = f"/workflows/{server.publish(replying('back', 1))}"

    def roll_back():
        return server.api("POST", f"{path}/rollback").status, server.call("back").json["is"]

    server.api("PUT", path, replying("back", 2))
    server.api("PUT", f"{path}?publishIfActive=false", replying("back", 3))
    server.api("PUT", path, replying("back", 4))
    assert roll_back() == (200, 2)
    server.api("PUT", path, replying("back", 5))
    assert [roll_back() for _ in range(3)] == [(200, 2), (200, 1), (409, 1)]


def test_each_clone_of_a_repository_has_the_same_origin(tmp_path):
    for clone, remote in (("a", "git@example.com:Shop/jobs.git"), ("b", "https://ci:token@example.com/shop/jobs")):
        folder = write(tmp_path / clone / "flows")
        for arguments in (["init", "-q"], ["remote", "add", "origin", remote]):
            subprocess.run(["git", *arguments], cwd=folder.parent, check=True, capture_output=True)
        assert origin_of(folder) == "example.com/shop/jobs/flows"
    assert repository_of("ssh://git@example.com:2222/shop/jobs.git/") == "example.com/shop/jobs"
    assert [is_within(each, ["r/a"]) for each in ("r/a/b/c.json", "r/ab/c.json", "r/a/.b/c.json")] == [
        True,
        False,
        False,
    ]


def test_other_commands_pass_over_the_files_that_hold_no_workflow(tmp_path):
    write(tmp_path, schedules=[], variables={"A": "1"}, **{"a.test": {"expect": {}}, "b.schedules": replying("b", 1)})
    assert [each.id for each in read_workflows([tmp_path])] == ["b"]


def test_a_diff_shows_the_lines_of_a_script_and_no_reordering():
    before, after = (node("Code", "code", {"jsCode": f"a\n{line}\nc"}) for line in "bB")
    assert diff({"nodes": [before, manual()]}, {"nodes": [manual(), after]}) == [
        "- nodes.Code.parameters.jsCode: | b",
        "+ nodes.Code.parameters.jsCode: | B",
    ]
