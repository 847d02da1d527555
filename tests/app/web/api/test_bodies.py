"""What holds for the body of every route."""

import json

import pytest

from tests.support.cluster import last_output
from tests.support.workflows import chain, node

AWKWARD = {"z": "\0\ud800", "\udc00": [10**30, None], "a": {"b": 1.5}}
FAR_OFF = {"kind": "one_off", "at": "2999-01-01T00:00:00Z"}


def test_users_json_comes_back_as_it_was_sent(server):
    workflow_id = server.create(chain(node("Start", "manualTrigger")) | {"meta": AWKWARD, "\ud800": 1})
    schedule = {"name": "awkward", "schedule": FAR_OFF, "target": {"workflowId": workflow_id, "input": AWKWARD}}
    server.api("POST", "/schedules/batch", {"schedules": [schedule]})
    started = server.api("POST", f"/workflows/{workflow_id}/run", {"input": AWKWARD}).json

    returned = [
        server.api("GET", f"/workflows/{workflow_id}").json["meta"],
        server.api("PATCH", "/schedules/awkward", {"overlap": "skip"}).json["target"]["input"],
        *last_output(server.execution(started["executionId"])),
    ]

    assert list(map(json.dumps, returned)) == [json.dumps(AWKWARD)] * 3


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/keys", {}, "name: is required"),
        ("/keys", [], "the body must be a JSON object"),
        ("/keys", {"name": "k", "readOnly": "true"}, 'readOnly: must be true or false, not "true"'),
        ("/keys", {"name": "k", "\ud800": 1}, "\\ud800: is not a field here; the fields are name, role, readOnly"),
        ("/schedules/cancel", {"names": ["a", 1]}, "names[1]: must be text, not 1"),
        ("/schedules/cancel", {"names": "a"}, 'names: must be a list, not "a"'),
        ("/schedules/batch", {"schedules": [{"name": "a"}]}, "schedules[0].schedule: is required"),
        ("/schedules/preview", {"schedule": FAR_OFF, "after": 5}, "after: must be a time such as"),
        ("/schedules/preview", {"schedule": FAR_OFF | {"\ud800": 1}}, "schedule.\ud800: is not a field of kind"),
        ("/executions/1/retry", {"changedWrites": "\ud800"}, "changedWrites: must be"),
        ("/executions/retry", {"since": "2030-01-01T00:00Z", "status": []}, "status: is empty"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(server, path, body, message):
    refused = server.api("POST", path, body)
    assert (refused.status, refused.json["message"][: len(message)]) == (400, message)
