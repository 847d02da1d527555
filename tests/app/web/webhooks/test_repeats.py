import hmac
import json

import jwt
import pytest

from app.services.executions.dedup import dedup_prefix
from tests.support.workflows import chain, edit_fields, http_post, node, wait_for_call, webhook

WHICH = edit_fields("Which", {"execution": "={{ $execution.id }}"})


def key(value):
    return {"idempotency-key": value}


def test_calls_with_one_key_share_one_execution_and_its_answer_on_any_instance(
    shared_cluster, server, front, recording_upstream, executions_of
):
    def call(instance):
        return shared_cluster.background(instance.call, "pay", {"amount": 5}, key("k"))

    gate = recording_upstream.hold("/charge")
    workflow_id = server.publish(chain(webhook("pay"), http_post("Charge", f"{recording_upstream.url}/charge"), WHICH))
    calls = [call(instance) for instance in [server, front] * 15]
    recording_upstream.wait_for("/charge")
    assert front.call("pay", {"amount": 6}, key("k")).status == 422
    assert not any(each.done() for each in calls)
    gate.set()
    replies = [each.result() for each in calls] + [call(front).result()]

    (execution_id,) = executions_of(workflow_id)
    assert {(each.status, each.execution_id, each.json["execution"]) for each in replies} == {
        (200, execution_id, execution_id)
    }
    assert [each.headers["idempotent-replayed"] for each in replies].count(None) == 1
    assert recording_upstream.paths == ["/charge"]
    found = "select stream from onceward.events where starts_with(dedup_key, $1)"
    assert shared_cluster.column(found, dedup_prefix("k")) == [f"execution:{execution_id}"]


def test_a_repeat_may_be_spelt_differently_but_not_ask_for_something_else(server):
    def form(boundary, content):
        body = b'--%s\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n%s\r\n--%s--\r\n'
        headers = {"content-type": f"multipart/form-data; boundary={boundary.decode()}", **key("form")}
        return server.call("same", body % (boundary, content, boundary), headers)

    server.publish(chain(webhook("same", "onReceived")))
    first = server.call("same", b'{"a":1,"b":2}', key("k"))
    again = server.call("same/", b'{ "b": 2, "a": 1.0 }', key('"k"'))
    assert (again.execution_id, again.body) == (first.execution_id, first.body)
    assert server.call("same?dry=1", b'{"a":1,"b":2}', key("k")).status == 422
    assert form(b"one", b"file").execution_id == form(b"two", b"file").execution_id
    assert form(b"one", b"other").status == 422


def test_a_failure_is_an_answer_too(server):
    server.publish(chain(webhook("fails"), node("Fail", "stopAndError", {"errorMessage": "no"})))
    first, again = (server.call("fails", headers=key("k")) for _ in range(2))
    assert (again.status, again.execution_id) == (500, first.execution_id)


def test_a_key_belongs_to_its_route_and_outlasts_a_new_version_but_not_an_unpublish(server, front):
    hook = webhook("scoped", multipleMethods=True, httpMethod=["POST", "PUT"])
    workflow_id = server.publish(chain(hook))
    server.publish(chain(webhook("elsewhere")))
    calls = [("POST", "scoped"), ("PUT", "scoped"), ("POST", "elsewhere")]
    ids = [front.request(method, f"/webhook/{path}", {}, key("k")).execution_id for method, path in calls]
    assert len(set(ids)) == 3
    server.api("PUT", f"/workflows/{workflow_id}", chain(hook, WHICH))
    assert front.call("scoped", headers=key("k")).execution_id == ids[0]
    server.api("POST", f"/workflows/{workflow_id}/unpublish")
    assert front.call("scoped", headers=key("k")).status == 404


def test_a_repeat_is_authenticated_and_never_gets_the_answer_of_another_holder(server, front, add_credential):
    def call(**claims):
        token = {"authorization": f"Bearer {jwt.encode(claims, 's' * 32)}"} if claims else {}
        return front.call("mine", headers=key("k") | token)

    add_credential("Tokens", "jwtAuth", secret="s" * 32)
    workflow_id = server.publish(chain(webhook("mine")))
    assert call().status == 200
    hook = {**webhook("mine", authentication="jwtAuth"), "credentials": {"jwtAuth": {"name": "Tokens"}}}
    server.api("PUT", f"/workflows/{workflow_id}", chain(hook))
    assert call().status == 401
    assert call(sub="ada").execution_id == call(sub="ada", jti="new").execution_id != call(sub="bob").execution_id


