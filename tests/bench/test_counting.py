"""A call counts only if its answer is right and its execution is on record as a success."""

import pytest

from bench.backlog import GREETED
from bench.contenders import Api, deployment, onceward
from bench.load import closed_loop, open_loop
from bench.upstream import upstream
from bench.workloads import CODE, EXPRESSION, GREETING, TEN_NODES, Workload, http_steps
from tests.support.cluster import API_KEY
from tests.support.workflows import chain, edit_fields, node, webhook

CALLS = 10


def is_even(name):
    return int(name[-1]) % 2 == 0


def answers_and_then_fails_if_asked(path):
    greet = edit_fields("Greet", {"greeting": "={{ $json.body.name }}"})
    after = edit_fields("After", {"n": 0})
    after["parameters"]["assignments"]["assignments"][0]["value"] = "={{ $('Webhook').first().json.body.number }}"
    return chain(webhook(path, "responseNode"), greet, node("Respond", "respondToWebhook"), after)


@pytest.fixture(params=["by SQL", "through the API"])
def serving(request, shared_cluster, server):
    if request.param == "by SQL":
        return lambda workload: onceward(shared_cluster, [server], workload)
    return lambda workload: deployment(Api(server.url, API_KEY), workload)


@pytest.mark.parametrize(
    ("loop", "size"), [(closed_loop, {"callers": 3, "calls": CALLS}), (open_loop, {"rate": 100, "seconds": 0.1})]
)
def test_a_wrong_answer_is_not_counted(shared_cluster, server, loop, size):
    mispronounced = GREETING._replace(body=lambda name: {"name": name if is_even(name) else "somebody else"})
    with onceward(shared_cluster, [server], GREETING) as contender:
        load = contender._replace(workload=mispronounced).counted(loop, **size)
    assert load.sent == CALLS
    assert [is_even(answer.name) for answer in load.answers] == [True] * (CALLS // 2)


def test_a_right_answer_without_a_success_on_record_is_not_counted(serving, server):
    workload = Workload("failing", answers_and_then_fails_if_asked, answer=lambda name: {"greeting": name})
    halved = workload._replace(body=lambda name: {"name": name, "number": 1 if is_even(name) else "none"})
    with serving(workload) as contender:
        load = closed_loop(contender.urls, halved, callers=3, calls=CALLS)
        for answer in load.answers:
            server.execution(answer.execution_id)
        succeeded = [answer for answer in load.answers if is_even(answer.name)]
        unknown = succeeded[0]._replace(execution_id="999999999")
        counted = contender.on_record(load._replace(answers=[*load.answers, unknown]))
    assert (len(load.answers), len(succeeded)) == (CALLS, CALLS // 2)
    assert counted.answers == succeeded


def test_a_turn_in_which_nothing_counts_fails(shared_cluster, server):
    message = "0 were right.* got 404"
    with onceward(shared_cluster, [server], GREETING) as contender, pytest.raises(SystemExit, match=message):
        contender._replace(urls=[f"{server.url}/webhook/nothing"]).counted(callers=1, calls=2)


@pytest.mark.parametrize("workload", [EXPRESSION, CODE, TEN_NODES], ids=lambda workload: workload.name)
def test_each_workflow_gives_its_answer(shared_cluster, server, workload):
    with onceward(shared_cluster, [server], workload) as contender:
        assert len(closed_loop(contender.urls, workload, callers=2, calls=4).answers) == 4


def test_the_upstream_counts_three_calls_for_each_execution(shared_cluster, server):
    with upstream() as (url, calls_of), onceward(shared_cluster, [server], http_steps(url)) as contender:
        load, calls = contender.counted(callers=2, calls=4), calls_of()
    assert [calls[answer.name] for answer in load.answers] == [3] * 4


def test_a_drained_execution_counts_only_with_its_own_greeting_in_the_log(shared_cluster, server):
    server.publish(GREETING.workflow("drained"))
    [(before, _)] = shared_cluster.column(GREETED)
    server.call("drained", {"name": "caller-1"})
    server.call("drained", {"for": "caller-2", "name": "caller-3"})
    [(after, _)] = shared_cluster.column(GREETED)
    assert after - before == 1
