"""Send and wait, on a real server whose messages go to scripted services."""

import json
import re
from html import unescape

import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import check_workflow
from tests.conformance.upstream import Script, mail, scripted
from tests.support.cluster import last_output
from tests.support.forms import Page, show, submit
from tests.support.triggers import credential
from tests.support.waiting import eventually
from tests.support.workflows import called, chain, loop, node, split_out

SIGNED_IN = {"clientId": "c", "clientSecret": "client-secret", "oauthTokenData": {"access_token": "access-token-1"}}
BOTH = {"approvalOptions": {"values": {"approvalType": "double", "disapproveLabel": "No way"}}}


def by_id(value):
    return {"__rl": True, "mode": "id", "value": value}


SERVICES = {
    "telegram": (1.2, {"chatId": "1"}, "telegramApi", {"accessToken": "123:bot-secret"}),
    "slack": (
        2.3,
        {"select": "channel", "channelId": by_id("C0123456789")},
        "slackApi",
        {"accessToken": "xoxb-secret"},
    ),
    "gmail": (2.1, {"sendTo": "ann@example.org", "subject": "Refund"}, "gmailOAuth2", SIGNED_IN),
    "discord": (
        2,
        {"resource": "message", "guildId": by_id("1"), "channelId": by_id("2")},
        *("discordBotApi", {"botToken": "bot-secret"}),
    ),
    "microsoftTeams": (2, {"resource": "chatMessage", "chatId": by_id("c1")}, "microsoftTeamsOAuth2Api", SIGNED_IN),
    "microsoftOutlook": (
        2,
        {"toRecipients": "ann@example.org", "subject": "Refund"},
        "microsoftOutlookOAuth2Api",
        SIGNED_IN,
    ),
    "googleChat": (1, {"authentication": "oAuth2", "spaceId": "spaces/s1"}, "googleChatOAuth2Api", SIGNED_IN),
    "whatsApp": (
        1,
        {"phoneNumberId": "1", "recipientPhoneNumber": "+15550100"},
        *("whatsAppApi", {"accessToken": "wa-secret", "businessAccountId": "1"}),
    ),
}


@pytest.fixture
def script():
    with scripted(script := Script([{"json": {"ok": True, "id": "1", "guild_id": "1"}, "repeat": True}])):
        yield script


def asking(server, service="telegram", name="Ask", flags=None, **parameters):
    version, own, type_name, data = SERVICES[service]
    parameters = {"operation": "sendAndWait", "message": "=Refund {{ $json.sum }} <b>€</b>?", **own, **parameters}
    credentials = credential(server, type_name, **data)
    return node(name, service, parameters, version=version, credentials=credentials, **(flags or {}))


def waiting(server, *nodes):
    execution_id = server.begin(server.publish(chain(called(), *nodes)), {"sum": 5})
    reached = server.execution(execution_id, ("waiting", "error", "success"))
    assert reached["status"] == "waiting", reached["data"]["resultData"].get("error")
    return execution_id


def text_of(call):
    body = call["json"]
    return unescape(json.dumps(mail(body["raw"]) if "raw" in body else body))


def links_in(call):
    """Their paths, by the decision."""
    found = re.findall(r"(/form-waiting/\d+/\w+\?signature=[0-9a-f]{64}&approved=(true|false))", text_of(call))
    return {decision == "true": path for path, decision in found}


def press(server, link, *values):
    page = Page(show(server, link))
    return submit(server, link.partition("?")[0] + page.find(tag="form")[0]["action"], *values, token=page.token)


def answer_of(server, execution_id):
    ((data,),) = [each.values() for each in last_output(server.execution(execution_id))]
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{3}Z", data.pop("respondedAt"))
    return data


@pytest.mark.parametrize("service", SERVICES)
def test_each_service_sends_links_that_the_log_does_not_show(packaged_server, script, service):
    server = packaged_server
    execution_id = waiting(server, asking(server, service, **BOTH))
    (sent,) = [call for call in script.calls if call["method"] == "POST"]
    assert "n8n" not in text_of(sent)
    events = server.api("GET", f"/events?executionId={execution_id}&includeData=true&limit=100").body.decode()
    assert "resume.awaited" in events
    assert links_in(sent)[True][-50:-20] not in events
    assert sent["json"].get("raw", "no encoded message")[:200] not in events
    assert press(server, links_in(sent)[False]).status == 200
    assert answer_of(server, execution_id) == {"approved": False}


def test_only_the_button_decides_and_only_once(shared_cluster, packaged_server, script):
    server = packaged_server
    execution_id = waiting(server, asking(server, **BOTH))
    links, before = links_in(script.calls[0]), shared_cluster.event_types(execution_id)
    assert server.request("HEAD", links[True]).status == 200
    approving, declining = (Page(show(server, links[each], {"user-agent": "Mozilla/5.0"})) for each in (True, False))
    assert shared_cluster.event_types(execution_id) == before
    assert ("Refund 5 <b>€</b>?" in approving.text, "Approve" in approving.text) == (True, True)
    assert "No way" in declining.text
    assert show(server, links[True].replace("=true", "=maybe")).status == 404

    assert [submit(server, links[True], token=approving.token).status for _ in range(2)] == [200, 200]
    assert submit(server, links[False], token=declining.token).status == 410
    assert (answer_of(server, execution_id), len(script.calls)) == ({"approved": True}, 1)


