import asyncio
import json

import pytest
from aiohttp import web

from app.services.credentials.editing import NewCredential
from tests.support.servers import serving
from tests.support.waiting import soon
from tests.support.workflows import node, wait

EVERY_MINUTE = {"item": [{"mode": "custom", "cronExpression": "0 * * * * *"}]}


class Source:
    """Lists its rows from a time on, that time included, as JSON or as a feed."""

    def __init__(self):
        self.rows = []
        self.status = 200
        self.gate = None

    def add(self, at, *ids):
        self.rows += [{"id": each, "at": at} for each in ids]

    def hold(self):
        """The next answer is put together at once, but sent only when the returned event is set."""
        self.gate = asyncio.Event()
        return self.gate

    async def answer(self, request):
        rows = [row for row in self.rows if row["at"] >= int(request.query.get("since", 0))]
        gate, self.gate = self.gate, None
        if gate:
            await gate.wait()
        if request.path == "/rows":
            return web.json_response({"rows": rows}, status=self.status)
        date = "<pubDate>Mon, 07 Jan 2030 0{at}:00:00 GMT</pubDate>"
        items = "".join(f"<item><guid>{{id}}</guid>{date}</item>".format(**row) for row in rows)
        return web.Response(text=f'<rss version="2.0"><channel>{items}</channel></rss>', status=self.status)


@pytest.fixture
async def source():
    source = Source()
    async with serving(source.answer) as source.server:
        yield source


def rss(source, path="/feed"):
    return node("Poll", "rssFeedReadTrigger", {"feedUrl": source.server.url + path, "pollTimes": EVERY_MINUTE})


def http_poll(source, **changes):
    parameters = {
        "url": f"{source.server.url}/rows",
        "sendQuery": True,
        "queryParameters": {"parameters": [{"name": "since", "value": "={{ $cursor }}"}]},
        "items": "={{ $response.body.rows }}",
        "itemId": "={{ $json.id }}",
        "nextCursor": "={{ $json.at }}",
        "pollTimes": EVERY_MINUTE,
    }
    return {"name": "Poll", "type": "onceward.httpPoll", "parameters": parameters | changes}


both = pytest.mark.parametrize("poller", [rss, http_poll])


async def batches(timeline):
    return [[item.get("guid") or item["id"] for item in items] for items in await timeline.inputs()]


async def errors(timeline):
    failed = await timeline.column("select data from onceward.events where type = 'poll.failed' order by id")
    return [json.loads(data)["error"] for data in failed]


async def poll_now(timeline):
    (schedule_id,) = await timeline.column("select id from onceward.schedules")
    await timeline.schedules.run_now(schedule_id)


@both
async def test_the_first_poll_marks_what_is_old_and_nothing_new_starts_nothing(timeline, source, poller):
    source.add(1, "old")
    await timeline.publish(poller(source))
    await timeline.live(0, 60)
    source.add(2, "new")
    await timeline.live(120, 180)
    assert await batches(timeline) == [["new"]]
    assert len(await timeline.facts("poll.empty")) == 3
    assert len(await timeline.column("select 1 from onceward.events where type = 'static_data.changed'")) == 2


@both
async def test_items_that_share_a_time_or_appear_during_a_poll_are_each_delivered(timeline, source, poller):
    await timeline.publish(poller(source))
    await timeline.live(0)
    source.add(1, "a", "b")
    gate = source.hold()
    polling = asyncio.create_task(timeline.live(60))
    await source.server.has_received(2)
    source.add(1, "c")
    gate.set()
    await polling
    await timeline.live(120)
    assert await batches(timeline) == [["a", "b"], ["c"]]
    commits = "select txn::text from onceward.events where type = $1 order by id"
    moves = await timeline.column(commits, "static_data.changed")
    assert moves[1:] == await timeline.column(commits, "execution.created")


async def test_of_two_polls_from_one_cursor_only_one_takes_effect(timeline, source):
    await timeline.publish(http_poll(source))
    await timeline.live(0)
    source.add(1, "a")
    gate = source.hold()
    async with timeline.serving(2):
        await poll_now(timeline)
        await source.server.has_received(2)
        source.add(2, "b")
        await poll_now(timeline)
        await timeline.until_started(1)
        gate.set()
        await soon(lambda: timeline.facts("poll.superseded"))
    await timeline.live(60)
    assert await batches(timeline) == [["a", "b"]]
    assert source.server.targets == ["/rows", "/rows", "/rows", "/rows?since=2"]


