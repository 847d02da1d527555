from tests.support.workflows import chain, edit_fields, wait, webhook


def test_executions_are_listed_newest_first_in_pages(server):
    workflow_id = server.publish(chain(webhook("paged"), edit_fields("Reply", {"ok": True})))
    made = [server.call("paged").execution_id for _ in range(5)]
    listed, cursor = [], ""
    while cursor is not None:
        page = server.api("GET", f"/executions?workflowId={workflow_id}&limit=2&cursor={cursor}").json
        listed, cursor = [*listed, [each["id"] for each in page["data"]]], page["nextCursor"]
    assert listed == [made[:2:-1], made[2:0:-1], made[:1]]


def test_stopping_cancels_a_waiting_execution_once(server):
    server.publish(chain(webhook("stopped", "onReceived"), wait("Wait", 3600), edit_fields("After", {"ok": True})))
    execution_id = server.call("stopped").execution_id
    server.execution(execution_id, until=["waiting"])
    assert server.api("POST", f"/executions/{execution_id}/stop").status in (200, 202)
    execution = server.execution(execution_id)
    assert (execution["status"], execution["waitTill"]) == ("canceled", None)
    assert "After" not in execution["data"]["resultData"]["runData"]
    assert server.api("POST", f"/executions/{execution_id}/stop").status == 409


def test_deleting_a_workflow_cancels_and_hides_its_executions_and_keeps_their_events(server, shared_cluster):
    workflow_id = server.publish(chain(webhook("deleted", "onReceived"), wait("Wait", 3600)))
    execution_id = server.call("deleted").execution_id
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert server.api("DELETE", f"/workflows/{workflow_id}").status == 200
    shared_cluster.wait_for_event(execution_id, "execution.finished")
    assert server.api("GET", f"/executions/{execution_id}").status == 404
    assert execution_id not in [each["id"] for each in server.api("GET", "/executions").json["data"]]
