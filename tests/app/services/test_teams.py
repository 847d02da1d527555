"""Variables, alerts, and the routes that n8n's clients use. They share one server."""

import json

import pytest
from onceward import Callback, Client

from app.services.queries.jobs import Job
from app.services.queries.status import status
from app.services.telemetry.readings import job_gauges
from engine.inbound.signatures import sign_standard
from engine.model.variables import VariablesUsed
from tests.support.cluster import API_KEY, last_output
from tests.support.triggers import credential
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, fail, node, wait_for_message, webhook

YEARLY = {"kind": "cron", "expression": "0 9 1 1 *", "timezone": "UTC"}
HANDLER = chain(node("Oops", "errorTrigger"))


@pytest.fixture(scope="module")
def server(shared_cluster):
    started = shared_cluster.start(error_workflow="default")
    handler = {"kind": "workflow", "file": "f", "origin": "f", "document": HANDLER | {"id": "default"}}
    assert started.api("POST", "/apply", {"definitions": [handler]}).status == 200
    return started


def heard_by(server, handler, about):
    """The items of an error workflow that mention `about`, once there is one."""

    def heard():
        found = server.api("GET", f"/executions?workflowId={handler}&status=success&includeData=true").json["data"]
        return [item for each in found for item in last_output(each) if about in json.dumps(item)]

    return eventually(heard)


def schedule(server, name, workflow_id, **more):
    body = {"name": name, "schedule": YEARLY, "target": {"workflowId": workflow_id}, **more}
    created = server.api("POST", "/schedules", body)
    assert created.status == 201, created.body
    return created.json


def run(server, name):
    instant = server.api("POST", f"/schedules/{name}/run").json["instant"]
    eventually(lambda: (server.api("GET", f"/schedules/{name}").json["lastRun"] or {}).get("instant") == instant)
    return server.api("GET", f"/schedules/{name}").json["lastRun"]["executionId"]


@pytest.mark.parametrize(
    ("value", "names", "may_be_any"),
    [
        ("={{ $vars.A + $vars?.B + $vars['C'] }}", "ABC", False),
        ("={{ $vars[$json.key] }}", "", True),
        ("={{ $vars.hasOwnProperty('A') }}", "", True),
        ("plain text with $vars.A", "", False),
    ],
)
def test_the_variables_that_a_parameter_reads(value, names, may_be_any):
    assert VariablesUsed.by_parameters({"a": [value]}) == (set(names), may_be_any)


def test_an_execution_records_the_variables_that_it_reads_and_keeps_them(server, shared_cluster):
    variable = server.api("POST", "/variables", {"key": "RATE", "value": "19"}).json
    server.api("POST", "/variables", {"key": "OTHER", "value": ""})
    script = node("Code", "code", {"jsCode": "return [{rate: $vars.RATE, unset: $vars.UNSET ?? null}]"}, version=2)
    workflow = server.publish(chain(called(), wait_for_message("rate"), script))
    first = server.begin(workflow)
    server.execution(first, until=["waiting"])
    assert server.api("PUT", f"/variables/{variable['id']}", {"key": "RATE", "value": "21"}).status == 204
    server.send("rate")
    assert server.result(first)["result"] == [{"rate": "19", "unset": None}]
    server.send("rate")
    assert server.result(server.begin(workflow))["result"] == [{"rate": "21", "unset": None}]
    (read,) = server.api("GET", f"/events?executionId={first}&type=variables.read").json["data"]
    assert read["data"] == {"values": {"RATE": "19", "UNSET": None}}

    assert server.api("POST", "/variables", {"key": "RATE", "value": "1"}).status == 409
    assert [each["key"] for each in server.api("GET", "/variables?state=empty").json["data"]] == ["OTHER"]
    assert [server.api("DELETE", f"/variables/{variable['id']}").status for _ in range(2)] == [204, 404]


def test_a_trigger_reads_variables_before_it_has_an_execution(server):
    server.api("POST", "/variables", {"key": "THANKS", "value": "Danke"})
    server.publish(chain(webhook("thanks", "onReceived", options={"responseData": "={{ $vars.THANKS }}"})))
    assert server.call("thanks").body == b"Danke"


