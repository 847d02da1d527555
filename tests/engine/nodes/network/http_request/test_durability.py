import asyncio
from collections import Counter

import pytest
from aiohttp import web

from engine.history import events
from engine.nodes.network.http_request import MAX_CALLS_IN_FLIGHT
from engine.run.runner import Runner
from tests.support.engine import NOON, MemoryJournal, created, finish, outputs_of, replay, run
from tests.support.servers import always, echo_path, hang_up, never, serving
from tests.support.workflows import chain, node, webhook


def calling(server, options=None, parameters=None, settings=None, **flags):
    parameters = {"url": f"={server.url}/{{{{ $json.n }}}}", "options": options or {}, **(parameters or {})}
    return chain(webhook(), node("Call", "httpRequest", parameters, **flags), **(settings or {}))


def numbered(count):
    return [{"n": n} for n in range(count)]


def keys(server):
    return [each.headers.get("idempotency-key") for each in server.received]


def count(journal, kind):
    return sum(isinstance(event, kind) for event in journal.history)


async def history_until(runtime, document, items, kind, occurrence=1):
    """The log as a crash would leave it, right after an event of this kind."""
    journal = MemoryJournal([created(document, items)])
    await finish(runtime, document, journal)
    positions = [position for position, event in enumerate(journal.history) if isinstance(event, kind)]
    return journal.history[: positions[occurrence - 1] + 1]


async def test_a_request_is_committed_before_it_is_sent(runtime):
    async def answer(request):
        return {"last": journal.history[-1].request["url"]}

    async with serving(answer) as server:
        document = calling(server)
        journal = MemoryJournal([created(document, [{"n": 7}])])
        assert outputs_of(await finish(runtime, document, journal)) == [[{"last": f"{server.url}/7"}]]


async def test_a_node_that_crashes_at_its_900th_call_goes_on_from_there(runtime, server):
    document = calling(server)
    history = await history_until(runtime, document, numbered(1000), events.CallFinished, 900)
    finished = {f"/{event.key}" for event in history if isinstance(event, events.CallFinished)}
    first_keys = dict(zip(server.targets, keys(server), strict=True))
    server.received.clear()

    execution = await finish(runtime, document, MemoryJournal(history))

    assert outputs_of(execution) == [[{"path": f"/{n}"} for n in range(1000)]]
    assert sorted(server.targets) == sorted(first_keys.keys() - finished)
    assert keys(server) == [first_keys[target] for target in server.targets]
    assert len(set(first_keys.values())) == 1000


@pytest.mark.parametrize("content_type", ["json", "form-urlencoded", "multipart-form-data"])
async def test_a_call_in_doubt_is_repeated_with_the_same_bytes(runtime, server, content_type):
    pairs = {"parameters": [{"name": "random", "value": "={{ Math.random() }}"}]}
    body = {"method": "POST", "sendBody": True, "contentType": content_type, "bodyParameters": pairs}
    document = calling(server, parameters=body)
    await finish(runtime, document, MemoryJournal(await history_until(runtime, document, [{}], events.CallStarted)))
    first, second = server.received
    assert first == second
    assert b"random" in first.body


async def test_the_idempotency_key_can_be_set_or_turned_off(runtime, server):
    own = {"sendHeaders": True, "headerParameters": {"parameters": [{"name": "IDEMPOTENCY-KEY", "value": "mine"}]}}
    await run(runtime, calling(server, parameters=own))
    await run(runtime, calling(server, {"idempotencyKey": False}))
    await run(runtime, calling(server, settings={"onceward": {"idempotencyKeys": False}}))
    assert keys(server) == ["mine", None, None]


CAREFUL = {"options": {"failOnUnknownOutcome": True}, "retryOnFail": True, "onError": "continueRegularOutput"}


async def test_a_careful_node_fails_rather_than_repeat_a_call_in_doubt(runtime, server):
    document = calling(server, **CAREFUL)
    history = await history_until(runtime, document, numbered(3), events.CallStarted, 2)
    execution = await finish(runtime, document, MemoryJournal(history))
    assert (execution.ending, len(server.received)) == ("error", 3)
    assert "may or may not have taken effect" in execution.error["message"]


async def test_a_careful_node_does_not_retry_a_call_that_got_no_answer(runtime):
    async with serving(hang_up) as server:
        execution = await run(runtime, calling(server, **CAREFUL))
    assert (execution.ending, len(server.received)) == ("error", 1)


