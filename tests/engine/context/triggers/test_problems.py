import pytest

from engine.model.parsing import parse_workflow
from engine.run.check import problems_of
from tests.support.workflows import chain, node

URL = "http://127.0.0.1/feed"
POLL = {"url": URL, "itemId": "={{ $json.id }}"}
GITHUB = {"owner": "octo", "repository": "repo", "events": ["push"]}


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("mqttTrigger", {}, "it has no topics"),
        ("mqttTrigger", {"topics": "a/#/b"}, '"a/#/b" is not a topic filter'),
        ("mqttTrigger", {"topics": "a, b:2"}, 'QoS 2 is not supported, for "b"'),
        ("mqttTrigger", {"topics": "a", "options": {"parallelProcessing": False}}, "concurrency"),
        ("postgresTrigger", {}, '"createTrigger" (Table Row Change Events) is not supported'),
        ("postgresTrigger", {"triggerMode": "listenTrigger", "channelName": "a; drop table t"}, '"channelName" must'),
        ("rssFeedReadTrigger", {}, '"feedUrl" must not be empty'),
        ("rssFeedReadTrigger", {"feedUrl": "file:///feed.xml"}, 'must start with "http://"'),
        ("rssFeedReadTrigger", {"feedUrl": URL, "pollTimes": {"item": [{"hour": 24}]}}, '"pollTimes.item[0].hour"'),
        ("githubTrigger", {**GITHUB, "authentication": "oAuth2"}, '"authentication" is "oAuth2"'),
        ("githubTrigger", {**GITHUB, "events": []}, "it has no events"),
        ("githubTrigger", {**GITHUB, "repository": ".."}, '"repository" must be a name or a link'),
        ("githubTrigger", {**GITHUB, "owner": "={{ $env.OWNER }}"}, '"owner" cannot be an expression'),
        ("httpPoll", {"url": URL}, '"itemId" must not be empty'),
        ("httpPoll", {**POLL, "nextCursor": "{{ $json.id }}"}, '"nextCursor" must be an expression'),
        ("httpPoll", {**POLL, "options": {"pagination": {"pagination": {}}}}, '"options.pagination" is not supported'),
    ],
)
def test_what_cannot_work_is_refused_by_name(kind, parameters, cause):
    trigger = node("Trigger", kind, parameters, webhookId="id")
    trigger["type"] = trigger["type"].replace("n8n-nodes-base.httpPoll", "onceward.httpPoll")
    (problem,) = problems_of(parse_workflow(chain(trigger)))
    assert cause in problem
