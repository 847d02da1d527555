import json
import re
from urllib.parse import quote

import pytest

from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.writes import Entry, Move, Write
from tests.support.console import logged_in, words_of
from tests.support.crashes import copy_of_first_events
from tests.support.waiting import eventually
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    http_post,
    labelling,
    loop,
    split_out,
    wait_for_call,
    webhook,
)

DEAD_COPY = """
    insert into onceward.events
        (stream, at, seq, epoch, version, progress, instance, subject, type, task_state, task_due, facts, data)
    select 'execution:{dead}', at, 1, 1, version, progress, instance, subject, type, task_state, task_due, facts, data
    from onceward.events where stream = 'execution:{original}' and seq = 1;
    insert into onceward.events
        (stream, at, seq, epoch, version, progress, instance, subject, type, task_state, facts, data)
    select stream, at, 2, 1, 1, false, instance, subject, 'task.dead', 'dead', '{{"crashes": 5}}', '{{}}'
    from onceward.events where stream = 'execution:{dead}'
"""


def listed(visitor, query):
    return re.findall(r'class="strong" href="/console/executions/(\d+)"', visitor.page(f"/executions?{query}"))


def dry_run(visitor, workflow_id):
    return re.search(r'name="ids" value="(.*?)"', visitor.page(f"/executions/retry?workflowId={workflow_id}"))[1]


def id_in(path):
    return re.match(r"/executions/(\d+)", path)[1]


def actors(cluster, stream):
    statement = "select type, facts ->> 'actor' as actor from onceward.events where stream = $1 and facts ? 'actor'"
    return {row["type"]: row["actor"] for row in cluster.rows(statement, stream)}


@pytest.mark.parametrize(
    "path",
    [
        "?period=1y",
        *(f"/executions?{name}=%00" for name in ("status", "mode", "workflowId", "scheduleId", "since", "until")),
        "/executions?before=2030-01-01_1",
        "/executions/retry?status=success&since=1h",
        "/executions/1?event=-1",
        "/workflows?name=%00",
        "/workflows?skip=99999999999",
        *(f"/schedules?{name}=%00" for name in ("status", "prefix", "after", "workflowId")),
        "/log?type=%3C",
        "/log?executionId=x",
        "/events/stream?cursor=x",
    ],
)
def test_a_bad_filter_is_named(visitor, path):
    reply, name = visitor.get(path), re.search(r"\?(\w+)", path)[1]
    assert (reply.status, f" {name}: " in words_of(reply.body.decode())) == (400, True)


def test_a_new_installation_says_what_to_do_next(cluster):
    visitor = logged_in(cluster.start("--role", "webhook"))
    for path, advice in {
        "": "No worker is running",
        "/executions": "Nothing has run yet",
        "/executions/retry?since=1h": "Nothing to retry",
        "/workflows": "onceward import",
        "/schedules": "onceward schedules create",
        "/schedules?status=paused": "No schedule matches",
        "/instances": "No call has been repeated",
    }.items():
        assert advice in visitor.text(path)


def test_what_is_not_there_is_a_404(visitor):
    paths = ["/executions/999999", "/schedules/nothing", "/schedules/%00", "/static/../site.py"]
    assert {visitor.get(path).status for path in paths} == {404}


def test_one_search_finds_a_label_a_key_and_an_id(server, visitor):
    workflow_id = server.publish(chain(webhook("search"), labelling("Label", order="={{ $json.body.order }}")))
    labelled = server.call("search", {"order": "470011"}).execution_id
    keyed = server.call("search", {"order": "other"}, {"idempotency-key": "470011"}).execution_id
    assert listed(visitor, "q=+470011") == [keyed, labelled]
    assert listed(visitor, "q=order%3D470011") == listed(visitor, "label=470011") == [labelled]
    assert listed(visitor, f"q=%23{keyed}") == listed(visitor, "idempotencyKey=470011") == [keyed]
    assert listed(visitor, f"workflowId={workflow_id}&since=1h&status=success") == [keyed, labelled]
    for nothing in (f"q={keyed}&status=error", f"workflowId={workflow_id}&until=1h", "q=%00%ED%A0%80", "q=" + "9" * 30):
        assert listed(visitor, nothing) == []


