import base64
import hmac
import time
from ipaddress import ip_network
from urllib.parse import quote

import pytest

from app.web.webhooks.intake import parse_query, sender_of
from engine.inbound.errors import CallRefused
from tests.support.cluster import last_output
from tests.support.workflows import chain, edit_fields, node, wait_for_call, webhook


def guarded(path, credential_name, **parameters):
    hook = webhook(path, authentication="headerAuth", **parameters)
    return {**hook, "credentials": {"httpHeaderAuth": {"name": credential_name}}}


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "sender"),
    [
        ("192.0.2.9", "192.0.2.1", "192.0.2.9"),
        ("10.0.0.1", None, "10.0.0.1"),
        ("10.0.0.1", "192.0.2.1, 192.0.2.9, 10.0.0.2", "192.0.2.9"),
        ("::ffff:10.0.0.1", "192.0.2.9:4711", "192.0.2.9"),
        ("10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.1, unknown", "None"),
    ],
)
def test_a_forwarded_address_is_believed_only_from_a_trusted_proxy(peer, forwarded_for, sender):
    assert str(sender_of(peer, forwarded_for, [ip_network("10.0.0.0/8")])) == sender


def test_a_query_is_read_whole_or_refused():
    pairs = [b"a%d=1" % number for number in range(1001)]
    assert len(parse_query(b"&".join(pairs[:1000]))) == 1000
    with pytest.raises(CallRefused, match="1,000 parameters"):
        parse_query(b"&".join(pairs))


def test_a_changed_credential_holds_at_once_and_no_secret_reaches_the_log(
    server, front, shared_cluster, add_credential, executions_of
):
    def status(secret):
        return front.call("door", headers={"x-door": secret}).status

    credential_id = add_credential("Door", "httpHeaderAuth", name="X-Door", value="first-secret")
    workflow_id = server.publish(chain(guarded("door", "Door")))
    assert (status("first-secret"), status("second-secret")) == (200, 403)
    server.api("PATCH", f"/credentials/{credential_id}", {"data": {"name": "X-Door", "value": "second-secret"}})
    assert (status("first-secret"), status("second-secret")) == (403, 200)
    server.api("DELETE", f"/credentials/{credential_id}")
    assert status("second-secret") == 500
    assert len(executions_of(workflow_id)) == 2
    assert shared_cluster.column("select id from onceward.events where data::text like '%-secret%'") == []


def test_a_stranger_is_refused_before_its_body_has_come(server, add_credential):
    add_credential("Early", "httpHeaderAuth", name="x-door", value="sesame")
    server.publish(chain(guarded("early", "Early")))
    assert server.call("early", b"", {"content-length": "10000000"}).status == 403


def test_a_remembered_route_neither_admits_nor_refuses_for_an_old_version(server, front, add_credential):
    add_credential("Later", "httpHeaderAuth", name="x-door", value="sesame")
    workflow_id = server.publish(chain(webhook("later")))
    versions = [
        (guarded("later", "Later"), 403),
        (webhook("later", options={"onlyRunIf": "={{ false }}"}), 200),
        (webhook("later", responseCode=201), 201),
    ]
    assert front.call("later").status == 200
    for hook, status in versions:
        assert server.api("PUT", f"/workflows/{workflow_id}", chain(hook)).status == 200
        assert front.call("later").status == status


def test_a_signature_is_checked_on_the_bytes_as_they_were_sent(server, add_credential, executions_of):
    add_credential("GitHub", "crypto", hmacSecret="shared")
    own = {"webhookSignature": {"scheme": "github", "credential": "GitHub"}}
    workflow_id = server.publish(chain(webhook("signed"), onceward=own))
    signed = {"x-hub-signature-256": "sha256=" + hmac.digest(b"shared", b'{ "a": 1.0 }', "sha256").hex()}
    refusals = [server.call("signed", body, headers) for body, headers in [(b'{"a":1}', signed), (b"{", {})]]
    assert ([each.status for each in refusals], executions_of(workflow_id)) == ([403, 401], [])
    item = server.call("signed", b'{ "a": 1.0 }', signed).json
    assert (item["body"], item["headers"]["x-hub-signature-256"]) == ({"a": 1}, "[redacted]")


@pytest.mark.parametrize("scheme", ["stripe", "standardWebhooks"])
def test_a_signed_time_must_be_recent_and_a_redelivery_starts_nothing(server, add_credential, executions_of, scheme):
    def deliver(at):
        if scheme == "stripe":
            headers = {"stripe-signature": f"t={at},v1={hmac.digest(b'c2VjcmV0', b'%d.{}' % at, 'sha256').hex()}"}
        else:
            mac = base64.b64encode(hmac.digest(b"secret", b"m1.%d.{}" % at, "sha256")).decode()
            headers = {"webhook-id": "m1", "webhook-timestamp": str(at), "webhook-signature": f"v1,{mac}"}
        return server.call(scheme, b"{}", headers | {"idempotency-key": "m1"})

    add_credential(scheme, "crypto", hmacSecret="c2VjcmV0")
    own = {"webhookSignature": {"scheme": scheme, "credential": scheme}}
    workflow_id, now = server.publish(chain(webhook(scheme), onceward=own)), int(time.time())
    assert (deliver(now - 3600).status, executions_of(workflow_id)) == (403, [])
    assert [deliver(at).execution_id for at in (now, now + 1)] == executions_of(workflow_id) * 2
    assert deliver(now - 3600).status == 403


