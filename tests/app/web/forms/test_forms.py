import base64
import re

import pytest

from tests.support.cluster import last_output
from tests.support.forms import (
    LINK,
    NAME,
    OPTIONS,
    Page,
    approval,
    executions_of,
    form_page,
    show,
    submit,
    trigger,
    waiting_link,
)
from tests.support.waiting import eventually
from tests.support.workflows import chain, node, webhook

FIELDS = [
    NAME,
    {"fieldLabel": "Age", "fieldType": "number"},
    {"fieldLabel": "Day", "fieldType": "date", "formatDate": "dd/mm/yyyy"},
    {"fieldLabel": "Mail", "fieldType": "email"},
    {"fieldLabel": "Area", "fieldType": "textarea"},
    {"fieldLabel": "Drop", "fieldType": "dropdown", "fieldOptions": OPTIONS},
    {"fieldLabel": "Check", "fieldType": "checkbox", "fieldOptions": OPTIONS},
    {"fieldLabel": "Radio", "fieldType": "radio", "fieldOptions": OPTIONS},
    {"fieldName": "hid", "fieldType": "hiddenField", "fieldValue": "fixed"},
    {"fieldLabel": "My File!", "fieldType": "file", "acceptFileTypes": ".txt, pdf"},
]


def test_a_submission_becomes_the_item_that_n8n_gives(server):
    server.publish(chain(trigger("item", FIELDS)))
    texts = [" Ann ", "4.5", "2026-03-04", " a@b.co ", " a\r\nb ", "a", "a", "b", "changed"]
    sent = submit(server, "/form/item?q=1", *enumerate(texts), (6, "b"), (9, "hi", "a.txt"), (9, "ho!", "b.PDF"))
    (item,) = server.execution(sent.execution_id)["data"]["resultData"]["runData"]["Form"][0]["data"]["main"][0]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", item["json"].pop("submittedAt"))
    files = [{"filename": name, "mimetype": "text/plain", "size": size} for name, size in (("a.txt", 2), ("b.PDF", 3))]
    assert item["json"] == {
        "Name": "Ann",
        "Age": 4.5,
        "Day": "04/03/2026",
        "Mail": "a@b.co",
        "Area": " a\r\nb ",
        "Drop": "a",
        "Check": ["a", "b"],
        "Radio": "b",
        "hid": "fixed",
        "My File!": files,
        "formMode": "production",
        "formQueryParameters": {"q": "1"},
    }
    assert {name: base64.b64decode(file["data"]) for name, file in item["binary"].items()} == {
        "My_File__0": b"hi",
        "My_File__1": b"ho!",
    }

    (bare,) = last_output(server.execution(submit(server, "/form/item", (0, "Ann")).execution_id))
    assert [bare.get(key, "absent") for key in ("Age", "Day", "Check", "Radio", "My File!")] == [
        0,
        "",
        [],
        "absent",
        None,
    ]
    assert server.call("item").status == server.call("/form/item").status == 404


def test_mistakes_are_tied_to_their_fields_and_what_was_entered_stays_as_text(server):
    workflow_id = server.publish(chain(trigger("mistakes", FIELDS, formTitle="<b>Ask</b>")))
    markup = '"></textarea><script>x</script>'
    texts = [" ", "1e999", "2026-02-30", markup, markup, "c", "b", "a"]
    refused = submit(server, "/form/mistakes", *enumerate(texts), (9, "x", "a.exe"))
    page = Page(refused)
    assert (refused.status, executions_of(server, workflow_id)) == (422, [])
    wrong = page.find(**{"aria-invalid": "true"})
    assert [each["name"] for each in wrong] == [f"field-{number}" for number in (0, 1, 2, 3, 5, 9)]
    assert all(page.find(id=each["aria-describedby"]) and page.find(**{"for": each["id"]}) for each in wrong)
    assert page.find(name="field-3")[0]["value"] == markup
    assert [(each["name"], each["value"]) for each in page.find(checked=None)] == [("field-6", "b"), ("field-7", "a")]
    assert markup in page.text
    assert "<b>Ask</b>" in page.text
    assert page.find(tag="script") == page.find(tag="b") == []
    (policy,) = refused.headers.get_all("content-security-policy")
    assert policy.startswith("default-src 'none'")
    assert Page(show(server, "/form/mistakes?Name=Bo")).find(name="field-0")[0]["value"] == "Bo"