def test_a_workflow_can_read_its_key_from_the_call(server, executions_of):
    workflow_id = server.publish(chain(webhook("events"), onceward={"webhookKey": "={{ $json.body.id }}"}))
    ids = ["nul \0 \ud83d", 7, "nul \0 \ud83d", 7]
    replies = [server.call("events", {"id": each}, key(str(number))) for number, each in enumerate(ids)]
    assert [each.execution_id for each in replies] == executions_of(workflow_id) * 2
    assert server.call("events", {}).status == 400
    assert len(executions_of(workflow_id)) == 2


def test_a_signed_redelivery_with_a_changed_field_gets_the_recorded_answer(server, add_credential, executions_of):
    def deliver(attempt):
        body = json.dumps({"id": "evt_1", "attempt": attempt}).encode()
        signature = "sha256=" + hmac.new(b"secret", body, "sha256").hexdigest()
        headers = {"x-hub-signature-256": signature, "content-type": "application/json"}
        return server.call(f"signed?attempt={attempt}", body, headers)

    add_credential("Signer", "crypto", hmacSecret="secret")
    settings = {"webhookKey": "={{ $json.body.id }}", "webhookSignature": {"scheme": "github", "credential": "Signer"}}
    workflow_id = server.publish(chain(webhook("signed"), onceward=settings))
    first, again = deliver(1), deliver(2)
    assert (again.status, again.body, again.headers["idempotent-replayed"]) == (200, first.body, "true")
    assert executions_of(workflow_id) == [again.execution_id]


def test_an_event_key_under_other_path_parameters_is_refused(server):
    hook = {**webhook(":shop"), "webhookId": "shops"}
    server.publish(chain(hook, onceward={"webhookKey": "={{ $json.body.id }}"}))
    assert [server.call(f"shops/{shop}", {"id": 1}).status for shop in "aba"] == [200, 422, 200]


@pytest.mark.parametrize("header", ["authorization", "cookie", "x-api-key"])
def test_other_credentials_neither_get_the_answer_nor_start_an_execution(server, executions_of, header):
    workflow_id = server.publish(chain(webhook(header)))
    first = server.call(header, {}, {header: "ada", "x-request-id": "1", **key("k")})
    for credentials in ({header: "bob"}, {}):
        other = server.call(header, {}, credentials | key("k"))
        assert (other.status, other.execution_id, b"ada" in other.body) == (422, None, False)
    assert server.call(header, {}, {header: "ada", "x-request-id": "2", **key("k")}).body == first.body
    assert executions_of(workflow_id) == [first.execution_id]


def test_an_event_that_is_answered_at_once_may_come_again_under_a_renewed_token(server, executions_of):
    options = {"responseData": "={{ $json.headers.authorization }}"}
    hook = webhook("pushed", "onReceived", options=options)
    workflow_id = server.publish(chain(hook, onceward={"webhookKey": "={{ $json.body.id }}"}))
    replies = [server.call("pushed", {"id": 1}, {"authorization": token}) for token in ("old", "new")]
    assert [(each.status, each.body) for each in replies] == [(200, b"old"), (200, b"new")]
    assert len(executions_of(workflow_id)) == 1


def test_a_resume_url_gives_no_caller_the_answer_of_another(shared_cluster, server):
    def resume(token):
        return server.request("POST", url, {}, {"authorization": token, **key("k")})

    link = edit_fields("Link", {"url": "={{ $execution.resumeUrl }}"})
    server.publish(chain(webhook("waits"), link, wait_for_call(responseMode="lastNode"), wait_for_call("Again")))
    started = server.call("waits")
    url = started.json["url"][started.json["url"].index("/webhook-waiting/") :]
    first, other, again = resume("ada"), resume("bob"), resume("ada")
    assert (first.status, other.status, again.body) == (200, 422, first.body)
    assert shared_cluster.event_types(started.execution_id).count("resume.called") == 1


def test_keys_and_fingerprints_are_those_that_the_first_release_stored(shared_cluster, server):
    workflow_id = server.publish(chain(webhook("stored")))
    headers = {"content-type": "application/pdf", "authorization": "ada", **key("é".encode().decode("latin-1"))}
    stream = f"execution:{server.call('stored?a=1', b'x', headers).execution_id}"
    stored = "select dedup_key, facts ->> 'fingerprint' from onceward.events where stream = $1 and seq = 1"
    assert tuple(shared_cluster.rows(stored, stream)[0].values()) == (
        f"webhook:c64806e74cabd98643feec05a8529cea:{workflow_id}:ab44966f1be508a44010fef80b8a2b25",
        "d21dfc9bdcb0c9e5e07aab68c2e6fb9d",
    )