def test_a_failing_job_alerts_its_error_workflow_and_is_unhealthy_until_it_is_mended(server, shared_cluster):
    handler, workflow = server.publish(HANDLER), server.publish(chain(called(), fail()))
    refused = server.api("PATCH", f"/schedules/{schedule(server, 'bill', workflow)['id']}", {"errorWorkflow": workflow})
    assert "has no Error Trigger" in refused.json["message"]
    assert server.api("PATCH", "/schedules/bill", {"errorWorkflow": handler}).json["target"] == {"workflowId": workflow}
    failed = run(server, "bill")
    (alert,) = heard_by(server, handler, workflow)
    assert alert["execution"]["url"] == f"{server.url}/console/executions/{failed}"

    def gauges():
        bad, success = shared_cluster.on_database(lambda database: job_gauges(database, ["bill", "unknown"]))
        return [(each.labels, each.value) for each in bad.samples], success.samples[0].value > 0

    done = shared_cluster.command("status")
    assert (done.returncode, 'The last run of "bill" failed.' in done.stdout) == (1, True)
    assert gauges() == ([({"name": "bill"}, 1)], False)
    server.api("PUT", f"/workflows/{workflow}", chain(called(), node("Fail", "noOp")))
    server.execution(server.api("POST", f"/executions/{failed}/retry", {"loadWorkflow": True}).json["id"])
    assert shared_cluster.on_database(status)["failingJobs"] == []
    server.execution(run(server, "bill"))
    assert gauges() == ([({"name": "bill"}, 0)], True)


def test_a_missed_run_is_reported_once_and_a_deliberate_one_is_not(server, shared_cluster):
    handler, workflow = server.publish(HANDLER), server.publish(chain(called()))
    created = schedule(server, "report", workflow, errorWorkflow=handler)
    soon = schedule(server, "withdrawn", workflow, errorWorkflow=handler, schedule={"kind": "interval", "seconds": 20})
    server.api("PATCH", f"/schedules/{soon['id']}", {"schedule": YEARLY})
    server.api("POST", f"/workflows/{workflow}/unpublish")
    server.api("POST", "/schedules/report/run")
    heard_by(server, handler, created["id"])
    eventually(lambda: not shared_cluster.rows("select from onceward.unreported_misses"))
    (alert,) = heard_by(server, handler, workflow)
    assert (alert["missed"]["reason"], alert["schedule"]["name"]) == ("unpublished", "report")
    assert "its workflow was not published" in alert["execution"]["error"]["message"]
    assert 'The last run of "report" was missed.' in shared_cluster.on_database(status)["problems"]


@pytest.mark.parametrize(("outcomes", "is_failing"), [("", False), ("ffs", False), ("fmfs", True), ("sfff", False)])
def test_a_job_is_failing_after_three_bad_runs(outcomes, is_failing):
    words = {"f": "failed", "m": "missed", "s": "succeeded"}
    assert Job("id", "name", [words[each] for each in outcomes]).is_failing == is_failing


def test_the_default_error_workflow_hears_once_of_a_failure_that_no_other_does(server):
    child = server.publish(chain(called(), fail("from the child")))
    parent = server.publish(chain(called(), call_workflow(child), errorWorkflow="unpublished"))
    server.execution(server.begin(parent))
    heard_by(server, "default", parent)
    assert [each["workflow"]["id"] for each in heard_by(server, "default", "from the child")] == [parent]


def test_an_apply_cannot_silence_the_default_error_workflow(server):
    deaf = {"kind": "workflow", "file": "f", "origin": "f", "document": chain(called()) | {"id": "default"}}
    for body, named in (
        ({"definitions": [deaf]}, "no Error Trigger"),
        ({"definitions": []}, "ONCEWARD_ERROR_WORKFLOW"),
    ):
        assert named in server.api("POST", "/apply", body | {"prune": ["f"], "dryRun": True}).json["message"]