def test_a_double_submit_starts_one_execution_and_a_changed_one_another(server, shared_cluster):
    ending = {"respondWithOptions": {"values": {"formSubmittedText": "Thanks <3"}}}
    workflow_id = server.publish(chain(trigger("twice", options=ending, responseMode="lastNode"), node("A", "noOp")))
    token = Page(show(server, "/form/twice")).token
    clicks = [shared_cluster.background(submit, server, "/form/twice", (0, "Ann"), token=token) for _ in range(4)]
    assert all("Thanks <3" in Page(click.result()).text for click in clicks)
    assert len(executions_of(server, workflow_id)) == 1
    submit(server, "/form/twice", (0, "Bo"), token=token)
    submit(server, "/form/twice", (0, "Ann"), token=Page(show(server, "/form/twice")).token)
    assert len(executions_of(server, workflow_id)) == 3


def test_redirects_responses_and_failures(server):
    away = {"respondWithOptions": {"values": {"respondWith": "redirect", "redirectUrl": "example.com/é"}}}
    server.publish(chain(trigger("away", options=away)))
    sent = submit(server, "/form/away", (0, "Ann"))
    assert (sent.status, sent.headers["location"]) == (303, "https://example.com/%C3%A9")

    respond = node("Respond", "respondToWebhook", {"respondWith": "text", "responseBody": "=Hi {{ $json.Name }}"})
    server.publish(chain(trigger("own", version=2.1, responseMode="responseNode"), respond))
    sent = submit(server, "/form/own", (0, "Ann"))
    assert (sent.body, sent.headers["content-security-policy"].split()[0]) == (b"Hi Ann", "sandbox")

    server.publish(
        chain(trigger("fails", responseMode="lastNode"), node("Stop", "stopAndError", {"errorMessage": "secret"}))
    )
    sent = submit(server, "/form/fails", (0, "Ann"))
    assert (sent.status, "went wrong" in Page(sent).text, b"secret" in sent.body) == (500, True, False)
    assert "no form here" in Page(show(server, "/form/unknown")).text


def test_a_password_guards_the_page_and_only_that_page_may_post(server):
    server.api(
        "POST", "/credentials", {"name": "Staff", "type": "httpBasicAuth", "data": {"user": "u", "password": "p"}}
    )
    guarded = trigger("guarded", authentication="basicAuth") | {"credentials": {"httpBasicAuth": "Staff"}}
    workflow_id = server.publish(chain(guarded))
    password = {"authorization": "Basic " + base64.b64encode(b"u:p").decode()}
    assert show(server, "/form/guarded").headers["www-authenticate"].startswith("Basic")
    assert submit(server, "/form/guarded", (0, "Ann")).status == 401
    assert (
        submit(server, "/form/guarded", (0, "Ann"), headers=password | {"sec-fetch-site": "cross-site"}).status == 403
    )
    assert executions_of(server, workflow_id) == []
    assert (
        submit(server, "/form/guarded", (0, "Ann"), headers=password | {"sec-fetch-site": "same-origin"}).status == 200
    )


def test_opening_a_test_form_or_a_mistake_does_not_use_it_up(server):
    workflow_id = server.create(chain(trigger("draft", [NAME | {"fieldName": "who"}], version=2.5)))
    server.api("POST", f"/workflows/{workflow_id}/test")
    assert [show(server, path).status for path in ("/form/draft", "/form-test/draft")] == [404, 200]
    refused, sent, late = (submit(server, "/form-test/draft", (0, name)) for name in ("", "Ann", "Bo"))
    assert (refused.status, sent.status, late.status) == (422, 200, 404)
    assert {"who": "Ann", "formMode": "test"}.items() <= last_output(server.execution(sent.execution_id))[0].items()


