"""The packages' polls and hooks, on a real server whose calls reach only scripted replies."""

import hmac
import json
import re
import time
from datetime import datetime

import pytest

from app.services.workflows.webhook_ids import with_webhook_ids
from engine.model.parsing import parse_workflow
from engine.run.check import check_workflow
from tests.conformance.upstream import Script, scripted
from tests.support.cluster import last_output, onceward
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workflows import chain, edit_fields, node

YEARLY = {"item": [{"mode": "custom", "cronExpression": "0 0 0 29 2 *"}]}  # so only publishing polls
SIGNING_SECRET = "whsec_0123456789abcdef"
SIGNED_IN = {"clientId": "c", "clientSecret": "client-secret", "oauthTokenData": {"access_token": "access-token-1"}}


@pytest.fixture
def script():
    with scripted(script := Script([])):
        yield script


@pytest.fixture
def watch(shared_cluster, packaged_server, script):
    """No work on a hook outlasts its test, or it would take the next one's replies."""
    yield lambda *nodes: Watched(shared_cluster, packaged_server, *nodes)
    eventually(lambda: not shared_cluster.column("select 1 from onceward.tasks where kind = 'trigger'"))


def reply(method, url, json=None, **more):
    return {"method": method, "url": url, "json": json or {}, **more}


def calls_to(script, method, ending=""):
    return [call for call in script.calls if call["method"] == method and call["url"].endswith(ending)]


def in_the_clear(cluster, text):
    tables = ("events", "static_data", "credentials")
    return [name for name in tables if cluster.column(f"select 1 from onceward.{name} t where t::text ~ $1", text)]


def poll_again(watched, trigger):
    """Any new version polls at once."""
    watched.republish({**trigger, "notes": str(time.monotonic())})


def batches(watched, count):
    return [[item["json"] for item in each["outputs"][0]] for each in watched.wait_for("execution.created", count)]


def airtable(server, **flags):
    parameters = {
        "authentication": "airtableTokenApi",
        "baseId": {"__rl": True, "mode": "id", "value": "={{ 'app' + 6 * 7 }}"},
        "tableId": {"__rl": True, "mode": "id", "value": "tbl1"},
        "triggerField": "Made",
        "pollTimes": YEARLY,
    }
    credentials = credential(server, "airtableTokenApi", accessToken="pat-secret-token")
    return node("Poll", "airtableTrigger", parameters, credentials=credentials, id="poll", **flags)


def test_a_poll_begins_at_the_publishing_however_late_it_first_succeeds(shared_cluster, packaged_server, watch, script):
    url, trigger = "api.airtable.com/v0/app42/tbl1", airtable(packaged_server)
    script.replies += [
        reply("GET", url, {"error": {"message": "pat-secret-token is not known"}}, status=401),
        reply("GET", url, {"records": [{"id": "a"}]}),
        reply("GET", url, {"records": [{"id": "a"}, {"id": "b"}]}),
        reply("GET", url, {"records": []}),
    ]
    shared_cluster.advance_clock(60)  # which the host's own clock does not follow
    watched = watch(trigger)
    assert "[redacted] is not known" in watched.wait_for("poll.failed")[0]["error"]
    poll_again(watched, trigger)
    assert batches(watched, 1) == [[{"id": "a"}]]
    poll_again(watched, trigger)
    assert batches(watched, 2) == [[{"id": "a"}], [{"id": "b"}]]
    poll_again(watched, trigger)
    watched.wait_for("poll.empty")
    starts = [re.search('"(2.*?)"', call["query"]["filterByFormula"])[1] for call in script.calls]
    (published,) = shared_cluster.column("select min(at) from onceward.events where subject = $1", watched.id)
    assert starts[0] == starts[1] == starts[2] != starts[3]
    assert -1 < (datetime.fromisoformat(starts[0]) - published).total_seconds() < 30
    assert in_the_clear(shared_cluster, "pat-secret-token") == []