def test_a_link_opens_its_own_wait_and_no_other(shared_cluster, packaged_server, script):
    server = packaged_server
    ask = asking(server, message="={{ $execution.resumeFormUrl }}")
    workflow_id = server.publish(loop(called(), split_out("Each", "sums"), body=[ask]))
    execution_id = server.begin(workflow_id, {"sums": [1, 2]})
    server.execution(execution_id, ["waiting"])
    first = links_in(script.calls[0])[True]
    assert press(server, first).status == 200
    eventually(lambda: shared_cluster.event_types(execution_id).count("resume.awaited") == 2)
    second, general = links_in(script.calls[1])[True], script.calls[1]["json"]["text"].removeprefix(server.url)
    crossed = second.partition("?")[0] + "?" + first.partition("?")[2]
    widened = f"/form-waiting/{execution_id}?{second.partition('?')[2]}"
    assert [submit(server, each).status for each in (first, crossed, widened)] == [410, 404, 404]
    assert submit(server, f"{general}&approved=true").status == 202
    assert "resume.called" not in shared_cluster.event_types(execution_id)[-3:]
    assert press(server, second).status == 200
    assert server.execution(execution_id)["status"] == "success"


def test_a_text_and_a_form_are_answered_on_our_page(packaged_server, script):
    server = packaged_server
    fields = {"values": [{"fieldLabel": "=Of {{ $json.sum }}", "fieldType": "number", "requiredField": True}]}
    for parameters, typed, data in [
        ({"responseType": "freeText"}, "Go on", {"text": "Go on"}),
        ({"responseType": "customForm", "formFields": fields}, "3", {"Of 5": 3}),
        ({"responseType": "customForm", "defineForm": "json", "jsonOutput": '[{"fieldLabel": "A"}]'}, "b", {"A": "b"}),
    ]:
        execution_id = waiting(server, asking(server, **parameters))
        assert press(server, links_in(script.calls[-1])[True], (0, typed)).status == 200
        assert answer_of(server, execution_id) == data


def test_a_message_that_was_not_sent_is_not_waited_for(packaged_server, script):
    script.replies.insert(0, {"status": 400, "json": {"description": "chat not found"}})
    ask = asking(packaged_server, flags={"onError": "continueRegularOutput"})
    ended = packaged_server.execution(packaged_server.begin(packaged_server.publish(chain(called(), ask))))
    assert (ended["status"], list(last_output(ended)[0])) == ("success", ["error"])


def test_at_its_limit_the_input_is_passed_on(shared_cluster, packaged_server, script):
    server, limit = packaged_server, {"limitWaitTime": {"values": {"resumeAmount": 45, "resumeUnit": "minutes"}}}
    execution_id = waiting(server, asking(server, options=limit))
    query = "select extract(epoch from due_at - onceward.now())::int from onceward.tasks where stream = $1"
    assert 44 * 60 < shared_cluster.column(query, f"execution:{execution_id}")[0] <= 45 * 60

    passed = {"limitWaitTime": {"values": {"limitType": "atSpecifiedTime", "maxDateAndTime": "2020-01-01T00:00"}}}
    execution_id = server.begin(server.publish(chain(called(), asking(server, options=passed))), {"sum": 5})
    assert last_output(server.execution(execution_id)) == [{"sum": 5}]
    assert show(server, links_in(script.calls[-1])[True]).status == 410


def test_a_retry_sends_new_links_only_if_told_to(packaged_server, script):
    server = packaged_server
    first = waiting(server, asking(server))
    server.api("POST", f"/executions/{first}/stop")
    server.execution(first)
    refused = server.execution(server.api("POST", f"/executions/{first}/retry", {}).json["id"])
    assert ("changedWrites" in refused["data"]["resultData"]["error"]["message"], len(script.calls)) == (True, 1)
    again = server.api("POST", f"/executions/{refused['id']}/retry", {"changedWrites": "send"}).json["id"]
    server.execution(again, ["waiting"])
    assert [submit(server, links_in(call)[True]).status for call in script.calls] == [410, 200]
    assert answer_of(server, again) == {"approved": True}


def test_an_answer_inside_the_chat_is_refused(packages):
    ask = node("Ask", "telegram", {"operation": "sendAndWait", "chatApproval": True}, version=1.2)
    (problem,) = check_workflow(parse_workflow(chain(ask)))
    assert (problem.kind, problem.message.partition(";")[0]) == ("unsupported", '"chatApproval" is not supported')