def test_pages_of_executions_leave_none_out(server, visitor):
    workflow_id = server.publish(chain(webhook("many", "onReceived")))
    ids = [server.call("many").execution_id for _ in range(52)]
    older = re.search(r'\?([^"]*)" rel="next"', visitor.page(f"/executions?workflowId={workflow_id}"))[1]
    assert listed(visitor, f"workflowId={workflow_id}") + listed(visitor, older.replace("&amp;", "&")) == ids[::-1]


def test_large_data_is_cut_with_a_note(server, visitor):
    server.publish(chain(webhook("large"), edit_fields("Small", {"ok": True})))
    for size, note in ((300_000, "Cut after 20,000 characters"), (5_000_000, "too large")):
        execution_id = server.call("large", {"text": "x" * size}).execution_id
        for event in (1, 2):
            page = visitor.page(f"/executions/{execution_id}?event={event}")
            assert note in page
            assert len(page) < 50_000


def test_a_long_timeline_is_shown_a_stretch_at_a_time(server, visitor):
    server.publish(loop(webhook("long"), split_out("Split", "body.rows"), body=[edit_fields("Work", {"done": True})]))
    path = f"/executions/{server.call('long', {'rows': list(range(1000, 1250))}).execution_id}"
    assert "Work Succeeded · 250×" in visitor.text(path)  # noqa: RUF001
    assert visitor.page(f"{path}?event=300").count('<a class="step') == 200
    assert 'Input from Loop · 1 item [ { "body.rows": 1148 } ] Output' in visitor.text(f"{path}?event=300")
    assert visitor.get(f"{path}?event=9999").status == 404


def test_every_event_of_a_parent_its_child_and_its_retry_can_be_shown(server, shared_cluster, visitor):
    child = server.publish(chain(called(), edit_fields("Inner", {"a": 1})))
    server.publish(chain(webhook("parent"), call_workflow(child), fail()))
    parent = server.call("parent").execution_id
    retry = id_in(visitor.act(f"/executions/{parent}/retry"))
    server.execution(retry)
    for execution_id in (parent, retry, *listed(visitor, f"workflowId={child}")):
        for seq, event_type in enumerate(shared_cluster.event_types(execution_id), 1):
            assert f'mono">{event_type}</span>' in visitor.page(f"/executions/{execution_id}?event={seq}")
    assert "Child Reused" in visitor.text(f"/executions/{retry}")
    assert f"Run again as #{retry}" in visitor.text(f"/executions/{parent}")
    assert actors(shared_cluster, f"execution:{retry}")["execution.created"] == "key:default"


def test_a_fork_runs_again_from_the_chosen_event(server, shared_cluster, visitor, recording_upstream):
    calls = (http_post(name, f"{recording_upstream.url}/{name}") for name in "ab")
    server.publish(chain(webhook("fork"), *calls))
    original = server.call("fork").execution_id
    last_run = shared_cluster.event_types(original).index("response.sent")
    assert server.execution(id_in(visitor.act(f"/executions/{original}/fork", event=last_run)))["status"] == "success"
    assert recording_upstream.paths == ["/a", "/b", "/b"]
    assert visitor.post(f"/executions/{original}/fork", event=999).status == 404