@pytest.mark.parametrize("ending", ["success", "error", "canceled", "crashed"])
def test_a_callback_is_signed_and_tells_of_any_end(server, shared_cluster, recording_upstream, ending):
    secret = "whsec_c2VjcmV0"
    signer = credential(server, "crypto", hmacSecret=secret)["crypto"]["id"]
    last = {"error": fail(), "canceled": wait_for_message("never")}.get(ending, edit_fields(ending, {"a": 1}))
    if ending == "crashed":
        shared_cluster.execute(POISON)
    workflow = server.publish(chain(called(), last))
    execution = server.begin(workflow, callback={"url": recording_upstream.url, "signingCredentialId": signer})
    if ending == "canceled":
        server.execution(execution, until=["waiting"])
        assert server.api("POST", "/executions/stop", {"status": ["running"], "workflowId": workflow}).json == {
            "stopped": 0
        }
        assert server.api("POST", "/executions/stop", {"status": ["waiting"], "workflowId": workflow}).json == {
            "stopped": 1
        }

    def called_back():
        shared_cluster.execute("update onceward.tasks set due_at = onceward.now() where state = 'suspect'")
        return recording_upstream.calls

    (call,) = eventually(called_back)
    body = {"type": "execution.ended", "executionId": execution, "workflowId": workflow, "status": ending}
    assert json.loads(call.body) == body
    (headers,) = recording_upstream.headers
    signed = sign_standard(secret, headers["webhook-id"], headers["webhook-timestamp"], call.body)
    assert headers["webhook-signature"] == signed


def test_the_command_and_the_client_can_ask_for_a_callback(server, shared_cluster, recording_upstream):
    signer = credential(server, "crypto", hmacSecret="whsec_c2VjcmV0")["crypto"]["id"]
    workflow, url = server.publish(chain(called())), recording_upstream.url
    done = shared_cluster.command("start", workflow, "--json", "--callback", url, "--sign-with", signer)
    with Client(server.url, API_KEY) as client:
        started = {json.loads(done.stdout)["executionId"], client.start(workflow, callback=Callback(url, signer)).id}
    eventually(lambda: len(recording_upstream.calls) == 2)
    assert {json.loads(each.body)["executionId"] for each in recording_upstream.calls} == started


POISON = """
    create function poison() returns trigger language plpgsql as 'begin raise exception ''poison''; end';
    create trigger poison before insert on onceward.events for each row
    when (new.type = 'node.finished' and new.facts ->> 'node' = 'crashed') execute function poison()
"""


def test_a_callback_that_could_not_be_signed_is_refused(server):
    path, callback = f"/workflows/{server.publish(chain(called()))}/executions", {"url": "http://127.0.0.1:1/"}
    for given in (callback, callback | {"signingCredentialId": "unknown"}):
        assert server.api("POST", path, {"callback": given}).json["message"].startswith("callback.signingCredentialId")


def test_tags_come_from_an_export_or_the_api_and_filter_workflows(server):
    document = chain(called()) | {"tags": [{"id": "theirs", "name": "billing"}]}
    workflow, eu = server.create(document), server.api("POST", "/tags", {"name": "eu"}).json
    (billing,) = server.api("GET", path := f"/workflows/{workflow}/tags").json
    assert server.api("PUT", path, [{"id": "unknown"}]).status == 404
    assert server.api("PUT", path, [eu, billing]).json == [billing, eu]
    assert server.api("PUT", f"/workflows/{workflow}", document | {"name": "Renamed"}).json["tags"] == [billing, eu]
    assert server.api("PUT", f"/tags/{eu['id']}", {"name": "billing"}).status == 409

    def tagged(names):
        return [each["id"] for each in server.api("GET", f"/workflows?tags={names}").json["data"]]

    assert (tagged("eu,billing"), tagged("eu,us")) == ([workflow], [])
    server.api("DELETE", f"/tags/{eu['id']}")
    assert (tagged("eu"), tagged("billing")) == ([], [workflow])


def test_an_archived_workflow_is_unpublished_and_keeps_its_history(server):
    path = f"/workflows/{server.publish(chain(webhook('archived')))}"
    assert (server.api("POST", f"{path}/archive").json["isArchived"], server.call("archived").status) == (True, 404)
    assert (server.api("POST", f"{path}/publish").status, server.api("PUT", path, chain(called())).status) == (409, 409)
    assert [each["authors"] for each in server.api("GET", f"{path}/history").json["data"]] == ["key:default"]
    assert not server.api("POST", f"{path}/unarchive").json["active"]
    assert server.api("POST", f"{path}/publish").status == 200