def test_a_poll_can_read_its_own_poll_times(packaged_server, watch, script):
    script.replies.append(reply("GET", "www.googleapis.com/calendar/v3/*", {"items": []}))
    calendar = {"__rl": True, "mode": "list", "value": "work"}
    parameters = {"pollTimes": YEARLY, "calendarId": calendar, "triggerOn": "eventStarted"}
    credentials = credential(packaged_server, "googleCalendarOAuth2Api", **SIGNED_IN)
    watch(node("Events", "googleCalendarTrigger", parameters, credentials=credentials, id="events")).wait_for(
        "poll.empty"
    )
    assert len(script.calls) == 1


def test_gmail_keeps_its_cursor_when_renamed_and_shows_the_failure_that_it_swallows(packaged_server, watch, script):
    mailbox, sent = "www.googleapis.com/gmail/v1/users/me", int(time.time()) + 3600
    script.replies += [
        reply("GET", f"{mailbox}/messages", {"messages": [{"id": "m1"}]}),
        reply("GET", f"{mailbox}/messages/m1", {"id": "m1", "internalDate": f"{sent}000", "labelIds": ["INBOX"]}),
        reply("GET", f"{mailbox}/labels", {"labels": []}),
        reply("GET", f"{mailbox}/messages", {"error": {"message": "The quota is used up."}}, status=403),
    ]
    credentials = credential(packaged_server, "gmailOAuth2", **SIGNED_IN)
    trigger = node("Mail", "gmailTrigger", {"pollTimes": YEARLY}, version=1.2, credentials=credentials, id="mail")
    watched = watch(trigger)
    assert [item["id"] for item in watched.items(1)] == ["m1"]
    poll_again(watched, {**trigger, "name": "Inbox"})
    assert "The quota is used up." in watched.wait_for("poll.failed")[0]["error"]
    assert script.calls[-1]["query"]["q"] == f"after:{sent}"
    assert script.calls[-1]["headers"]["authorization"] == "Bearer access-token-1"


def stripe(server, path, *events):
    credentials = credential(server, "stripeApi", secretKey="sk_test_secret")
    return node("Hook", "stripeTrigger", {"events": [*events]}, credentials=credentials, webhookId=path, id="hook")


def stripe_created(hook_id="we_1", **more):
    made = {"id": hook_id, "secret": SIGNING_SECRET, "status": "enabled"}
    return reply("POST", "api.stripe.com/v1/webhook_endpoints", made, **more)


def from_stripe(server, path, event, secret=SIGNING_SECRET):
    body, now = json.dumps(event).encode(), int(time.time())
    signature = hmac.digest(secret.encode(), b"%d.%s" % (now, body), "sha256").hex()
    return server.call(f"{path}/webhook", body, {"stripe-signature": f"t={now},v1={signature}"})


def test_a_hook_keeps_what_its_creation_gave_encrypted(shared_cluster, packaged_server, watch, script):
    server, hooks = packaged_server, "api.stripe.com/v1/webhook_endpoints"
    script.replies += [stripe_created(), stripe_created("we_2"), reply("*", f"{hooks}/*", repeat=True)]
    watched = watch(trigger := stripe(server, "pay", "charge.failed"))
    watched.wait_for("hook.registered")
    assert script.calls[0]["form"]["url"] == f"{server.url}/webhook/pay/webhook"

    event = {"id": "evt_1", "type": "charge.failed", "pending_webhooks": 2}
    assert from_stripe(server, "pay", event, "whsec_guess").status == 401
    assert from_stripe(server, "pay", {"id": "evt_0", "type": "charge.succeeded"}).status == 200
    first, again = from_stripe(server, "pay", event), from_stripe(server, "pay", {**event, "pending_webhooks": 1})
    assert (first.status, again.status, again.execution_id) == (200, 200, first.execution_id)
    assert watched.items() == [event]
    assert in_the_clear(shared_cluster, f"{SIGNING_SECRET}|sk_test_secret") == []

    watched.republish(trigger, edit_fields("More", {"a": 1}))
    watched.wait_for("hook.registered", 2)
    watched.republish({**trigger, "parameters": {"events": ["*"]}})
    watched.wait_for("hook.registered", 3)
    watched.do("deactivate")
    watched.wait_for("hook.unregistered", 2)
    assert [(call["method"], call["url"].removeprefix(hooks)) for call in script.calls] == [
        *(("POST", ""), ("GET", "/we_1"), ("DELETE", "/we_1"), ("POST", ""), ("DELETE", "/we_2"))
    ]
    assert len({call["headers"]["idempotency-key"] for call in calls_to(script, "POST")}) == 2