def test_json_under_another_media_type_is_read_with_extract_from_file(server):
    server.publish(chain(webhook("cloud"), node("Read", "extractFromFile", {"operation": "fromJson"})))
    assert server.call("cloud", {"id": 7}, {"content-type": "application/cloudevents+json"}).json == {"data": {"id": 7}}


def test_a_resume_url_has_the_guards_and_the_bodies_of_a_webhook(server, add_credential):
    add_credential("Resume", "httpHeaderAuth", name="x-door", value="sesame")
    options = {
        "onlyRunIf": "={{ $json.body.say === 'yes' }}",
        "responseData": "={{ $json.body.say }} to {{ $('Ask').item.json.what }}",
    }
    wait = wait_for_call(incomingAuthentication="headerAuth", options=options)
    wait["credentials"] = {"httpHeaderAuth": {"name": "Resume"}}
    hook = webhook("ask", "onReceived", options={"responseData": "={{ $execution.resumeUrl }}"})
    server.publish(chain(hook, edit_fields("Ask", {"what": "lunch"}), wait))
    started = server.call("ask")
    server.execution(started.execution_id, until=["waiting"])
    url, xml = started.body.decode().removeprefix(server.url), {"content-type": "text/xml"}

    preflight = {"origin": "https://a.example", "access-control-request-method": "POST"}
    assert server.request("OPTIONS", url, None, preflight).headers["access-control-allow-origin"] == "https://a.example"
    assert server.request("POST", url, b"<say>yes</say>", xml).status == 403
    xml["x-door"] = "sesame"
    assert server.request("POST", url, b"<say>no</say>", xml).json == {"message": "Webhook call received"}
    assert server.request("POST", url, b"<say>yes</say>", xml).body == b"yes to lunch"
    (item,) = last_output(server.execution(started.execution_id))
    assert (item["body"], item["headers"]["x-door"]) == ({"say": "yes"}, "[redacted]")


def test_the_most_exact_path_wins_as_soon_as_it_is_published(server, front):
    def publish(path, answer, **flags):
        hook = {**webhook(path, "onReceived", options={"responseData": answer}), **flags}
        return server.api("POST", f"/workflows/{server.create(chain(hook))}/publish").status

    for path, flags in [(":a/:b", {"webhookId": "shop"}), ("orders/:b", {"webhookId": "shop"}), ("shop/orders/7", {})]:
        assert publish(path, path, **flags) == 200
        assert front.call("shop/orders/7").body.decode() == path
    assert publish("orders/:other", "twin", webhookId="shop") == 409
    assert "POST" in front.request("GET", "/webhook/shop/orders/8").json["message"]


@pytest.mark.parametrize(
    ("nodes", "own", "named"),
    [
        ([{**webhook("a/:id"), "webhookId": ":b"}], {}, "webhookId"),
        ([webhook(options={"ipWhitelist": "10.0.0.0/8, office"})], {}, "office"),
        ([webhook(authentication="basicAuth")], {}, "httpBasicAuth"),
        ([webhook(), node("Respond", "respondToWebhook", {"respondWith": "jwt"})], {}, "jwtAuth"),
        ([webhook()], {"webhookKey": "body.id"}, "expression"),
        ([webhook()], {"webhookSignature": {"scheme": "md5", "credential": "a"}}, "github"),
    ],
)
def test_a_guard_that_cannot_work_is_not_published(server, nodes, own, named):
    reply = server.api("POST", "/workflows", chain(*nodes, onceward=own))
    if reply.status == 200:
        reply = server.api("POST", f"/workflows/{reply.json['id']}/publish")
    assert (reply.status, named in reply.json["message"]) == (400, True)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_path_the_query_and_150_headers_are_read_as_they_were_written(server, encoding):
    server.publish(chain({**webhook("to/:name"), "webhookId": encoding}))
    name = "Müller".encode(encoding)
    headers = {f"x-name-{number}": name.decode("latin-1") for number in range(150)}
    item = server.call(f"{encoding}/to/{quote(name)}?f[{quote(name)}]={quote(name)}+%26", {}, headers).json
    assert (item["params"], item["query"]) == ({"name": "Müller"}, {"f": {"Müller": "Müller &"}})
    assert [item["headers"][each] for each in headers] == ["Müller"] * 150


@pytest.mark.parametrize(("path", "rest"), [("", ""), ("users/:id", "/users/7")])
def test_a_node_that_needs_a_webhook_id_is_given_one_that_lasts(server, path, rest):
    document = chain(webhook(path))
    first, other = (server.api("GET", f"/workflows/{server.publish(document)}").json for _ in range(2))
    webhook_id = first["nodes"][0]["webhookId"]
    assert webhook_id != other["nodes"][0]["webhookId"]
    assert server.api("PUT", f"/workflows/{first['id']}", document).json["versionId"] == first["versionId"]
    assert server.call(webhook_id + rest).status == 200
