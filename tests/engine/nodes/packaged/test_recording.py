"""A packaged node's requests, across crashes and retries."""

import base64
import json
from datetime import UTC, datetime, timedelta

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.cases import case_workflows
from tests.support.cluster import last_output
from tests.support.services import credential, replying
from tests.support.workflows import called, chain, node, split_out, webhook

SLACK, GMAIL = "slack.com/api/chat.postMessage", "www.googleapis.com/gmail/v1/users/me/messages/send"
POSTED = {"url": SLACK, "json": {"ok": True, "ts": "1.1"}}
RETRIES = {"retryOnFail": True, "waitBetweenTries": 0}
GOOGLE = {"clientId": "client", "clientSecret": "of-the-client", "oauthTokenData": {"access_token": "of-the-user"}}
NAMES = {"names": [{"name": name} for name in ("Ada", "Bo", "Cy")]}


@pytest.fixture
def server(packaged_server):
    return packaged_server


def slack(server, text, **flags):
    parameters = {"select": "channel", "channelId": {"__rl": True, "mode": "id", "value": "C0123456789"}, "text": text}
    return node(
        "Slack",
        "slack",
        parameters,
        version=2.3,
        credentials=credential(server, "slackApi", accessToken="xoxb-1234"),
        **flags,
    )


def sheet(credentials, **parameters):
    (read,) = (
        each for each in case_workflows("service.jsonl")["service/sheets-read:main"]["nodes"] if each["name"] == "Sheet"
    )
    return {**read, "parameters": read["parameters"] | parameters, "credentials": credentials}


def sheet_replies(*rows):
    about = {"sheets": [{"properties": {"sheetId": 0, "title": "People", "gridProperties": {"rowCount": 9}}}]}
    values = {"url": "sheets.googleapis.com/*/values/*", "json": {"values": [["name"], *([row] for row in rows)]}}
    return [values, {"url": "sheets.googleapis.com/*", "json": about}]


def run(server, *nodes, given=NAMES, **settings):
    return server.execution(server.begin(server.publish(chain(called(), *nodes, **settings)), given))


def texts(services):
    return [call["json"]["text"].split()[0] for call in services.to(SLACK)]


def stored(cluster):
    return "\n".join(cluster.column("select e::text from onceward.events e"))


def test_a_kill_between_two_messages_repeats_only_the_one_in_flight(cluster, packages_dir, services):
    first = cluster.start(packages_dir=packages_dir, **services)
    read = sheet(credential(first, "googleSheetsOAuth2Api", **GOOGLE))
    first.publish(chain(webhook(mode="onReceived"), read, slack(first, "={{ $json.name }} {{ $now.toMillis() }}")))
    with replying(*sheet_replies("Ada", "Bo", "Cy"), POSTED, {**POSTED, "held": True}, POSTED, POSTED) as called_:
        execution_id = first.call().execution_id
        called_.wait_for(SLACK, 2)
        first.kill()
        second = cluster.start(packages_dir=packages_dir, **services)
        cluster.expire_leases(first)
        assert second.execution(execution_id)["status"] == "success"
    assert texts(called_) == ["Ada", "Bo", "Bo", "Cy"]
    assert called_.to(SLACK)[1]["json"] == called_.to(SLACK)[2]["json"]


def test_a_retry_sends_again_what_was_refused_under_200_and_nothing_else(server):
    refused = {"url": SLACK, "json": {"ok": False, "error": "internal_error"}}
    with replying(POSTED, refused, POSTED, POSTED) as services:
        ended = run(
            server, split_out("Each", "names"), slack(server, "={{ $json.name }} {{ Math.random() }}", **RETRIES)
        )
    assert (ended["status"], texts(services)) == ("success", ["Ada", "Bo", "Bo", "Cy"])


def test_a_node_that_goes_on_has_its_tries_first_and_keeps_its_other_items(server):
    down = {"url": SLACK, "contains": "Bo", "status": 500, "json": {}, "repeat": True}
    with replying(down, POSTED, POSTED) as services:
        posts = slack(server, "={{ $json.name }}", onError="continueRegularOutput", maxTries=2, **RETRIES)
        ended = run(server, split_out("Each", "names"), posts)
    assert texts(services) == ["Ada", "Bo", "Bo", "Cy"]
    assert ["error" in each for each in last_output(ended)] == [False, True, False]