def test_an_unsigned_call_starts_nothing_while_the_secret_is_not_known(shared_cluster, packaged_server, watch, script):
    watched = watch(stripe(packaged_server, "early", "*"))
    watched.wait_for("hook.failed")
    forged = shared_cluster.background(packaged_server.call, "early/webhook", {"id": "evt_1", "type": "charge.failed"})
    watched.wait_for("hook.failed", 2)
    script.replies += [stripe_created(), reply("GET", "*", repeat=True)]
    watched.do("activate")
    assert (forged.result().status in (401, 503), watched.items()) == (True, [])
    watched.wait_for("hook.registered")


def test_a_secret_that_the_service_sends_along_is_hidden(packaged_server, watch, script):
    server, hooks = packaged_server, "gitlab.com/api/v4/projects/acme/shop/hooks"
    script.replies += [reply("POST", hooks, {"id": 7}), reply("*", f"{hooks}/7", repeat=True)]
    credentials = credential(server, "gitlabApi", accessToken="glpat-secret")
    parameters = {"owner": "acme", "repository": "shop", "events": ["push"]}
    watched = watch(node("Hook", "gitlabTrigger", parameters, credentials=credentials, webhookId="lab"))
    watched.wait_for("hook.registered")
    token = script.calls[0]["json"]["token"]
    assert server.call("lab/webhook", {"n": 1}, {"x-gitlab-token": token}).status == 200
    assert [(item["body"], item["headers"]["x-gitlab-token"]) for item in watched.items()] == [({"n": 1}, "[redacted]")]


def test_a_hook_whose_answer_was_lost_is_replaced_with_its_secret(packaged_server, watch, script):
    hooks, url = "api.typeform.com/forms/f1/webhooks", f"{packaged_server.url}/webhook/lost/webhook"
    script.replies += [
        reply("GET", hooks, {"items": [{"form_id": "f1", "url": url, "tag": "earlier"}]}),
        reply("*", f"{hooks}/*", repeat=True),
    ]
    credentials = credential(packaged_server, "typeformApi", accessToken="typeform-secret")
    trigger = node("Hook", "typeformTrigger", {"formId": "f1"}, credentials=credentials, webhookId="lost")
    watch(trigger).wait_for("hook.registered")
    assert [call["method"] for call in script.calls] == ["GET", "DELETE", "PUT"]
    assert script.calls[1]["url"] == f"{hooks}/earlier"
    assert packaged_server.call("lost/webhook", {"form_response": {}}).status == 401


def test_handshakes_are_answered_before_the_hook_is_registered(packaged_server, watch, script):
    server = packaged_server
    trello = node("Board", "trelloTrigger", {"id": "b1"}, webhookId="board")
    trello["credentials"] = credential(server, "trelloApi", apiKey="trello-key", apiToken="trello-token")
    chat = node("Chat", "whatsAppTrigger", {"updates": ["messages"]}, webhookId="chat", id="verify-me")
    chat["credentials"] = credential(server, "whatsAppTriggerApi", clientId="1", clientSecret="app-secret")
    watched = [watch(trello), watch(chat)]
    assert server.request("HEAD", "/webhook/board/webhook").status == 200
    echoed = server.request("GET", "/webhook/chat/webhook?hub.challenge=1158&hub.verify_token=verify-me")
    assert (echoed.status, echoed.body, echoed.headers.get_content_type()) == (200, b"1158", "text/plain")
    assert [each.items() + each.events("hook.registered") for each in watched] == [[], []]

    script.replies.append({"method": "GET", "url": "api.trello.com/*", "json": [], "repeat": True})
    script.replies.append(reply("*", "*", {"id": "1", "data": [], "access_token": "app-token"}, repeat=True))
    for each in watched:
        each.do("activate")
        each.wait_for("hook.registered")


