import json
from dataclasses import replace

import pytest

from app.platform.errors import BadInput
from app.services.workflows.files import read_workflows
from app.services.workflows.references import children_first
from tests.support.workflows import chain, edit_fields, node, webhook

CLEAN = chain(webhook(), edit_fields("Grüße ", {"a": 1}), name="flow")
TEXT = json.dumps(CLEAN, indent=2, ensure_ascii=False)


def read(folder, content, name="flow.json"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return read_workflows([folder / name])


SAME = {
    "bom and crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "windows-1252": TEXT.encode("cp1252"),
    "list": [CLEAN],
    "api answer": {"data": [CLEAN], "nextCursor": None},
    "template": {"workflow": {"id": 9, "nodes": [{"id": 1}], "workflow": CLEAN}},
    "no name": {**CLEAN, "name": None},
    "extra keys": {**CLEAN, "shared": [], "tags": ["a"], "data": {}, "active": True, "meta": None},
    "sticky note": {**CLEAN, "nodes": [{"type": "n8n-nodes-base.stickyNote"}, *CLEAN["nodes"]]},
    "blank ids": {**CLEAN, "nodes": [{**each, "id": "", "webhookId": "", "cid": "x"} for each in CLEAN["nodes"]]},
    "version as text": {
        **CLEAN,
        "nodes": [{**each, "typeVersion": str(each["typeVersion"])} for each in CLEAN["nodes"]],
    },
    "dangling": {
        **CLEAN,
        "connections": {
            "Webhook": {"main": [[{"node": "Grüße "}, {"node": "Gone", "index": 0}], None, []]},
            "Gone": {"main": [[{"node": "Webhook"}]]},
            "Grüße ": {},
        },
    },
}


@pytest.mark.parametrize("shape", SAME)
def test_a_file_as_people_have_it_reads_like_a_clean_one(tmp_path, shape):
    (clean,), (other,) = read(tmp_path / "a", CLEAN), read(tmp_path / "b", SAME[shape])
    assert other.workflow.edges == clean.workflow.edges
    assert replace(other.workflow, connections=[]) == replace(clean.workflow, connections=[])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        ([], "an empty list"),
        ((TEXT + "\nThanks for downloading!").encode(), "Extra data: line"),
        ((TEXT + TEXT).encode(), "Extra data: line"),
        (f"```json\n{TEXT}\n```".encode(), "at '```json'"),
        (TEXT[:-1].encode(), "at its end"),
        ({**CLEAN, "name": "a\0"}, "without NUL"),
        ({"version": "1.0"}, 'a list of "nodes"'),
        ([CLEAN, 3], r"flow\.json\[1\]: a workflow is"),
        (b"[" * 100_000, "nested"),
        ({**CLEAN, "nodes": CLEAN["nodes"] * 2}, "same name"),
        ({**CLEAN, "connections": {"Webhook": {"main": [{"node": "Grüße "}]}}}, "must look like"),
        ({**CLEAN, "settings": "{}"}, "settings: must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        read(tmp_path, content)
    assert "flow.json" in str(refusal.value)


def test_ids_hold_when_a_list_is_reordered(tmp_path):
    documents = [{**CLEAN, "name": "One"}, {**CLEAN, "name": "Two"}, {**CLEAN, "id": 42}]
    before, after = (read(tmp_path, each) for each in (documents, documents[::-1]))
    assert [each.workflow for each in before] == [each.workflow for each in after]
    assert len(before) == 3
    assert "42" in [each.id for each in before]


@pytest.mark.parametrize(("identity", "cause"), [({}, "same file name and no id"), ({"id": "x"}, "same id")])
def test_copies_are_one_workflow_and_different_workflows_never_share_an_id(tmp_path, identity, cause):
    read(tmp_path, {**CLEAN, **identity}, "a/flow.json")
    read(tmp_path, {**CLEAN, **identity, "updatedAt": "later"}, "b/deep/flow.json")
    read(tmp_path, {**CLEAN, "id": "hidden"}, ".git/flow.json")
    assert len(read_workflows([tmp_path])) == 1
    read(tmp_path, {**chain(webhook("other")), **identity}, "c/flow.json")
    with pytest.raises(BadInput, match=rf"a/flow\.json and .*c/flow\.json differ but have the {cause}"):
        read_workflows([tmp_path])


def test_children_come_before_their_parents_and_a_circle_is_no_obstacle(tmp_path):
    def calling(name, child, **settings):
        return {"id": name, **chain(node("Call", "executeWorkflow", {"workflowId": child}), **settings)}

    documents = [
        calling("a", {"__rl": True, "value": "b"}, errorWorkflow="d"),
        calling("b", "c"),
        calling("c", "={{ $json.id }}"),
        calling("d", "elsewhere"),
        calling("x", "y"),
        calling("y", "x"),
    ]
    assert [each.id for each in children_first(read(tmp_path, documents))] == ["c", "b", "d", "a", "y", "x"]
