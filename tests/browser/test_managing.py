"""Workflows, schedules and credentials, managed without a command."""

import json
import re

from playwright.sync_api import expect

from tests.support.browser import click, confirm, log_in, press, shows
from tests.support.cluster import last_output
from tests.support.workflows import called, chain, edit_fields, http_post, node, webhook


def pricing(price):
    return chain(webhook("price"), edit_fields("Price", {"price": price}), name="Pricing") | {"id": "pricing"}


def refused(page, faults, text):
    expect(page.locator(".notice.bad")).to_contain_text(text)
    faults[:] = [each for each in faults if "400" not in each]


def test_a_workflow_is_pasted_checked_uploaded_compared_published_and_rolled_back(page, faults, server):
    page.goto("/console/workflows")
    click(page, "Import")
    area = page.get_by_label("An n8n export")
    area.fill('{"nodes": [')
    press(page, "Check")
    refused(page, faults, "not valid JSON")
    expect(area).to_have_value('{"nodes": [')
    area.fill(json.dumps(chain(webhook("price"), node("Odd", "noSuchType"))))
    press(page, "Check")
    expect(page.get_by_label("Findings")).to_contain_text('node "Odd"')
    expect(page.get_by_role("button", name="Import and publish")).to_have_count(0)
    area.fill(json.dumps(pricing("1 €"), indent=2))
    press(page, "Check")
    shows(page, "finds nothing wrong")
    assert server.api("GET", "/workflows/pricing").status == 404
    press(page, "Import and publish")
    shows(page, "Imported 1 workflow, and published 1.")
    assert server.call("price").json == {"price": "1 €"}

    page.go_back()
    saved = json.dumps(pricing("2 €"), ensure_ascii=False).encode("utf-16")  # as PowerShell saves it
    page.get_by_label("Or a file").set_input_files({"name": "p.json", "mimeType": "text/plain", "buffer": saved})
    press(page, "Check")
    shows(page, "A new version of Pricing")
    press(page, "Import as a draft")
    expect(page.locator(".diff span")).to_have_text([re.compile('^- nodes.Price.*"1 €"'), re.compile(r'^\+ .*"2 €"')])
    page.get_by_label("Graph").get_by_role("link", name="Price").click()
    expect(page.get_by_label("Parameters")).to_contain_text('"2 €"')
    assert server.call("price").json == {"price": "1 €"}
    confirm(page, "Publish the draft")
    shows(page, "The version is published.")
    assert server.call("price").json == {"price": "2 €"}
    confirm(page, "Roll back")
    shows(page, "published again")
    assert server.call("price").json == {"price": "1 €"}
    page.get_by_label("Versions").get_by_role("listitem").filter(has_text="Published").get_by_role("link").click()
    page.get_by_label("Graph").get_by_role("link", name="Price").click()
    expect(page.get_by_label("Parameters")).to_contain_text('"1 €"')


def test_a_page_that_is_out_of_date_does_not_roll_back_a_second_time(page, server):
    workflow_id = server.publish(chain(called(), name="First"))
    for name in ("Second", "Third"):
        server.api("PUT", f"/workflows/{workflow_id}", chain(called(), name=name))
    page.goto(f"/console/workflows/{workflow_id}")
    published = server.api("POST", f"/workflows/{workflow_id}/rollback").json["activeVersionId"]
    confirm(page, "Roll back")
    shows(page, "Nothing was rolled back")
    assert server.api("GET", f"/workflows/{workflow_id}").json["activeVersionId"] == published

    server.api("POST", f"/workflows/{workflow_id}/archive")
    page.goto("/console/workflows")
    expect(page.get_by_role("row").filter(has_text=workflow_id)).to_contain_text("Archived")


def test_a_workflow_is_run_by_hand_and_bad_input_stays_in_its_field(page, server):
    workflow_id = server.publish(chain(called(), edit_fields("Double", {"twice": "={{ $json.n * 2 }}"})))
    for label, button in (("Input for the draft", "Run the draft"), ("Input, as JSON", "Start")):
        page.goto(f"/console/workflows/{workflow_id}")
        page.get_by_label(label).fill('{"n": 1/2')
        press(page, button)
        shows(page, "not valid JSON")
        expect(page.get_by_label(label)).to_have_value('{"n": 1/2')
        page.get_by_label(label).fill('{"n": 21}')
        press(page, button)
        shows(page, "has started")
        assert [int(each["twice"]) for each in last_output(server.execution(page.url.rpartition("/")[2]))] == [42]


