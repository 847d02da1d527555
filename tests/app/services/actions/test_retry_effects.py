"""A retry goes on from all that was done before it, in sub-workflows too."""

from datetime import datetime, timedelta

import pytest

from tests.support.cluster import last_output
from tests.support.payments import Payments
from tests.support.servers import serving
from tests.support.workflows import call_workflow, called, chain, fail, http_post, node, split_out, wait, webhook


@pytest.fixture
def payments(shared_cluster):
    service = Payments("XB")
    service.failures["B"] = [429]
    running = serving(service.answer)
    service.url = shared_cluster.wait(running.__aenter__()).url
    yield service
    shared_cluster.wait(running.__aexit__(None, None, None))


def retry(server, execution_id, **body):
    answer = server.api("POST", f"/executions/{execution_id}/retry", body)
    assert answer.status == 200, answer.body
    return answer.json


def listing(payments):
    return node("List", "httpRequest", {"url": f"{payments.url}/customers"})


def charge(payments, body="={{ {} }}"):
    return http_post("Charge", f"={payments.url}/charge/{{{{ $json.name }}}}", body)


def error_of(execution):
    return execution["data"]["resultData"]["error"]["message"]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_retry_goes_on_inside_the_child_that_failed(server, payments, depth):
    child = server.publish(chain(called(), listing(payments), charge(payments)))
    if depth == 2:
        child = server.publish(chain(called(), call_workflow(child)))
    server.publish(chain(webhook(f"inside-{depth}"), call_workflow(child)))
    original = server.call(f"inside-{depth}").execution_id
    payments.customers = list("NXB")
    assert last_output(retry(server, original)) == [{"paid": "X"}, {"paid": "B"}]
    assert payments.calls == {"X": 1, "B": 2}


def test_a_later_try_goes_on_inside_the_child_and_leaves_those_that_succeeded(server, payments):
    child = server.publish(chain(called(), charge(payments)))
    each = call_workflow(child, "each", retryOnFail=True, waitBetweenTries=0)
    server.publish(chain(webhook("tries"), listing(payments), each))
    assert server.call("tries").status == 200
    assert payments.calls == {"X": 1, "B": 2}
    assert len(server.api("GET", f"/executions?workflowId={child}").json["data"]) == 3


@pytest.mark.parametrize("depth", [1, 2])
def test_a_parent_pauses_for_as_long_as_a_call_in_its_child_was_told_to(server, payments, depth):
    payments.failure_headers = {"retry-after": "7200"}
    child = server.publish(chain(called(), listing(payments), charge(payments)))
    if depth == 2:
        child = server.publish(chain(called(), call_workflow(child)))
    trying = call_workflow(child, retryOnFail=True, waitBetweenTries=0)
    server.publish(chain(webhook(f"patient-{depth}", "onReceived"), trying))
    parent = server.execution(server.call(f"patient-{depth}").execution_id, until=["waiting", "success"])
    assert payments.calls == {"X": 1, "B": 1}
    pause = datetime.fromisoformat(parent["waitTill"]) - datetime.fromisoformat(parent["startedAt"])
    assert pause >= timedelta(hours=2)


def test_a_child_that_only_looked_starts_over_on_a_later_try(server, shared_cluster):
    looks = []

    async def answer(request):
        looks.append(request.path)
        return {"ready": len(looks) > 1}

    running = serving(answer)
    url = shared_cluster.wait(running.__aenter__()).url
    check = node("Check", "code", {"jsCode": "if (!$json.ready) throw new Error('not yet'); return [{}]"}, version=2)
    child = server.publish(chain(called(), node("Look", "httpRequest", {"url": url}), check))
    server.publish(chain(webhook("looks"), call_workflow(child, retryOnFail=True, waitBetweenTries=0)))
    assert (server.call("looks").status, len(looks)) == (200, 2)
    shared_cluster.wait(running.__aexit__(None, None, None))


