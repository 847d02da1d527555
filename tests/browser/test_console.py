import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.browser import click, shows
from tests.support.crashes import copy_of_first_events
from tests.support.oauth2 import SIGNED_IN, provider_beside, publish_user
from tests.support.shop_package import SHOP
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, edit_fields, fail, http_post, labelling, wait_for_call, webhook

HOSTILE = """"'></title></text></pre><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"""


def test_the_policy_stops_an_inline_style_and_these_tests_notice(page, faults):
    page.goto("/console/instances")
    with page.expect_console_message():
        page.evaluate("document.body.setAttribute('style', 'color: red')")
    assert "Content Security Policy" in faults.pop()


def test_did_the_run_happen_and_if_not_why(page, server):
    rule = {"kind": "one_off", "at": (datetime.now(UTC) - timedelta(hours=1)).isoformat()}
    target = {"workflowId": server.publish(chain(called()))}
    server.api("POST", "/schedules", {"name": "invoices", "schedule": rule, "target": target, "misfire": "skip"})
    eventually(lambda: server.api("GET", "/schedules/invoices").json["lastMiss"])
    page.goto("/console")
    shows(page, "invoices missed 1 run")
    click(page, "Schedules")
    click(page, "invoices")
    shows(page, "1 run did not start: no worker reached it in time")


def test_where_is_order_4711(page, server):
    label = labelling("Label", order="={{ $json.body.order }}")
    server.publish(chain(webhook("order"), label, edit_fields("Ship", {"parcel": "P-9"}), name="Orders"))
    for order in (4711, 4712):
        server.call("order", {"order": order})
    page.goto("/console")
    page.keyboard.press("/")
    page.keyboard.type("4711\n")
    expect(page.get_by_role("link", name="Orders")).to_have_count(1)
    click(page, "Orders")
    expect(page.locator("pre")).to_contain_text(['"order": 4711', '"parcel": "P-9"'])
    click(page, re.compile("Label.*Succeeded"))
    shows(page, "Input from Webhook")


def test_what_is_stuck_and_a_cancel_asks_first(page, server):
    server.publish(chain(webhook("stuck", "onReceived"), wait_for_call()))
    execution_id = server.call("stuck").execution_id
    server.execution(execution_id, until=["waiting"])
    page.goto("/console")
    click(page, "waits for a call")
    for answer in ("dismiss", "accept"):
        assert server.api("GET", f"/executions/{execution_id}").json["status"] == "waiting"
        page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
        page.get_by_role("button", name="Cancel").click()
    assert server.execution(execution_id)["status"] == "canceled"


def test_what_did_the_crash_repeat(page, server, shared_cluster, recording_upstream):
    server.publish(chain(webhook("crash"), http_post("Charge", recording_upstream.url), name="Billing"))
    server.execution(copy_of_first_events(shared_cluster, server.call("crash").execution_id, 2))
    page.goto("/console")
    click(page, "A crash repeated 1 call")
    click(page, "Billing")
    shows(page, "Took over from dead")
    shows(page, recording_upstream.calls[0].key)


def test_how_do_i_run_the_failures_again(page, server):
    server.publish(chain(webhook("failing"), fail()))
    for _ in range(2):
        server.call("failing")
    page.goto("/console")
    click(page, "Retry failures")
    page.get_by_role("button", name="Retry 2 executions").click()
    shows(page, "Retried 2 executions")


def test_the_live_log_follows_and_keeps_a_bounded_number_of_rows(page, server):
    workflow_id = server.publish(chain(webhook("live"), *(edit_fields(f"N{n}", {"n": n}) for n in range(110))))
    page.goto(f"/console/log?workflowId={workflow_id}")
    expect(page.get_by_role("status")).to_have_text("Live")
    last = [server.call("live").execution_id for _ in range(3)][-1]
    expect(page.locator("tbody tr").first).to_contain_text(f"execution.finished#{last}")
    expect(page.locator("tbody tr")).to_have_count(300)


def test_users_text_stays_text_and_every_page_fits_a_phone(page, server):
    label, name = labelling(HOSTILE, note="={{ $json.body.text }}"), HOSTILE.replace("/", "")
    workflow_id = server.publish(chain(webhook("hostile"), label, name=HOSTILE))
    execution_id = server.call("hostile", {"text": f"\x00\ud800\u202e{HOSTILE}"}).execution_id
    rule = {"kind": "interval", "seconds": 86400}
    created = server.api("POST", "/schedules", {"name": name, "schedule": rule, "target": {"workflowId": workflow_id}})
    texts = {
        "": "Needs attention",
        "/executions": rf"\u0000\ud800\u202e{HOSTILE}",
        f"/executions?q={HOSTILE}": HOSTILE,
        f"/executions/{execution_id}": r'"text": "\u0000\ud800\u202e\"' + HOSTILE[1:],
        "/executions/retry": "This is a dry run",
        "/workflows": HOSTILE,
        f"/workflows/{workflow_id}?node=1": HOSTILE,
        f"/schedules/{created.json['id']}/edit": name,
        "/import": "Import workflows",
        "/credentials/new?type=oAuth2Api": "accessTokenUrl",
        "/schedules": name,
        f"/schedules/{created.json['id']}": HOSTILE,
        f"/log?executionId={execution_id}": HOSTILE,
        "/instances": server.name,
    }
    page.set_viewport_size({"width": 375, "height": 700})
    for path, text in texts.items():
        page.goto(f"/console{path}")
        shows(page, text)
        assert page.locator("main img, main script").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path


def test_the_theme_follows_the_system(page):
    page.goto("/console/instances")
    for scheme, colour in (("dark", "rgb(14, 15, 19)"), ("light", "rgb(247, 247, 249)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_a_revoked_credential_is_noticed_and_signed_in_to_again(page, faults, server, shared_cluster):
    with provider_beside(shared_cluster) as provider:
        publish_user(server, provider, "Mailbox", oauthTokenData=SIGNED_IN)
        provider.revoke()
        assert server.call("Mailbox").status == 500
        page.goto("/console")
        page.get_by_role("link", name='The credential "Mailbox" was revoked').click()
        expect(page.get_by_role("row", name="Mailbox")).to_contain_text("Unusable")
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Continue to 127.0.0.1").click()
        expect(page.get_by_role("row", name="Mailbox")).to_contain_text("Signed in")
        assert faults.pop().startswith(f"{provider.server.url}/authorize?")
        assert server.call("Mailbox").json == {"with": 1}


def test_a_packaged_node_has_its_name_and_an_icon_that_runs_no_script(page, faults, shared_cluster, shop_directory):
    server = shared_cluster.start(packages_dir=shop_directory)
    server.publish(chain(webhook("shop"), {"name": "Sell", "type": SHOP, "disabled": True}))
    with page.expect_response("**/node-icon?*") as icon:
        page.goto(f"{server.url}/console/executions/{server.call('shop').execution_id}")
    click(page, "Sell (Shop <b>)")
    expect(page.get_by_role("heading", name="Sell Shop <b>")).to_be_visible()
    with page.expect_console_message():
        page.goto(icon.value.url)
    assert page.evaluate("[document.documentElement.localName, document.documentElement.id, origin]") == [
        "svg",
        "",
        "null",
    ]
    assert [("Blocked script" in each) for each in faults if not each.startswith(server.url)] == [True]
    faults.clear()
    server.stop()
