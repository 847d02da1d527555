import json

import pytest

from app.workflows.merging import updated
from tests.support.workflows import chain, webhook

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
    for settings, status in (({}, refused), ({"onceward": {}}, 200)):
        file.write_text(json.dumps(chain(webhook(), **settings) | {"id": workflow_id}))
        assert shared_cluster.command("import", file, "--publish").returncode == 0
        assert server.call().status == status