@pytest.mark.parametrize(
    ("nodes", "named"),
    [
        ([trigger("bad", [{"fieldType": "html", "html": "={{ 1 }}"}])], '"html"'),
        ([trigger("bad", options={"customCss": "a {}"})], "customCss"),
        ([trigger("bad", authentication="headerAuth")], "headerAuth"),
        ([trigger("bad", authentication="n8nUserAuth", version=2.6)], "n8nUserAuth"),
        (
            [
                trigger(
                    "bad",
                    options={"respondWithOptions": {"values": {"respondWith": "redirect", "redirectUrl": "mailto:a"}}},
                )
            ],
            "http",
        ),
        ([webhook("bad"), node("Page", "form")], "Form Trigger"),
    ],
)
def test_what_a_form_cannot_do_is_named(server, nodes, named):
    refused = server.api("POST", f"/workflows/{server.create(chain(*nodes))}/publish")
    assert (refused.status, named in refused.json["message"]) == (400, True)


def test_pages_follow_each_other_and_do_not_open_an_approval(server, shared_cluster):
    fields = '=[{"fieldLabel": "Town of {{ $json.Name }}"}]'
    second = node("Second", "form", {"defineForm": "json", "jsonOutput": fields})
    done = node("Done", "form", {"operation": "completion", "completionMessage": "=Bye {{ $json['Town of Ann'] }}"})
    server.publish(chain(trigger("pages"), second, done, LINK, approval()))
    first = submit(server, "/form/pages", (0, "Ann"))
    address = first.headers["location"]
    page = Page(show(server, address))
    assert "Town of Ann" in page.text
    for _ in range(2):
        assert "Bye Oslo" in Page(submit(server, address, (0, "Oslo"), token=page.token)).text
    eventually(lambda: shared_cluster.event_types(first.execution_id).count("resume.awaited") == 2)
    link = waiting_link(server, first.execution_id)
    assert "Bye Oslo" in Page(show(server, address)).text
    assert submit(server, address, (0, "a")).status == 410
    assert submit(server, link, (0, "a")).status == 200


def test_an_approval_sits_for_weeks_and_takes_one_answer(cluster):
    server = cluster.start()
    limited = approval("Again", limitWaitTime=True, resumeAmount=1, resumeUnit="days")
    server.publish(
        chain(
            webhook(mode="onReceived"), LINK, approval(formTitle="=Pay {{ $('Webhook').item.json.body.sum }}?"), limited
        )
    )
    execution_id = server.call(body={"sum": 12}).execution_id
    link = waiting_link(server, execution_id)
    server.kill()
    cluster.advance_clock(30 * 86400)
    server = cluster.start()

    before = cluster.event_types(execution_id)
    pages = [Page(show(server, link)) for _ in range(2)]
    assert "Pay 12?" in pages[0].text
    assert submit(server, link, (0, "c"), token=pages[0].token).status == 422
    assert show(server, link[:-1] + ("1" if link.endswith("0") else "0")).status == 404
    assert cluster.event_types(execution_id) == before
    assert link.rpartition("=")[2].encode() not in server.api("GET", f"/events?executionId={execution_id}").body

    votes = [((0, choice), page.token) for choice, page in zip("ab", pages, strict=True)]
    racing = [cluster.background(submit, server, link, value, token=token) for value, token in votes]
    statuses = [each.result().status for each in racing]
    assert sorted(statuses) == [200, 410]
    eventually(lambda: cluster.event_types(execution_id).count("resume.awaited") == 2)
    assert [submit(server, link, value, token=token).status for value, token in votes] == statuses
    assert cluster.event_types(execution_id).count("resume.called") == 1

    cluster.advance_clock(86400)
    assert last_output(server.execution(execution_id))[0]["Decision"] == "ab"[statuses.index(200)]
    assert show(server, link).status == 410


def test_a_page_takes_its_heading_from_beside_its_options_too(server):
    page = form_page("Age")
    page["parameters"] |= {"formTitle": "Almost done", "options": {"formDescription": "One more."}}
    server.publish(chain(trigger("headed"), page))
    sent = submit(server, "/form/headed", (0, "Ada"))
    shown = Page(show(server, sent.headers["location"])).text
    assert "Almost done" in shown
    assert "One more." in shown
