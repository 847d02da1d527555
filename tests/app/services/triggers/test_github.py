import json
import secrets

import pytest

from app.services import integrity
from app.services.credentials.editing import NewCredential
from app.services.triggers.hooks import MAX_TRIES
from tests.support.github import TOKEN, GitHub, delivery_headers
from tests.support.servers import serving
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually, soon
from tests.support.workflows import node

PUSH = '{ "ref":  "refs/heads/mäin" }'.encode()


@pytest.fixture
def github(shared_cluster):
    github = GitHub()
    service = serving(github.answer)
    github.url = shared_cluster.wait(service.__aenter__()).url
    yield github
    shared_cluster.wait(service.__aexit__(None, None, None))


def github_trigger(credentials, **changes):
    owner = {"__rl": True, "mode": "url", "value": "https://github.com/octo"}
    parameters = {"owner": owner, "repository": "repo", "events": ["push"], **changes}
    return node("GitHub", "githubTrigger", parameters, credentials=credentials, webhookId=secrets.token_hex(8))


def trigger_for(server, github, token=TOKEN, **changes):
    return github_trigger(credential(server, "githubApi", server=github.url, accessToken=token), **changes)


def changed(trigger, **changes):
    return trigger | {"parameters": trigger["parameters"] | changes}


def settled(workflow):
    eventually(lambda: not workflow.tasks())
    return workflow


def deliver(server, hook, body=PUSH, event="push", delivery="d1", secret=None):
    headers = delivery_headers(secret or hook["config"]["secret"], body, event, delivery)
    return server.request("POST", "/webhook/" + hook["config"]["url"].partition("/webhook/")[2], body, headers)


def test_a_hook_lives_from_publish_to_unpublish(shared_cluster, server, github):
    for number in range(120):
        github.add("octo/repo", {"config": {"url": f"http://127.0.0.1/strangers/{number}"}})
    trigger = trigger_for(server, github)
    workflow = settled(Watched(shared_cluster, server, trigger))
    hook = github.hooks["octo/repo"][121]
    secret = hook["config"]["secret"]
    url = f"{server.url}/webhook/{trigger['webhookId']}/webhook"
    assert hook["config"] == {"url": url, "content_type": "json", "insecure_ssl": "0", "secret": secret}

    assert deliver(server, hook, b'{"zen":"Keep it simple."}', "ping", "d0").status == 200
    assert deliver(server, hook, secret="a guess").status == 403
    assert workflow.items() == []
    first, again = deliver(server, hook), deliver(server, hook)
    assert (first.status, again.status, again.execution_id) == (200, 200, first.execution_id)
    assert deliver(server, hook, delivery="d2").execution_id != first.execution_id
    item, _ = workflow.items()
    assert (list(item), item["body"]) == (["body", "headers", "query"], {"ref": "refs/heads/mäin"})
    assert item["headers"]["x-github-event"] == "push"

    workflow.do("unpublish")
    assert deliver(server, hook, delivery="d3").status == 404
    settled(workflow)
    assert list(github.hooks["octo/repo"]) == list(range(1, 121))
    assert not shared_cluster.rows("select id from onceward.credentials where name like '%' || $1", workflow.id)
    everything = json.dumps([server.logged(), shared_cluster.column("select e::text from onceward.events e")])
    assert secret not in everything
    assert TOKEN not in everything


def test_a_new_version_changes_the_hook_or_moves_it(shared_cluster, server, github):
    trigger = trigger_for(server, github)
    workflow = settled(Watched(shared_cluster, server, trigger))
    workflow.republish(changed(trigger, events=["issues"]))
    settled(workflow)
    assert github.hooks["octo/repo"][1]["events"] == ["issues"]
    workflow.republish(changed(trigger, repository="other"))
    settled(workflow)
    in_repo = [(method, "octo/repo") for method in ("POST", "PATCH", "DELETE")]
    assert github.changes == [*in_repo, ("POST", "octo/other")]
    assert deliver(server, github.hooks["octo/other"][2]).status == 200


@pytest.mark.parametrize(
    ("actions", "methods", "hooks"),
    [(["unpublish"], ["POST", "DELETE"], 0), (["unpublish", "publish"], ["POST", "PATCH"], 1)],
)
def test_changes_during_a_call_take_effect_after_it(shared_cluster, server, github, actions, methods, hooks):
    github.hold()
    workflow = Watched(shared_cluster, server, trigger_for(server, github))
    eventually(lambda: github.changes)
    for action in actions:
        workflow.do(action)
    assert len(workflow.tasks()) == 1
    shared_cluster.wait(github.release())
    settled(workflow)
    assert [method for method, _ in github.changes] == methods
    assert [deliver(server, hook).status for hook in github.hooks["octo/repo"].values()] == [200] * hooks


def test_a_failure_is_visible_and_a_mended_credential_is_picked_up(shared_cluster, server, github):
    trigger = trigger_for(server, github, token="expired-token")
    workflow = Watched(shared_cluster, server, trigger)
    assert "401" in workflow.wait_for("hook.failed")[0]["error"]
    mended = {"data": {"accessToken": TOKEN}, "isPartialData": True}
    server.api("PATCH", f"/credentials/{trigger['credentials']['githubApi']['id']}", mended)
    settled(workflow)
    assert len(github.hooks["octo/repo"]) == 1


def test_a_refusal_that_quotes_the_secret_is_recorded_without_it(shared_cluster, server, github):
    workflow = Watched(shared_cluster, server, trigger_for(server, github, events=["bogus"]))
    assert '"secret": "[redacted]"' in workflow.wait_for("hook.failed")[0]["error"]
    workflow.do("unpublish")
    settled(workflow)


def test_a_kill_between_githubs_answer_and_the_commit_leaves_one_hook(shared_cluster, cluster, github):
    first = cluster.start(public_url="http://127.0.0.1:1")
    github.hold()
    workflow = Watched(cluster, first, trigger_for(first, github))
    eventually(lambda: github.changes)
    first.kill()
    shared_cluster.wait(github.release())
    cluster.on_database(lambda database: integrity.rebuild(database, lease_seconds=0))
    second = cluster.start(public_url="http://127.0.0.1:1")
    settled(workflow)
    assert [method for method, _ in github.changes] == ["POST", "PATCH"]
    assert deliver(second, github.hooks["octo/repo"][1]).status == 200


async def test_a_removal_that_was_given_up_is_not_forgotten(timeline):
    async def count(event_type):
        return len(await timeline.column("select id from onceward.events where type = $1", event_type))

    github = GitHub()
    async with serving(github.answer) as service:
        new = NewCredential.read(
            {"name": "G", "type": "githubApi", "data": {"server": service.url, "accessToken": TOKEN}}
        )
        stored = await timeline.desk.credentials.create(new)
        workflow_id = await timeline.publish(github_trigger({"githubApi": {"id": stored["id"]}}))
        await timeline.live(0)
        github.is_down = True
        await timeline.unpublish(workflow_id)
        async with timeline.serving() as (instance,):
            for tries in range(MAX_TRIES):
                await timeline.move_to(3601 * tries)
                async with instance.log.transaction() as transaction:
                    transaction.wakeups.add("trigger")
                await soon(timeline.is_idle)
        assert (await count("hook.failed"), await count("hooks.abandoned")) == (MAX_TRIES, 1)
        github.is_down = False
        await timeline.publish(workflow_id=workflow_id)
        await timeline.live(3601 * MAX_TRIES)
    assert github.hooks["octo/repo"] == {}