async def test_a_careful_node_retries_a_call_that_was_turned_down(runtime):
    async with serving(always(status=503)) as server:
        execution = await run(runtime, calling(server, **CAREFUL))
    assert outputs_of(execution)[0][0]["error"]["status"] == 503
    assert list(Counter(keys(server)).values()) == [3]


async def test_a_hand_over_records_the_calls_in_flight_and_starts_no_more(runtime):
    released = asyncio.Event()

    async def answer(request):
        await released.wait()
        return await echo_path(request)

    async with serving(answer) as server:
        document, total = calling(server), MAX_CALLS_IN_FLIGHT + 10
        journal = MemoryJournal([created(document, numbered(total))])
        runner = Runner(replay(document, journal.history), journal, runtime)
        running = asyncio.create_task(runner.run())
        await server.has_received(MAX_CALLS_IN_FLIGHT)
        runner.hand_over()
        released.set()
        await running
        assert count(journal, events.CallStarted) == count(journal, events.CallFinished) == MAX_CALLS_IN_FLIGHT

        assert len(outputs_of(await finish(runtime, document, journal))[0]) == len(server.received) == total


async def test_a_cancel_interrupts_the_calls_in_flight(runtime):
    async with serving(never) as server:
        document = calling(server)
        journal = MemoryJournal([created(document, numbered(3))])
        runner = Runner(execution := replay(document, journal.history), journal, runtime)
        running = asyncio.create_task(runner.run())
        await server.has_received(3)
        journal.signal(events.CancelRequested())
        runner.look_for_signals()
        await running
    assert (execution.ending, count(journal, events.CallFinished)) == ("canceled", 0)


async def test_a_failure_lets_the_other_calls_finish_and_the_first_items_error_counts(runtime):
    async def answer(request):
        if request.path == "/0":
            await server.has_received(3)
        return web.Response(status=500 + int(request.path[1:]))

    async with serving(answer) as server:
        document = calling(server)
        journal = MemoryJournal([created(document, numbered(3))])
        execution = await finish(runtime, document, journal)
    assert (execution.error["details"]["status"], count(journal, events.CallFinished)) == (500, 3)


async def test_an_item_that_makes_no_request_fails_the_node_before_any_call(runtime, server):
    document = calling(server, parameters={"url": "={{ $json.url }}"})
    execution = await run(runtime, document, [{"url": server.url}, {"url": "example"}])
    assert 'must start with "http://"' in execution.error["message"]
    assert server.received == []


@pytest.mark.parametrize("seconds", [1, 3600])
async def test_batches_are_sent_after_durable_pauses(runtime, seconds):
    async def answer(request):
        return {"at": runtime.clock.now() - NOON}

    async with serving(answer) as server:
        batching = {"batching": {"batch": {"batchSize": 2, "batchInterval": seconds * 1000}}}
        execution = await run(runtime, calling(server, batching), numbered(5))
    assert [each["at"] / seconds for each in outputs_of(execution)[0]] == [0, 0, 1, 1, 2]
    assert len(server.received) == 5


def paging(**more):
    updates = {"parameters": [{"name": "after", "value": "={{ $response.body?.[0].id }}"}]}
    return {"pagination": {"pagination": {"parameters": updates, **more}}}


async def three_pages(request):
    after = int(request.query.get("after", 0))
    return [{"id": after + 1}] if after < 3 else []


async def test_pagination_goes_on_at_the_page_where_it_crashed(runtime):
    async with serving(three_pages) as server:
        document = calling(server, paging(requestInterval=120_000))
        history = await history_until(runtime, document, numbered(1), events.CallFinished, 2)
        assert runtime.clock.now() == NOON + 360
        server.received.clear()
        execution = await finish(runtime, document, MemoryJournal(history))
    assert outputs_of(execution) == [[{"id": 1}, {"id": 2}, {"id": 3}]]
    assert server.targets == ["/0?after=2", "/0?after=3"]


async def test_pagination_that_gets_nowhere_fails(runtime):
    async with serving(always(text='[{"id":1}]', content_type="application/json")) as server:
        execution = await run(runtime, calling(server, paging()))
    assert "the same answer 5 times" in execution.error["message"]


async def test_pagination_has_a_limit(runtime, monkeypatch):
    monkeypatch.setattr("engine.nodes.network.http_request.pagination.MAX_PAGES", 2)
    async with serving(three_pages) as server:
        execution = await run(runtime, calling(server, paging()))
    assert (execution.error["message"], len(server.received)) == ("pagination reached the limit of 2 pages", 2)
