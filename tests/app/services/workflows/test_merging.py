import json

import pytest

from app.services.workflows.importing import KEPT_OWN_SETTINGS
from app.services.workflows.merging import updated
from tests.support.workflows import called, chain, webhook

OWN = {"idempotencyKeys": False, "priority": 1}
SETTINGS = {"timezone": "Europe/Berlin", "onceward": OWN}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, SETTINGS),
        ({}, SETTINGS),
        ({"timezone": "UTC"}, {"timezone": "UTC", "onceward": OWN}),
        ({"timezone": None}, {"onceward": OWN}),
        ({"onceward": {"priority": 2}}, SETTINGS | {"onceward": OWN | {"priority": 2}}),
        ({"onceward": {"priority": None}}, SETTINGS | {"onceward": {"idempotencyKeys": False}}),
        ({"onceward": {}}, SETTINGS | {"onceward": {}}),
        ({"onceward": None}, {"timezone": "Europe/Berlin"}),
    ],
)
def test_a_setting_goes_only_on_purpose(given, expected):
    assert updated({"settings": SETTINGS}, {"settings": given})["settings"] == expected


def test_the_graph_is_replaced_and_other_fields_stay():
    stored = {"name": "A", "nodes": [1], "connections": {"a": 1}, "pinData": {"a": []}, "settings": {}}
    assert updated(stored, {"nodes": []}) == {"name": "A", "nodes": [], "pinData": {"a": []}, "settings": {}}


def test_a_signature_check_outlasts_an_update_and_an_import(server, shared_cluster, tmp_path):
    server.api("POST", "/credentials", {"name": "Sender", "type": "crypto", "data": {"hmacSecret": "s"}})
    signed = {"webhookSignature": {"scheme": "github", "credential": "Sender"}}
    workflow_id = server.publish(chain(webhook(), timezone="Europe/Berlin", onceward=signed))
    refused = server.call().status
    assert refused in (401, 403)

    saved = server.api("PUT", f"/workflows/{workflow_id}", chain(webhook(), executionTimeout=5)).json
    assert (saved["settings"]["timezone"], server.call().status) == ("Europe/Berlin", refused)
    assert server.api("PUT", f"/workflows/{workflow_id}", chain(webhook())).json["versionId"] == saved["versionId"]

    file = tmp_path / "exported.json"
    file.write_text(json.dumps(chain(webhook()) | {"id": workflow_id}))
    for flags in ([], ["--replace"]):
        assert KEPT_OWN_SETTINGS in shared_cluster.command("import", file, "--publish", *flags).stdout
        assert server.call().status == refused
    loading = shared_cluster.start("--load", file)
    assert (loading.call().status, len(loading.logged(KEPT_OWN_SETTINGS))) == (refused, 1)

    file.write_text(json.dumps(chain(webhook(), onceward={}) | {"id": workflow_id}))
    assert KEPT_OWN_SETTINGS not in shared_cluster.command("import", file, "--publish").stdout
    assert server.call().status == 200


def test_another_workflow_that_takes_over_an_id_inherits_nothing(server, shared_cluster, tmp_path):
    workflow_id, file = server.create(chain(webhook("old"), onceward=OWN)), tmp_path / "other.json"
    file.write_text(json.dumps(chain(called(), name="Other") | {"id": workflow_id}))
    assert shared_cluster.command("import", file, "--replace").returncode == 0
    assert "onceward" not in server.api("GET", f"/workflows/{workflow_id}").json["settings"]