def test_a_child_that_was_mended_by_its_own_retry_only_reports(server, payments):
    child = server.publish(chain(called(), listing(payments), charge(payments)))
    server.publish(chain(webhook("mended-child"), call_workflow(child)))
    original = server.call("mended-child").execution_id
    (failed,) = server.api("GET", f"/executions?workflowId={child}").json["data"]
    retry(server, failed["id"])
    assert last_output(retry(server, original)) == [{"paid": "X"}, {"paid": "B"}]
    assert payments.calls == {"X": 1, "B": 2}


def test_a_child_whose_failed_node_is_gone_starts_over_only_when_asked(server, payments):
    payments.failures.clear()
    child = server.publish(chain(called(), listing(payments), charge(payments), fail()))
    server.publish(chain(webhook("renamed"), call_workflow(child)))
    original = server.call("renamed").execution_id
    server.api("PUT", f"/workflows/{child}", chain(called(), listing(payments), charge(payments)))
    assert "lacks the node" in error_of(retry(server, original))
    assert payments.calls == {"X": 1, "B": 1}
    assert retry(server, original, changedWrites="send")["status"] == "success"
    assert payments.key_pattern("X") == "ab"


@pytest.mark.parametrize(("choice", "keys"), [("keep", "a"), ("send", "ab")])
def test_a_scripts_write_that_names_its_execution_needs_a_choice(server, payments, choice, keys):
    script = f"""
        const body = {{run: $execution.id}};
        for (const name of 'XB')
            await helpers.httpRequest({{method: 'POST', url: '{payments.url}/charge/' + name, body}});
        return [{{}}];
    """
    server.publish(chain(webhook(f"named-{choice}"), node("Charge", "code", {"jsCode": script}, version=2)))
    original = server.call(f"named-{choice}").execution_id
    assert "changedWrites" in error_of(retry(server, original))
    assert retry(server, original, changedWrites=choice)["status"] == "success"
    assert (payments.key_pattern("X"), payments.charged["B"]) == (keys, 1)


def test_another_retry_of_the_original_goes_on_from_the_last(server, payments):
    payments.customers, payments.failures["C"] = list("XBC"), [402, 402]
    server.publish(chain(webhook("twice"), listing(payments), charge(payments)))
    original = server.call("twice").execution_id
    assert [retry(server, original)["status"] for _ in range(3)] == ["error", "success", "success"]
    assert payments.calls == {"X": 1, "B": 2, "C": 3}


def test_two_retries_at_once_are_one(server, payments):
    server.publish(chain(webhook("at-once"), listing(payments), charge(payments), wait("Pause", 3600)))
    original = server.call("at-once").execution_id
    assert retry(server, original)["id"] == retry(server, original)["id"]
    assert payments.calls == {"X": 1, "B": 2}


@pytest.mark.parametrize("in_child", [False, True])
def test_after_a_5xx_the_key_stays_until_an_operator_asks_for_new_ones(server, payments, in_child):
    payments.failures["B"] = [500]
    steps = [listing(payments), charge(payments)]
    path = f"stored-500-{in_child}"
    server.publish(
        chain(webhook(path), *([call_workflow(server.publish(chain(called(), *steps)))] if in_child else steps))
    )
    original = server.call(path).execution_id
    assert retry(server, original)["status"] == "error"
    assert retry(server, original, newKeys=True)["status"] == "success"
    assert (payments.key_pattern("B"), payments.calls["X"]) == ("aab", 1)


@pytest.mark.parametrize(("choice", "keys"), [("keep", "a"), ("send", "ab")])
def test_a_write_that_succeeded_and_has_changed_since_needs_a_choice(server, payments, choice, keys):
    def version(body):
        return chain(webhook(f"changed-{choice}"), split_out("Rows", "body.rows"), charge(payments, body))

    workflow_id = server.publish(version("={{ {} }}"))
    original = server.call(f"changed-{choice}", {"rows": [{"name": "X"}, {"name": "B"}]}).execution_id
    server.api("PUT", f"/workflows/{workflow_id}", version("={{ {currency: 'eur'} }}"))
    assert "changedWrites" in error_of(retry(server, original, loadWorkflow=True))
    assert payments.calls == {"X": 1, "B": 2}
    assert retry(server, original, loadWorkflow=True, changedWrites=choice)["status"] == "success"
    assert (payments.key_pattern("X"), payments.calls["B"]) == (keys, 2)