def test_an_operators_retry_a_day_later_makes_the_same_mail_and_so_does_not_send_it(server, shared_cluster):
    parameters = {"sendTo": "={{ $json.name }}@example.com", "subject": "Tea", "message": "At five."}
    mail = node("Gmail", "gmail", parameters, version=2.1, credentials=credential(server, "gmailOAuth2", **GOOGLE))
    sent = {"url": GMAIL, "json": {"id": "1"}}
    with replying(sent, {"url": GMAIL, "status": 400, "json": {}}, sent, sent) as services:
        failed = run(server, split_out("Each", "names"), mail)
        shared_cluster.advance_clock(86400)
        retried = server.api("POST", f"/executions/{failed['id']}/retry", {})
        assert server.execution(retried.json["id"])["status"] == "success"
    mails = [base64.urlsafe_b64decode(call["json"]["raw"] + "==").decode() for call in services.to(GMAIL)]
    assert [each.partition("To: ")[2].partition("@")[0] for each in mails] == ["Ada", "Bo", "Bo", "Cy"]
    assert "n8n" not in mails[0]


def test_a_retry_with_other_content_for_a_finished_write_needs_the_operators_word(server):
    with replying(POSTED, {"url": SLACK, "status": 500, "json": {}}, POSTED, POSTED) as services:
        posts = slack(server, "={{ $json.name }}")
        failed = run(server, split_out("Each", "names"), posts)
        posts["parameters"]["text"] += " is due"
        assert (
            server.api(
                "PUT", f"/workflows/{failed['workflowId']}", chain(called(), split_out("Each", "names"), posts)
            ).status
            == 200
        )

        def retry(execution, **options):
            retried = server.api("POST", f"/executions/{execution['id']}/retry", {"loadWorkflow": True, **options})
            return server.execution(retried.json["id"])

        refused = retry(failed)
        assert "changedWrites" in refused["data"]["resultData"]["error"]["message"]
        assert retry(refused, changedWrites="keep")["status"] == "success"
    assert texts(services) == ["Ada", "Bo", "Bo", "Cy"]


def test_a_retry_of_an_append_does_not_overwrite_a_row_that_has_come_meanwhile(server):
    columns = {"mappingMode": "defineBelow", "value": {"name": "Cy"}, "schema": [{"id": "name"}]}
    append = sheet(credential(server, "googleSheetsOAuth2Api", **GOOGLE), operation="append", columns=columns) | RETRIES
    (before, about), (after, _) = sheet_replies("Ada"), sheet_replies("Ada", "Bo")
    writes = [{"method": "PUT", "status": 429, "json": {}}, {"method": "P*", "json": {}, "repeat": True}]
    with replying(*writes, before, after, {**about, "repeat": True}) as services:
        assert run(server, append)["status"] == "success"
    assert [call["url"].rpartition("!")[2] for call in services.calls if call["method"] == "PUT"] == ["3:3", "4:4"]


def test_no_line_of_attribution_is_added(server):
    bot = credential(server, "telegramApi", accessToken="12:of-the-bot")
    telegram = node("Telegram", "telegram", {"chatId": "1", "text": "Tea"}, version=1.2, credentials=bot)
    with replying(POSTED, {"url": "api.telegram.org/*", "json": {"ok": True}}) as services:
        run(server, slack(server, "Tea"), telegram)
    assert [call["json"]["text"] for call in services.calls] == ["Tea", "Tea"]


def test_an_idempotency_key_goes_only_to_services_that_honour_it(server):
    stripe = credential(server, "stripeApi", secretKey="sk_test_1234")
    customer = node(
        "Stripe",
        "stripe",
        {"resource": "customer", "operation": "create", "name": "Ada"},
        credentials=stripe,
        **RETRIES,
    )
    down, made = ({"url": "api.stripe.com/*", "status": status, "json": {"id": "cus_1"}} for status in (503, 200))
    with replying(down, made, POSTED) as services:
        run(server, customer, slack(server, "Tea"))
    first, second, to_slack = (call["headers"].get("idempotency-key") for call in services.calls)
    assert (second, to_slack) == (first, None)
    assert first


