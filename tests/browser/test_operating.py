"""What an operator does when things have gone wrong."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import click, confirm, log_in, press, shows
from tests.support.cluster import fresh_cluster
from tests.support.forms import form_page, republish, trigger
from tests.support.relay import cuttable
from tests.support.waiting import eventually
from tests.support.workflows import (
    call_workflow,
    called,
    chain,
    edit_fields,
    fail,
    http_post,
    labelling,
    node,
    wait,
    wait_for_call,
    webhook,
)

TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.fixture(scope="module")
def server_without_worker(postgres_url, migrated_template, tmp_path_factory):
    with fresh_cluster(postgres_url, tmp_path_factory.mktemp("idle"), migrated_template) as cluster:
        yield cluster.start("--role", "webhook")


@pytest.fixture(scope="module")
def server(shared_cluster, server_without_worker):
    """Both must be there before the browser takes the event loop."""
    return shared_cluster.start(retain_succeeded="3650d")


def listed(server, workflow_id, status):
    return server.api("GET", f"/executions?workflowId={workflow_id}&status={status}").json["data"]


def open_failures(page):
    page.goto("/console")
    found = re.search(r"(\d+) executions? failed", page.get_by_role("main").inner_text())
    return int(found[1]) if found else 0


def statuses(page):
    return page.locator("tbody td:first-child")


def new_schedule(server, name, rule, **more):
    target = {"workflowId": server.publish(chain(called()))}
    created = server.api("POST", "/schedules", {"name": name, "schedule": rule, "target": target, **more})
    assert created.status == 201, created.body


def test_failures_whose_retries_failed_are_retried_again_and_then_need_no_attention(page, server):
    before = open_failures(page)
    child = server.publish(chain(called(), http_post("Charge", f"{server.url}/webhook/bank")))
    workflow_id = server.publish(chain(webhook("billing"), call_workflow(child)))
    first, *_ = [server.call("billing").execution_id for _ in range(3)]
    for is_down in (True, False):
        assert open_failures(page) == before + 3
        page.goto(f"/console/executions?workflowId={workflow_id}&status=error")
        click(page, "Retry these")
        expect(page.locator("tbody tr")).to_have_count(3)
        press(page, "Retry 3 executions")
        shows(page, "Retried 3 executions")
        if is_down:
            eventually(lambda: len(listed(server, workflow_id, "error")) == 6)
            server.publish(chain(webhook("bank")))
    eventually(lambda: len(listed(server, workflow_id, "success")) == 3)

    assert open_failures(page) == before
    page.goto(f"/console/executions?workflowId={workflow_id}")
    expect(statuses(page)).to_have_text(["Succeeded"] * 3 + ["Mended"] * 6)
    page.goto(f"/console/executions/{first}")
    shows(page, re.compile(r"Run again as\s*#\d+ Failed\s*#\d+ Succeeded"))


def test_a_bulk_retry_takes_what_its_dry_run_showed_and_back_shows_its_result(page, server):
    workflow_id = server.publish(chain(webhook("growing", "onReceived"), wait_for_call(), fail()))
    executions = [server.call("growing").execution_id for _ in range(3)]

    def cancel(execution_id):
        assert server.api("POST", f"/executions/{execution_id}/stop").status in (200, 202)
        server.execution(execution_id)

    cancel(executions[0])
    page.goto(f"/console/executions/retry?workflowId={workflow_id}&status=canceled")
    for each in executions[1:]:
        cancel(each)
    press(page, "Retry 1 execution")
    page.locator("tbody a").first.click()
    shows(page, f"A retry of #{executions[0]}")
    page.go_back()
    shows(page, "Retried 1 execution")
    assert len(server.api("GET", f"/executions?workflowId={workflow_id}").json["data"]) == 4


def test_the_count_of_open_failures_is_what_its_links_show(page, server):
    for path in ("kept", "deleted"):
        workflow_id = server.publish(chain(webhook(path), fail()))
        server.call(path)
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert server.api("DELETE", f"/workflows/{workflow_id}").status == 200
    count = open_failures(page)
    click(page, re.compile(r"\d+ executions? failed"))
    expect(statuses(page)).to_have_count(count)
    page.go_back()
    throughput = page.locator(".chart .number").first.inner_text()
    assert int(throughput) == len(server.api("GET", "/executions?limit=250").json["data"])
    click(page, "Retry failures")
    expect(page.get_by_role("button", name=f"Retry {count} execution")).to_be_visible()


@pytest.mark.parametrize("policy", ["continueRegularOutput", "continueErrorOutput", "stopWorkflow"])
def test_a_node_that_failed_is_never_green_and_its_error_reads_as_it_was_sent(page, server, policy):
    server.publish(chain(webhook(policy), http_post("Ask", f"{server.url}/webhook/nobody", onError=policy)))
    page.goto(f"/console/executions/{server.call(policy).execution_id}")
    click(page, "Ask: Failed" if policy == "stopWorkflow" else "Ask: Failed, went on")
    expect(page.locator(".notice.bad")).to_contain_text('404 - {"code":404,"message":"')


def test_a_fork_and_a_timeout_are_called_by_their_names(page, server):
    workflow_id = server.publish(chain(webhook("slow", "onReceived"), wait("Rest", 30), executionTimeout=1))
    original = server.execution(server.call("slow").execution_id)["id"]
    server.execution(server.api("POST", f"/executions/{original}/fork", {"node": "Webhook"}).json["id"])
    page.goto(f"/console/executions?workflowId={workflow_id}")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("Timed out.*Fork", re.DOTALL))
    page.locator("tbody a").first.click()
    shows(page, f"A fork of #{original}")
    expect(page.locator(".heading")).to_contain_text("Timed out")
    expect(page.locator(".timeline")).to_contain_text(re.compile(r"ust end by \d+ \w{3}( \d{4})?, \d\d:\d\d:\d\d"))


def backfill(page, start, end):
    for label, moment in (("From", start), ("To", end)):
        page.get_by_label(label, exact=True).fill(f"{moment:%Y-%m-%dT%H:%M}")
    confirm(page, "Backfill")


def test_a_backfill_includes_a_minutes_seconds_counts_what_it_starts_and_makes_up_a_miss(page, server):
    minute = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=1)
    new_schedule(server, "payroll", {"kind": "one_off", "at": minute.replace(second=16).isoformat()}, misfire="skip")
    eventually(lambda: server.api("GET", "/schedules/payroll").json["lastMiss"])
    page.goto("/console/schedules/payroll")
    shows(page, "1 run did not start")
    backfill(page, minute - timedelta(minutes=1), minute - timedelta(minutes=1))
    shows(page, "no instant in that range")
    backfill(page, minute, minute)
    shows(page, "Started 1 run.")
    eventually(lambda: server.api("GET", "/schedules/payroll").json["lastRun"])
    backfill(page, minute, minute)
    shows(page, "Started 0 runs. 1 of the range had run already.")
    for path in ("/schedules/payroll", "/schedules?prefix=payroll", ""):
        page.goto(f"/console{path}")
        expect(page.get_by_role("main")).not_to_contain_text(re.compile("did not start|payroll missed|: no worker"))


def test_a_refused_backfill_keeps_its_page_and_a_large_one_keeps_today_in_view(page, server):
    new_schedule(server, "ledger", {"kind": "cron", "expression": "0 9 1 * *", "timezone": "Asia/Tokyo"})
    page.goto("/console/schedules/ledger")
    confirm(page, "Run now")
    eventually(lambda: server.api("GET", "/schedules/ledger").json["lastRun"])
    now = datetime.now(TOKYO)
    backfill(page, now - timedelta(days=1), now + timedelta(days=40))
    expect(page.locator(".notice.bad")).to_contain_text(re.compile(r"the run of 1 \w+( \d+)?, 09:00:00 is not due"))
    backfill(page, datetime(2000, 1, 1, tzinfo=TOKYO), datetime(2004, 4, 2, tzinfo=TOKYO))
    shows(page, "force the backfill")
    page.get_by_label("Force").check()
    confirm(page, "Backfill")  # with the range that was typed before
    shows(page, "Started 52 runs.")
    eventually(lambda: server.api("GET", "/schedules/ledger").json["lastRun"]["instant"].startswith("2004-04"))
    page.reload()
    expect(page.locator("tbody tr").first).to_contain_text("started by hand")
    click(page, "Older runs")
    expect(page.locator("tbody tr")).to_contain_text(["1 Mar 2000", "1 Feb 2000", "1 Jan 2000"])


def test_a_schedule_shows_its_exact_terms_and_back_shows_no_old_notice(page, server):
    bounds = {"startAt": "2090-01-02T03:04:05Z", "endAt": "2091-01-01T00:00:00Z", "jitterSeconds": 61 * 60}
    new_schedule(server, "odd", {"kind": "interval", "seconds": 25 * 3600}, **bounds)
    page.goto("/console/schedules/odd")
    shows(page, re.compile("every 25 h.*Start2 Jan 2090, 03:04:05.*End1 Jan 2091.*Jitterup to 61 min", re.DOTALL))
    confirm(page, "Pause")
    shows(page, "The schedule is paused.")
    press(page, "Resume")
    shows(page, "The schedule is resumed.")
    page.go_back()
    expect(page.locator(".heading")).to_contain_text("Active")
    expect(page.locator(".notice")).to_have_count(0)


def test_a_triggers_schedule_goes_by_its_workflows_name_and_keeps_its_runs(page, server, shared_cluster):
    def nightly(cron):
        rule = {"interval": [{"field": "cronExpression", "expression": cron}]}
        return chain(node("Timer", "scheduleTrigger", {"rule": rule}, version=1.2), name="Nightly report")

    workflow_id = server.publish(nightly("0 3 1 1 *"))
    assert shared_cluster.command("schedules", "run", "Nightly report").returncode == 0
    assert "change the workflow" in shared_cluster.command("schedules", "pause", "Nightly report").stderr
    assert "Nightly report" in shared_cluster.command("schedules", "list", "--prefix", "Nightly").stdout
    eventually(lambda: listed(server, workflow_id, "success"))
    republish(server, workflow_id, nightly("0 4 1 1 *"))
    page.goto("/console/schedules")
    page.get_by_label("Name begins with").fill("nightly")
    press(page, "Filter")
    expect(page.locator("li.schedule")).to_have_count(1)
    click(page, "Nightly report")
    shows(page, re.compile("0 4 1 1 .*started by hand", re.DOTALL))


def test_an_overdue_run_says_that_no_worker_is_up(browser, server_without_worker):
    server = server_without_worker
    new_schedule(server, "late", {"kind": "one_off", "at": (datetime.now(UTC) - timedelta(hours=1)).isoformat()})
    with browser.new_context(base_url=server.url) as context:
        page = log_in(context.new_page())
        click(page, "Schedules")
        expect(page.locator("li.schedule")).to_contain_text("OverdueNo worker is running")
        page.locator("li.schedule a").first.click()
        shows(page, re.compile(r"is overdue\.\s+No worker is running"))


def test_the_live_log_outlasts_a_proxys_502_and_shows_names(page, faults, server, shared_cluster):
    workflow_id = server.publish(chain(webhook("proxied"), name="Behind a proxy"))
    with cuttable(shared_cluster, int(server.url.rpartition(":")[2])) as (port, cut):
        page.goto(f"http://127.0.0.1:{port}/console/log?workflowId={workflow_id}&type=execution.finished")
        ids = [server.call("proxied").execution_id]
        expect(page.locator("tbody tr")).to_have_count(1)
        page.route("**/events/stream?*", lambda route: route.fulfill(status=502))
        with page.expect_response(lambda response: response.status == 502):
            cut()
        ids.append(server.call("proxied").execution_id)
        expect(page.get_by_role("status")).to_have_text("Reconnecting")
        page.unroute("**/events/stream?*")
        expect(page.locator("tbody td.name")).to_have_text([f"#{each} Behind a proxy" for each in reversed(ids)])
        expect(page.get_by_role("status")).to_have_text("Live")
        page.goto("/console")
    faults[:] = [each for each in faults if not each.startswith((f"http://127.0.0.1:{port}/", "Failed to load"))]


def test_search_finds_a_label_however_it_is_typed(page, server):
    server.publish(chain(webhook("label"), labelling("Label", order="4711", token="dG9rZW4="), name="Labelled"))
    server.call("label")
    page.goto("/console/instances")
    for text in ("order 4711", "order: 4711", "Order #4711", "dG9rZW4=", "token=dG9rZW4=", "token dG9rZW4="):
        page.get_by_role("search").get_by_role("textbox").fill(text)
        page.keyboard.press("Enter")
        shows(page, f"matching “{text}”")
        expect(page.locator("tbody tr")).to_contain_text(["Labelled"])


def test_on_a_phone_a_tapped_node_brings_its_data_into_view(page, server):
    server.publish(chain(webhook("phone"), edit_fields("First", {"a": 1}), fail()))
    path = f"/console/executions/{server.call('phone').execution_id}"
    for width, stays_at_the_top in ((375, False), (1280, True)):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(path)
        click(page, "First: Succeeded")
        expect(page.get_by_role("heading", name="First")).to_be_in_viewport()
        assert (page.evaluate("scrollY") == 0) == stays_at_the_top


def test_a_closed_link_says_whether_it_was_answered_expired_or_canceled(page, faults, server):
    def asking(name, **limit):
        fields = {"formTitle": "Approve?", "formFields": {"values": [{"fieldLabel": "Why"}]}}
        ask = node("Ask", "wait", {"resume": "form", **fields, **limit}, version=1.1)
        server.publish(
            chain(webhook(name, "onReceived"), labelling("Link", url="={{ $execution.resumeFormUrl }}"), ask)
        )
        execution = server.execution(server.call(name).execution_id, ["success"] if limit else ["waiting"])
        return execution["id"], "/form-waiting/" + execution["customData"]["url"].partition("/form-waiting/")[2]

    _, answered = asking("answered")
    page.goto(answered)
    press(page, "Submit")
    shows(page, "Form submitted")
    _, expired = asking("expired", limitWaitTime=True, limitType="atSpecifiedTime", maxDateAndTime="2020-01-01T00:00")
    execution_id, canceled = asking("canceled")
    server.api("POST", f"/executions/{execution_id}/stop")
    server.execution(execution_id)
    for link, title in ((answered, "answered already"), (expired, "has expired"), (canceled, "been canceled")):
        assert page.goto(link).status == 410
        expect(page.get_by_role("heading")).to_contain_text(title)
    faults[:] = [each for each in faults if "410" not in each]


def test_a_form_answers_at_once_while_its_workflow_is_paused(page, server):
    single = server.publish(chain(trigger("single", responseMode="lastNode"), edit_fields("Note", {"a": 1})))
    paged = server.publish(chain(trigger("paged"), form_page("Town")))
    for workflow_id, path, text in ((single, "single", "The workflow is paused"), (paged, "paged", "not ready yet")):
        server.api("POST", f"/workflows/{workflow_id}/pause")
        page.goto(f"/form/{path}")
        page.get_by_label("Name").fill("Ann")
        press(page, "Submit")
        shows(page, text)
        page.reload()
        shows(page, text)
        assert len(listed(server, workflow_id, "new")) == 1
    server.api("POST", f"/workflows/{paged}/resume")
    eventually(lambda: listed(server, paged, "waiting"))
    page.reload()
    shows(page, "Town")