def test_cancelling_names_the_key_and_is_refused_once_it_has_ended(server, shared_cluster, visitor):
    server.publish(chain(webhook("cancel", "onReceived"), wait_for_call()))
    execution_id = server.call("cancel").execution_id
    server.execution(execution_id, until=["waiting"])
    assert "Wait Waiting" in visitor.text(f"/executions/{execution_id}")
    assert "told to stop" in visitor.text(visitor.act(f"/executions/{execution_id}/cancel"))
    assert server.execution(execution_id)["status"] == "canceled"
    assert actors(shared_cluster, f"execution:{execution_id}") == {"execution.cancel_requested": "key:default"}
    assert visitor.post(f"/executions/{execution_id}/cancel").status == 409


@pytest.mark.parametrize(("action", "status"), [("requeue", "success"), ("discard", "canceled")])
def test_a_dead_letter_needs_attention_until_it_is_dealt_with(server, shared_cluster, visitor, action, status):
    server.publish(chain(webhook(action), edit_fields("Work", {"ok": True})))
    original = server.call(action).execution_id
    (dead,) = shared_cluster.column("select nextval('onceward.execution_ids')")
    shared_cluster.execute(DEAD_COPY.format(original=original, dead=dead))
    assert f'href="/console/executions/{dead}">1 execution · dead letter' in visitor.page("")
    assert f'action="/console/executions/{dead}/{action}"' in visitor.page(f"/executions/{dead}")
    visitor.act(f"/executions/{dead}/{action}")
    assert server.execution(dead, until=[status])
    assert "· dead letter" not in visitor.text("")


def test_a_dead_letter_is_counted_once_and_not_at_all_if_its_workflow_is_deleted(server, shared_cluster, visitor):
    def concerns():
        return re.findall(r"\d+ executions? (?:failed|· dead letter)", visitor.text(""))

    workflow_id = server.publish(chain(webhook("buried")))
    original, before = server.call("buried").execution_id, concerns()
    (dead,) = shared_cluster.column("select nextval('onceward.execution_ids')")
    shared_cluster.execute(DEAD_COPY.format(original=original, dead=dead))
    assert concerns() == [*before, "1 execution · dead letter"]
    # As if it had died just after the deletion, which discards those that it finds.
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    shared_cluster.execute("update onceward.workflows set deleted_at = now() where id = $1", workflow_id)
    assert concerns() == before


def test_the_first_dead_listeners_are_offered_for_requeueing(cluster):
    async def bury(database):
        streams = ["job:other", *(f"trigger:w:listener:{number:02}" for number in range(51))]
        deaths = (Write(stream, [Entry("task.dead")], Move("dead"), after_seq=0) for stream in streams)
        await Log(database, Wakeups(database, "test"), "test").append(*deaths)

    cluster.on_database(bury)
    page = logged_in(cluster.start("--role", "webhook")).get("/instances").body.decode()
    assert re.findall(r'name="stream" value="(.*?)"', page) == [f"trigger:w:listener:{n:02}" for n in range(50)]


def test_a_repeated_call_is_shown_with_its_request_and_key(server, shared_cluster, visitor, recording_upstream):
    server.publish(chain(webhook("repeat"), http_post("Charge", f"{recording_upstream.url}/charge")))
    copy = copy_of_first_events(shared_cluster, server.call("repeat").execution_id, 2)
    server.execution(copy)
    path = re.search(rf'href="/console(/executions/{copy}\?event=\d+)"', visitor.page("/instances"))[1]
    text = visitor.text(path)
    assert f"Attempt 2 {server.name} Took over from dead" in text
    assert f"Idempotency key, both times {recording_upstream.calls[1].key}" in text
    assert "/charge" in text


def test_a_paused_workflow_holds_its_executions(server, shared_cluster, visitor):
    workflow_id = server.publish(chain(webhook("paused", "onReceived"), name="Held back"))
    visitor.act(f"/workflows/{workflow_id}/pause")
    execution_id = server.call("paused").execution_id
    assert "1 execution · its workflow is paused Held back" in visitor.text("")
    assert f"Held back {workflow_id} Paused" in visitor.text("/workflows?name=held")
    visitor.act(f"/workflows/{workflow_id}/resume")
    assert server.execution(execution_id)["status"] == "success"
    assert actors(shared_cluster, f"workflow:{workflow_id}")["workflow.paused"] == "key:default"