@both
async def test_a_failing_or_slow_poll_leaves_an_event_and_moves_nothing(timeline, source, poller):
    await timeline.publish(poller(source))
    await timeline.live(0)
    source.add(1, "a")
    source.status = 503
    await timeline.live(60)
    source.status, patient = 200, timeline.settings
    source.hold()
    timeline.settings = patient.model_copy(update={"poll_timeout_seconds": 0.05})
    await timeline.live(120)
    timeline.settings, source.gate = patient, None  # in case the request never got as far as the gate
    await timeline.live(180)
    refused, slow = await errors(timeline)
    assert "503" in refused
    assert slow == "the poll took longer than 0.05 seconds"
    assert await batches(timeline) == [["a"]]


@pytest.mark.parametrize("change", ["unpublish", "republish"])
async def test_a_poll_in_flight_starts_only_what_is_published(timeline, source, change):
    source.add(1, "a")
    trigger, gate = http_poll(source, initialCursor=1), source.hold()
    workflow_id = await timeline.publish(trigger)
    async with timeline.serving():
        await source.server.has_received(1)
        if change == "unpublish":
            await timeline.unpublish(workflow_id)
        else:
            await timeline.publish(trigger, node("Next", "noOp"), workflow_id=workflow_id)
        gate.set()
        await soon(timeline.is_idle)
    assert await batches(timeline) == ([] if change == "unpublish" else [["a"]])
    await timeline.publish(trigger, node("Next", "noOp"), workflow_id=workflow_id)
    await timeline.live(0)
    assert await batches(timeline) == [["a"]]
    published = await timeline.column(
        "select published_version_id::text from onceward.workflows where id = $1", workflow_id
    )
    assert [each["version_id"] for each in await timeline.facts("execution.created")] == published


async def test_an_outage_costs_one_poll_and_no_item(timeline, source):
    await timeline.publish(http_poll(source))
    await timeline.live(0)
    source.add(1, "a")
    await timeline.live(3630)
    assert (await batches(timeline), len(source.server.received)) == ([["a"]], 2)


async def test_a_poll_that_is_skipped_for_overlap_keeps_its_items_for_later(timeline, source):
    source.add(1, "a")
    await timeline.publish(http_poll(source, initialCursor=1), wait("Long", 100), onceward={"overlap": "skip"})
    async with timeline.serving():
        await soon(lambda: timeline.facts("execution.waiting"))
    source.add(2, "b")
    await timeline.live(60, 110, 120)
    assert await batches(timeline) == [["a"], ["b"]]
    assert [reason for reason, *_ in await timeline.missed()] == ["overlap"]


async def test_another_feed_has_a_first_poll_of_its_own(timeline, source):
    workflow_id = await timeline.publish(rss(source))
    await timeline.live(0)
    source.add(1, "old")
    await timeline.publish(rss(source, "/other"), workflow_id=workflow_id)
    await timeline.live(0)
    assert (await batches(timeline), source.server.targets) == ([], ["/feed", "/other"])


async def test_a_credential_is_sent_and_not_recorded(timeline, source):
    new = NewCredential.read({"name": "API", "type": "httpBearerAuth", "data": {"token": "hush-hush"}})
    stored = await timeline.desk.credentials.create(new)
    trigger = http_poll(source, authentication="genericCredentialType", genericAuthType="httpBearerAuth")
    await timeline.publish(trigger | {"credentials": {"httpBearerAuth": {"id": stored["id"]}}})
    await timeline.live(0)
    assert source.server.received[0].headers["authorization"] == "Bearer hush-hush"
    assert not await timeline.column("select id from onceward.events e where e::text like '%hush%'")


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"items": ""}, '"items" must give a list of objects, not {"rows":[{"id":"a","at":1}]}'),
        ({"itemId": "={{ $json.key }}"}, '"itemId" gives nothing for {"id":"a","at":1}'),
    ],
)
async def test_an_answer_that_does_not_fit_is_named(timeline, source, changes, error):
    source.add(1, "a")
    await timeline.publish(http_poll(source, **changes))
    await timeline.live(0)
    assert await errors(timeline) == [error]
