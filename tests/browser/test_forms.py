"""What only a browser does to a form: its Back button, its cache, and its refilling of fields."""

import pytest
from playwright.sync_api import expect

from tests.support.forms import executions_of, form_page, items_of, republish, trigger
from tests.support.waiting import DEADLINE_SECONDS
from tests.support.workflows import chain


@pytest.fixture
def tab(browser, server):
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(1000 * DEADLINE_SECONDS)
        yield context.new_page()


def submit(tab, leads_to, **answers):
    for label, text in answers.items():
        tab.get_by_label(label).fill(text)
    tab.get_by_role("button", name="Submit").click()
    expect(tab.get_by_role("main")).to_contain_text(leads_to)


def test_back_and_reload_send_nothing_twice_and_a_refusal_loses_nothing(tab, server):
    fields = [{"fieldLabel": "Name", "requiredField": True}, {"fieldLabel": "Parcel", "fieldType": "number"}]
    workflow_id = server.publish(chain(trigger("back", fields)))
    tab.goto("/form/back?from=a%26b")
    submit(tab, "Fill in this field", Name=" ", Parcel="12345678901234567891")
    submit(tab, "Form submitted", Name="Ann")
    tab.reload()
    tab.go_back()
    submit(tab, "Form submitted")
    tab.go_back()
    tab.go_back()
    submit(tab, "Form submitted", Name="Ann")
    (execution,) = executions_of(server, workflow_id)
    item = items_of(server, execution["id"])["Form"]
    assert (item["Name"], item["Parcel"], item["formQueryParameters"]) == (
        "Ann",
        "12345678901234567891",
        {"from": "a&b"},
    )

    tab.goto("/form/back?from=a%26b")
    submit(tab, "Form submitted", Name="Ann", Parcel="12345678901234567891")
    assert len(executions_of(server, workflow_id)) == 2

    tab.goto("/form/back")
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    submit(tab, "no form here", Name="Bo")
    republish(server, workflow_id, chain(trigger("back", fields[::-1])))
    tab.go_back()
    submit(tab, "Form submitted")
    assert items_of(server, executions_of(server, workflow_id)[0]["id"])["Form"]["Name"] == "Bo"


def test_back_never_puts_one_pages_answer_into_another_page(tab, server):
    workflow_id = server.publish(chain(trigger("steps"), form_page("Town"), form_page("Colour")))
    tab.goto("/form/steps")
    submit(tab, "Town", Name="Ann")
    submit(tab, "Colour", Town="Oslo")
    tab.go_back()
    expect(tab.get_by_label("Town")).to_have_value("Oslo")
    submit(tab, "Colour")
    tab.go_back()
    submit(tab, "These answers have not been recorded", Town="Rome")

    tab.context.new_cdp_session(tab).send("Network.clearBrowserCache")
    tab.go_back()  # which has to ask the server, and is given the page that is open
    expect(tab.get_by_label("Colour")).to_have_value("")
    submit(tab, "Form submitted", Colour="red")
    (execution,) = executions_of(server, workflow_id)
    items = items_of(server, execution["id"])
    assert (items["Town"]["Town"], items["Colour"]["Colour"]) == ("Oslo", "red")