def test_a_token_that_a_node_signs_in_for_stays_out_of_the_log(server, shared_cluster):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = credential(server, "googleApi", email="robot@example.com", privateKey=key.decode())
    login = credential(server, "metabaseApi", url="https://metabase.example", username="ada", password="of-metabase")
    questions = node("Metabase", "metabase", {"resource": "questions", "operation": "getAll"}, credentials=login)
    google = {"url": "oauth2.googleapis.com/token", "json": {"access_token": "from-google"}, "repeat": True}
    session = {"url": "metabase.example/api/session", "json": {"id": "from-metabase"}}
    with replying(google, *sheet_replies("Ada"), session, {"url": "metabase.example/*", "json": []}) as services:
        assert run(server, sheet(account, authentication="serviceAccount"), questions)["status"] == "success"
    sent, assertion = json.dumps(services.calls), services.calls[0]["form"]["assertion"]
    secrets = ["from-google", "from-metabase", "of-metabase", assertion]
    assert [each for each in secrets if each in sent and each not in stored(shared_cluster)] == secrets


def test_an_error_that_quotes_the_secret_does_not_store_it(server, shared_cluster):
    login = credential(server, "wordpressApi", url="https://blog.example", username="ada", password="of-the-blog")
    post = node("Blog", "wordpress", {"title": "Tea"}, credentials=login, onError="continueRegularOutput")
    derived = base64.b64encode(b"ada:of-the-blog").decode()
    with replying(
        {"url": "blog.example/*", "status": 401, "json": {"message": f"bad {derived} of-the-blog"}}
    ) as services:
        assert "error" in last_output(run(server, post))[0]
    assert services.calls[0]["headers"]["authorization"] == f"Basic {derived}"
    assert [each for each in ("of-the-blog", derived) if each in stored(shared_cluster)] == []


def test_a_request_meets_the_address_guard(cluster, packages_dir, recording_upstream):
    server = cluster.start(packages_dir=packages_dir, outgoing_deny="127.0.0.0/8")
    login = credential(server, "wordpressApi", url=recording_upstream.url, username="ada", password="of-the-blog")
    ended = run(server, node("Blog", "wordpress", {"title": "Tea"}, credentials=login))
    assert (ended["status"], recording_upstream.calls) == ("error", [])
    assert "127.0.0.1" in ended["data"]["resultData"]["error"]["message"]


def test_a_file_that_the_node_has_made_itself_is_uploaded(server):
    """It has no id, so its form is wholly in memory."""
    account = credential(server, "openAiApi", apiKey="sk-of-the-test")
    to_file = node("File", "convertToFile", {"operation": "toText", "sourceProperty": "text"}, version=1.1)
    parameters = {"resource": "audio", "operation": "transcribe"}
    listens = node("Listen", "", parameters, version=1.8, type="@n8n/n8n-nodes-langchain.openAi", credentials=account)
    with replying({"url": "api.openai.com/*", "json": {"text": "Tea"}}) as services:
        assert last_output(run(server, to_file, listens, given={"text": "sounds"})) == [{"text": "Tea"}]
    assert "sounds" in json.dumps(services.calls[0]["parts"])


def test_a_time_without_a_zone_is_in_that_of_the_nodes_own_workflow(server):
    parameters = {"operation": "getAll", "filters": {"receivedAfter": "2024-01-02T09:00:00"}}
    mail = node("Gmail", "gmail", parameters, version=2.1, credentials=credential(server, "gmailOAuth2", **GOOGLE))
    with replying({"json": {"messages": [], "labels": []}, "repeat": True}) as services:
        for zone in ("Asia/Tokyo", "UTC"):
            run(server, mail, timezone=zone)
    searches = [call["query"]["q"] for call in services.to(GMAIL.removesuffix("/send"))]
    assert searches == ["after:1704153600", "after:1704186000"]