def test_a_dry_run_starts_nothing_and_a_second_go_retries_nothing(server, visitor):
    workflow_id = server.publish(chain(webhook("bulk"), fail()))
    for _ in range(2):
        server.call("bulk")
    assert "Retry 2 executions" in visitor.text(f"/executions/retry?workflowId={workflow_id}")
    assert len(listed(visitor, f"workflowId={workflow_id}")) == 2
    ids = dry_run(visitor, workflow_id)
    for expected in ("Retried 2 executions", "Retried 0 executions"):
        assert expected in visitor.text(visitor.act("/executions/retry", ids=ids))
    assert len(listed(visitor, f"workflowId={workflow_id}")) == 4


def test_a_bulk_retry_goes_oldest_first_and_a_stale_page_cannot_retry_again(server, visitor):
    workflow_id = server.publish(chain(webhook("stale"), fail()))
    failed = [server.call("stale").execution_id for _ in range(3)]
    visitor.post("/executions/retry", ids=dry_run(visitor, workflow_id))
    retries = server.api("GET", f"/events?workflowId={workflow_id}&type=execution.created").json["data"][3:]
    assert [each["facts"]["retry_of"] for each in retries] == failed

    path = f"/executions/{failed[0]}"
    assert visitor.post(f"{path}/retry").status == 409
    visitor.act(f"{path}/retry", again=re.search(r'name="again" value="(\d+)"', visitor.page(path))[1])


@pytest.mark.parametrize("in_bulk", [False, True])
def test_a_retry_takes_an_operators_choices(server, shared_cluster, visitor, in_bulk):
    workflow_id = server.publish(chain(webhook(f"choices-{in_bulk}"), fail()))
    failed = server.call(f"choices-{in_bulk}").execution_id
    page = f"/executions/retry?workflowId={workflow_id}" if in_bulk else f"/executions/{failed}"
    assert re.search('name="newKeys".*name="changedWrites"', visitor.page(page), re.DOTALL)
    path = "/executions/retry" if in_bulk else f"{page}/retry"
    visitor.post(path, ids=failed, newKeys="on", changedWrites="keep")
    (seeded,) = shared_cluster.column(
        "select data from onceward.events where type = 'execution.seeded' and subject = $1", workflow_id
    )
    assert json.loads(seeded)["options"] == {"new_keys": True, "changed_writes": "keep"}


def test_a_node_that_waits_shows_its_input(server, visitor):
    server.publish(chain(webhook("held", "onReceived"), edit_fields("Note", {"word": "sesame"}), wait_for_call()))
    waiting = server.execution(server.call("held").execution_id, until=["waiting"])
    assert re.search("Input from Note.*sesame", visitor.text(f"/executions/{waiting['id']}"))


def test_a_schedule_can_be_run_backfilled_and_paused(server, visitor):
    name, target = "new year?#", {"workflowId": server.publish(chain(called()))}
    rule = {"kind": "cron", "expression": "0 9 1 1 *", "timezone": "Asia/Tokyo"}
    assert server.api("POST", "/schedules", {"name": name, "schedule": rule, "target": target}).status == 201
    path = f"/schedules/{quote(name)}"
    assert visitor.page(path).count('title="To come: 1 Jan') == 5
    visitor.act(f"{path}/run")
    visitor.act(f"{path}/backfill", **{"from": "2020-01-01T09:00", "to": "2020-01-01T09:01", "zone": "Asia/Tokyo"})
    eventually(lambda: re.search("by hand.* 1 Jan 2020, 09:00:00 Succeeded .* by a backfill", visitor.text(path)))
    assert "Paused" in visitor.text(visitor.act(f"{path}/pause"))
    assert "Active" in visitor.text(visitor.act(f"{path}/resume"))