def test_slack_is_challenged_and_its_retries_start_nothing(packaged_server, watch):
    server, parameters = packaged_server, {"trigger": ["message"], "watchWorkspace": True}
    credentials = credential(server, "slackApi", accessToken="xoxb-secret", signatureSecret="slack-signing")
    watched = watch(node("Slack", "slackTrigger", parameters, credentials=credentials))
    path = server.api("GET", f"/workflows/{watched.id}").json["nodes"][0]["webhookId"]

    def deliver(event):
        body, now = json.dumps(event).encode(), str(int(time.time()))
        signature = hmac.digest(b"slack-signing", b"v0:%s:%s" % (now.encode(), body), "sha256").hex()
        return server.call(
            f"{path}/webhook", body, {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={signature}"}
        )

    assert deliver({"type": "url_verification", "challenge": "abc"}).json == {"challenge": "abc"}
    message = {"type": "message", "channel": "C1", "text": "hi"}
    assert [deliver({"event_id": each, "event": message}).status for each in ("Ev1", "Ev1", "Ev2")] == [200] * 3
    assert watched.items() == [message, message]
    broken = deliver({"event_id": "Ev3"})
    assert (broken.status, b"undefined" in broken.body) == (500, False)
    assert "undefined" in server.logged("a delivery failed")[-1]["error"]


def test_a_multipart_delivery_is_read_as_n8n_reads_it(packaged_server, watch, script):
    server, url = packaged_server, f"{packaged_server.url}/webhook/jot/webhook"
    script.replies += [reply("GET", "*", {"content": {}}), reply("POST", "*", {"content": {"0": url}})]
    credentials = credential(server, "jotFormApi", apiKey="jotform-secret")
    parameters = {"form": "1", "resolveData": False}
    watched = watch(node("Hook", "jotFormTrigger", parameters, credentials=credentials, webhookId="jot"))
    body = b'--X\r\nContent-Disposition: form-data; name="rawRequest"\r\n\r\n{"q1": "Ann"}\r\n--X--\r\n'
    assert server.call("jot/webhook", body, {"content-type": "multipart/form-data; boundary=X"}).status == 200
    assert watched.items() == [{"q1": "Ann"}]


def test_a_sheet_gives_the_rows_that_are_added(packaged_server, watch, script):
    sheet, rows = "sheets.googleapis.com/v4/spreadsheets/doc1", [["Name"], ["Ann"]]
    script.replies += [
        reply("GET", sheet, {"sheets": [{"properties": {"sheetId": 0, "title": "Orders"}}]}, repeat=True),
        reply("GET", f"{sheet}/values/*", {"values": rows}, repeat=True),
    ]
    places = {"documentId": "doc1", "sheetName": "0"}
    parameters = {name: {"__rl": True, "mode": "id", "value": value} for name, value in places.items()}
    trigger = node("Rows", "googleSheetsTrigger", {**parameters, "event": "rowAdded", "pollTimes": YEARLY}, id="rows")
    trigger["credentials"] = credential(packaged_server, "googleSheetsTriggerOAuth2Api", **SIGNED_IN)
    watched = watch(trigger)
    watched.wait_for("poll.empty")
    rows += [["Bo"], ["Cy"]]
    poll_again(watched, trigger)
    assert batches(watched, 1) == [[{"Name": "Bo"}, {"Name": "Cy"}]]


def test_github_with_oauth2_is_the_package_s(packaged_server, watch, script):
    server, hooks = packaged_server, "api.github.com/repos/acme/shop/hooks"
    script.replies += [reply("POST", hooks, {"id": 7, "active": True})]
    names = {
        name: {"__rl": True, "mode": "name", "value": value}
        for name, value in (("owner", "acme"), ("repository", "shop"))
    }
    trigger = node("Hook", "githubTrigger", {"authentication": "oAuth2", **names, "events": ["push"]}, webhookId="hub")
    watched = watch({**trigger, "credentials": credential(server, "githubOAuth2Api", **SIGNED_IN)})
    watched.wait_for("hook.registered")
    signature = hmac.digest(script.calls[0]["json"]["config"]["secret"].encode(), b'{"ref": "main"}', "sha256").hex()
    headers = {"x-hub-signature-256": f"sha256={signature}", "x-github-delivery": "d1"}
    assert [server.call("hub/webhook", b'{"ref": "main"}', headers).status for _ in range(2)] == [200, 200]
    assert [item["body"] for item in watched.items()] == [{"ref": "main"}]


def telegram(server, path):
    credentials = credential(server, "telegramApi", accessToken="123:bot-secret")
    return node(
        "Bot", "telegramTrigger", {"updates": ["message"]}, version=1.2, credentials=credentials, webhookId=path
    )


def test_a_draft_is_tried_with_an_input_a_pin_or_a_test_call(packaged_server):
    server, update = packaged_server, {"update_id": 1, "message": {"text": "hi"}}
    draft = chain(telegram(server, "draft"), edit_fields("Pick", {"text": "={{ $json.message.text }}"}))
    workflow_id = server.create(draft)
    for options in ({"input": update}, {"pinData": {"Bot": [{"json": update}]}}):
        started = server.api("POST", f"/workflows/{workflow_id}/run", options)
        assert last_output(server.execution(started.json["executionId"])) == [{"text": "hi"}]
    armed = server.api("POST", f"/workflows/{workflow_id}/test", {})
    assert server.request("POST", "/webhook-test/draft/webhook", update).status == 200
    assert last_output(server.execution(armed.json["executionId"])) == [{"text": "hi"}]


def test_an_instance_without_the_package_leaves_its_work_to_one_with_it(cluster, packages_dir, services, script):
    script.replies += [
        reply("*", "api.telegram.org/*", {"ok": True}, repeat=True),
        reply("GET", "*", {"records": [{"id": "a"}]}),
    ]
    front, bare = cluster.start("--role", "webhook", packages_dir=packages_dir), cluster.start()
    hook, poll = Watched(cluster, front, telegram(front, "bot")), Watched(cluster, front, airtable(front))
    left = "select count(*) from onceward.tasks where queue is not null and kind in ('run', 'trigger')"
    eventually(lambda: cluster.column(left) == [2])
    assert bare.call("bot/webhook", {"update_id": 1}).status == 503

    worker = cluster.start("--role", "worker", packages_dir=packages_dir, public_url=front.url, **services)
    assert [hook.wait_for("hook.registered")[0]["instance"], poll.items(1)] == [worker.name, [{"id": "a"}]]
    assert worker.logged("a task failed") == []
    secret = calls_to(script, "POST", "setWebhook")[0]["json"]["secret_token"]
    assert in_the_clear(cluster, secret[-32:]) == []

    worker.stop()
    poll_again(poll, airtable(front))
    eventually(lambda: cluster.column(left) == [1])
    bare.stop()
    cluster.advance_clock(61)
    cluster.start()  # which reads the clock at once
    assert "`onceward packages install n8n`" in poll.wait_for("poll.failed")[0]["error"]


def test_a_file_with_a_packaged_trigger_runs_from_the_command_line(packages_dir, tmp_path):
    document = chain(node("Mail", "gmailTrigger"), edit_fields("Pick", {"about": "={{ $json.Subject }}"}))
    (file := tmp_path / "mail.json").write_text(json.dumps(document))
    ran = onceward("run", file, "--input", '{"Subject": "Invoice"}', packages_dir=packages_dir, data_dir=tmp_path)
    assert (ran.returncode, "Invoice" in ran.stdout) == (0, True), ran.stderr


def test_only_hooks_are_given_a_webhook_id(packages):
    document = chain(node("A", "stripeTrigger"), node("B", "gmailTrigger"), node("C", "githubTrigger"))
    assert ["webhookId" in each for each in with_webhook_ids(document)["nodes"]] == [True, False, False]


def test_every_trigger_is_accepted_or_refused_by_name(packages):
    refused = {}
    for name, packaged in packages.node_types.items():
        for version in packaged.versions if name.startswith("n8n-nodes-base.") and name.endswith("Trigger") else ():
            workflow = parse_workflow({"nodes": [node("A", "", version=version.numbers[0], type=name)]})
            refused |= [(name, each.message) for each in check_workflow(workflow) if name in each.message]
    assert not [
        name
        for name in refused
        if {"poll", "webhookMethods"} & {*packages.node_types[name].versions[-1].methods} and "e2e" not in name
    ]
    assert refused["n8n-nodes-base.kafkaTrigger"].endswith("is not supported: it keeps a connection open")