def test_a_retry_of_a_node_that_numbers_its_requests_by_chance_makes_the_same_ones(server):
    login = credential(server, "odooApi", url="https://odoo.example", username="ada", password="of-odoo", db="shop")
    contact = node("Odoo", "odoo", {"contactName": "={{ $json.name }}"}, credentials=login, **RETRIES)
    with replying({"contains": '"Bo"', "status": 429, "json": {}}, {"json": {"result": 1}, "repeat": True}) as services:
        assert run(server, split_out("Each", "names"), contact)["status"] == "success"
    created = [call["json"]["params"]["args"][-1] for call in services.calls[1:]]
    assert [each["name"] for each in created] == ["Ada", "Bo", "Bo", "Cy"]


def test_only_signatures_are_dated_by_the_real_clock(cluster, packages_dir, services):
    """The node's own clock is the database's, which is a day off here, as it is in a retry on the next day."""
    cluster.advance_clock(86400)
    server, claims = cluster.start(packages_dir=packages_dir, **services), {"iat": 1700000000, "exp": 1700000600}
    storage = credential(server, "s3", endpoint="https://s3.example", accessKeyId="id", secretAccessKey="of-s3")
    buckets = node("S3", "s3", {"resource": "bucket", "operation": "create", "name": "tea"}, credentials=storage)
    key = credential(server, "jwtAuth", keyType="passphrase", secret="k" * 32, algorithm="HS256")
    token = node("JWT", "jwt", {"useJson": True, "claimsJson": json.dumps(claims)}, credentials=key)
    with replying({"url": "*s3.example*"}) as called_:
        (signed,) = last_output(run(server, buckets, token))
    dated = datetime.fromisoformat(called_.calls[0]["headers"]["x-amz-date"])
    assert abs(dated - datetime.now(UTC)) < timedelta(hours=1)
    assert jwt.decode(signed["token"], options={"verify_signature": False}) == claims


def test_a_redirect_that_repeats_the_secret_is_followed_with_it_and_recorded_without(server, shared_cluster):
    keys = credential(server, "trelloApi", apiKey="key-of-trello", apiToken="token-of-trello")
    card = node("Trello", "trello", {"operation": "get", "id": "abcdefgh"}, credentials=keys)
    moved = {"location": "https://api.trello.com/1/moved?token=token-of-trello&key=key-of-trello"}
    with replying({"status": 301, "headers": moved}, {"json": {}}) as services:
        run(server, card)
    assert services.calls[1]["query"] == {"key": "key-of-trello", "token": "token-of-trello"}
    assert "of-trello" not in stored(shared_cluster)


def test_a_refusal_under_200_that_quotes_the_secret_does_not_store_it(server, shared_cluster):
    with replying({"url": SLACK, "json": {"ok": False, "error": "xoxb-1234 is revoked"}}):
        assert run(server, slack(server, "Tea"))["status"] == "error"
    assert "xoxb-1234" not in stored(shared_cluster)


def test_a_retry_does_not_repeat_a_write_that_was_answered_with_see_other(server):
    with replying({"status": 303, "headers": {"location": "https://slack.com/done"}, "repeat": True}) as services:
        run(server, slack(server, "Tea", **RETRIES))
    assert len(services.to(SLACK)) == 1


def test_secrets_that_no_description_flags_stay_out_of_the_log(server, shared_cluster):
    custom = json.dumps({"headers": {"X-Shop": "unflagged-header"}, "qs": {"shop": "unflagged-query"}})
    parameters = {"endpoint": "https://shop.example", "query": "{a}", "authentication": "customAuth"}
    query = node("Ask", "graphql", parameters, credentials=credential(server, "httpCustomAuth", json=custom))
    vendor = credential(server, "paddleApi", vendorId="1", vendorAuthCode="unflagged-code")
    plans = node("Paddle", "paddle", {"resource": "plan", "operation": "getAll"}, credentials=vendor)
    with replying({"json": {"success": True, "response": []}, "repeat": True}) as services:
        assert run(server, query, plans)["status"] == "success"
    assert json.dumps(services.calls).count("unflagged") == 3
    assert "unflagged" not in stored(shared_cluster)