def test_a_long_input_that_is_refused_is_one_step_back(page, server):
    page.goto(f"/console/workflows/{server.publish(chain(called()))}")
    page.get_by_label("Input, as JSON").fill(unfinished := '{"text": "' + "long " * 20_000)
    press(page, "Start")
    shows(page, "Go back to change what you typed.")
    page.go_back()
    expect(page.get_by_label("Input, as JSON")).to_have_value(unfinished)


def test_a_schedule_is_previewed_created_changed_and_deleted(page, faults, server):
    page.goto("/console/schedules")
    click(page, "New schedule")
    expect(page.locator("option", has_text="Scheduled HTTP call")).to_have_count(0)
    typed = {"Name": "ping", "Cron expression": "0 25 * * MON", "Time zone": "asia/tokyo", "Start": "2090-01-01"}
    for label, text in (typed | {"Or a URL": "http://127.0.0.1:1/", "Input or body": '{"a": 1}'}).items():
        page.get_by_role("textbox", name=label, exact=True).fill(text)
    press(page, "Save")
    refused(page, faults, "hour")
    page.get_by_label("Cron expression").fill("0 9 * * MON")
    press(page, "Preview")
    expect(page.get_by_label("Preview").get_by_role("listitem")).to_contain_text(
        ["Mon 2 Jan 2090, 09:00:00", "Mon 9 Jan 2090"]
    )
    assert server.api("GET", "/schedules/ping").status == 404
    press(page, "Save")
    shows(page, "The schedule is saved.")
    assert server.api("GET", "/schedules/ping").json["nextRun"] == "2090-01-02T00:00:00.000Z"

    call = {"url": "http://127.0.0.1:1/", "headers": {"a": "b"}, "body": " text\r\n"}
    unseen = {"catchUpLimit": 7, "endAt": "2091-01-01T00:00:00.500Z", "target": {"http": call}}
    server.api("PATCH", "/schedules/ping", unseen)
    click(page, "Edit")
    expect(page.get_by_label("Cron expression")).to_have_value("0 9 * * MON")
    meanwhile = {
        "schedule": {"kind": "cron", "expression": "0 10 * * MON", "timezone": "Asia/Tokyo"},
        "overlap": "skip",
    }
    before = server.api("PATCH", "/schedules/ping", meanwhile).json
    page.get_by_label("Jitter").fill("61m")
    page.get_by_label("Method").select_option("PUT")
    press(page, "Save")
    shows(page, "up to 61 min")
    before["target"]["http"]["method"] = "PUT"
    assert server.api("GET", "/schedules/ping").json == before | {"jitterSeconds": 3660}
    confirm(page, "Delete")
    shows(page, "The schedule is deleted.")
    assert server.api("GET", "/schedules/ping").status == 404


def test_a_credential_is_stored_changed_and_deleted_and_never_shown(page, faults, server, recording_upstream):
    page.goto("/console/credentials")
    click(page, "New credential")
    press(page, "Continue")
    page.get_by_label("Credential's name").fill("Bank")
    page.get_by_label("The header's value").fill("first-secret")
    press(page, "Save")
    refused(page, faults, "data.name")
    page.get_by_label("Where it may be sent").select_option("all")
    page.get_by_label("The header's name").fill("x-key")
    press(page, "Save")
    shows(page, "The credential is stored.")
    call = http_post("Call", recording_upstream.url, credentials={"httpHeaderAuth": {"name": "Bank"}})
    call["parameters"] |= {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"}
    server.publish(chain(webhook("bank"), call))
    server.call("bank")

    click(page, "Edit")
    page.get_by_label("The header's value").fill("second-secret")
    assert "first-secret" not in page.content()
    press(page, "Save")
    shows(page, "The credential is changed.")
    server.call("bank")
    assert [each["x-key"] for each in recording_upstream.headers] == ["first-secret", "second-secret"]
    click(page, "Edit")
    confirm(page, "Delete")
    shows(page, "No credentials yet")


def test_a_viewer_is_offered_nothing_and_sees_no_parameters(browser, server):
    workflow_id = server.publish(chain(webhook("hidden-path")))
    server.api("PUT", f"/workflows/{workflow_id}", chain(webhook("hidden-too")))
    key = server.api("POST", "/keys", {"name": "ann", "role": "viewer"}).json["key"]
    with browser.new_context(base_url=server.url) as context:
        page = log_in(context.new_page(), key)
        for path in ("/workflows", "/schedules", "/credentials", f"/workflows/{workflow_id}"):
            page.goto(f"/console{path}")
            expect(page.locator("main form[method=post], main a.button")).to_have_count(0)
        shows(page, "Parameters and changes need the role operator.")
        assert "hidden-" not in page.content()
