"""`helpers.httpRequest`, and scripts that are interrupted between calls."""

import asyncio
import dataclasses
import ipaddress
from collections import Counter

import pytest

from engine.history import events
from engine.http import AddressGuard, HttpClient
from engine.nodes.network.http_request import MAX_CALLS_IN_FLIGHT
from engine.sandbox import pool
from tests.support.engine import MemoryJournal, created, finish, outputs_of, run
from tests.support.scripts import SLEEP, Running, code
from tests.support.servers import always, echo_path, hang_up, never, serving
from tests.support.workflows import chain, webhook


@pytest.fixture
async def server():
    async with serving() as server:
        yield server


def script(server, source):
    return f"{SLEEP} const get = (path) => helpers.httpRequest({{url: `{server.url}/${{path}}`}}); {source}"


def calling(server, source, settings=None, **more):
    return chain(webhook(), code(script(server, source), **more), **(settings or {}))


def keys(server):
    return [each.headers.get("idempotency-key") for each in server.received]


def of_kind(history, kind):
    return [event for event in history if isinstance(event, kind)]


async def whole_history(runtime, document):
    journal = MemoryJournal([created(document)])
    await finish(runtime, document, journal)
    return journal.history


def up_to(history, kind, occurrence=1):
    return history[: history.index(of_kind(history, kind)[occurrence - 1]) + 1]


async def test_a_crash_after_any_event_repeats_only_calls_in_doubt(runtime, server):
    source = """
        const order = [];
        const lane = async (name) => {
          for (let step = 0; step < 2; step++) {
            const chance = [Math.random(), Date.now(), +new Date(), +$now, require('crypto').randomUUID()];
            const path = `/${name}/${order.length}/${chance.join('_')}`;
            if ((await get(path.slice(1))).path !== path) throw new Error('the answer to another request');
            order.push(path);
            await sleep(Math.random() * 3);
          }
        };
        await Promise.all(['a', 'b', 'c'].map(lane));
        return {order}"""
    document = calling(server, source)
    history = await whole_history(runtime, document)
    first_keys = {server.url + target: key for target, key in zip(server.targets, keys(server), strict=True)}
    for length in range(2, len(history) - 1):
        kept = history[:length]
        started = {event.key: event.request["url"] for event in of_kind(kept, events.CallStarted)}
        finished = {started[event.key] for event in of_kind(kept, events.CallFinished)}
        server.received.clear()
        runtime.clock.moment += 1

        (((result,),)) = outputs_of(await finish(runtime, document, MemoryJournal(kept)))

        sent = {server.url + target: key for target, key in zip(server.targets, keys(server), strict=True)}
        assert len(server.received) == 6 - len(finished)
        assert {server.url + path for path in result["order"]} == finished | sent.keys()
        assert all(sent[url] == first_keys[url] for url in {*started.values()} - finished)


async def test_recorded_results_come_back_in_the_order_in_which_they_came(runtime):
    async def answer(request):
        if request.path == "/slow":
            await server.has_received(3)
        return await echo_path(request)

    async with serving(answer) as server:
        source = "const slow = get('slow'); const won = await Promise.race([slow, get('fast')]); await get('end');"
        document = calling(server, source + "await slow; return won")
        history = up_to(await whole_history(runtime, document), events.CallFinished, 3)
        assert outputs_of(await finish(runtime, document, MemoryJournal(history))) == [[{"path": "/fast"}]]


@pytest.mark.parametrize(
    "source",
    [
        "const all = []; for (let n = 0; n < 300; n++) all.push(await get(n)); return all",
        "return Promise.all(Array.from({length: 300}, (_, n) => get(n)))",
    ],
)
async def test_a_script_goes_on_from_the_call_where_it_crashed(runtime, server, source):
    document = calling(server, source)
    history = up_to(await whole_history(runtime, document), events.CallFinished, 200)
    server.received.clear()
    execution = await finish(runtime, document, MemoryJournal(history))
    assert outputs_of(execution) == [[{"path": f"/{n}"} for n in range(300)]]
    assert len(server.received) == 100


@pytest.mark.parametrize("changed", ["await get('other'); return get('b')", "return {}"])
async def test_a_script_that_takes_another_path_fails_and_calls_nothing(runtime, server, changed):
    history = await whole_history(runtime, calling(server, "await get('a'); return get('b')"))
    server.received.clear()
    document = calling(server, changed, onError="continueRegularOutput", retryOnFail=True)
    execution = await finish(runtime, document, MemoryJournal(up_to(history, events.CallStarted, 2)))
    assert "took another path" in execution.error["message"]
    assert server.received == []


async def test_each_call_has_its_own_key_on_every_try(runtime):
    async with serving(always(status=503)) as server:
        source = "await Promise.allSettled(['a', 'a', 'b'].sort(() => Math.random() - 0.5).map(get)); throw 1"
        await run(runtime, calling(server, source, retryOnFail=True))
    assert list(Counter(zip(server.targets, keys(server), strict=True)).values()) == [3, 3, 3]
    assert len(set(keys(server))) == 3


async def test_the_key_can_be_set_or_turned_off(runtime, server):
    own = f"return helpers.httpRequest({{url: '{server.url}', headers: {{'Idempotency-Key': 'mine'}}}})"
    await run(runtime, calling(server, own))
    await run(runtime, calling(server, "return get('')", options={"idempotencyKey": False}))
    await run(runtime, calling(server, "return get('')", {"onceward": {"idempotencyKeys": False}}))
    assert keys(server) == ["mine", None, None]


async def test_a_careful_script_cannot_repeat_a_call_in_doubt(runtime):
    source = "try { await get('a') } catch { await get('a') } return {}"
    async with serving(hang_up) as server:
        document = calling(server, source, options={"failOnUnknownOutcome": True}, retryOnFail=True)
        history = await whole_history(runtime, document)
        for kept in history, up_to(history, events.CallStarted), up_to(history, events.CallFinished):
            execution = await finish(runtime, document, MemoryJournal(kept))
            assert "may or may not have taken effect" in execution.error["message"]
    assert len(server.received) == 1


async def test_calls_pass_the_address_guard(runtime, server):
    async with HttpClient(AddressGuard(deny=[ipaddress.ip_network("127.0.0.0/8")])) as http:
        execution = await run(dataclasses.replace(runtime, http=http), calling(server, "\nawait get('')"))
    assert (execution.error["details"], server.received) == ({"line": 1}, [])
    assert "cannot connect" in execution.error["message"]


@pytest.mark.parametrize("ending", ["return {}", "throw 1"])
async def test_a_call_that_is_not_awaited_ends_with_its_node(runtime, server, ending):
    history = await whole_history(runtime, calling(server, f"get('a'); {ending}"))
    assert len(of_kind(history, events.CallStarted)) == len(of_kind(history, events.CallFinished))
    assert server.targets == (["/a"] if ending.startswith("return") else [])


async def test_a_hand_over_records_the_calls_in_flight_and_starts_no_more(runtime):
    released, total = asyncio.Event(), MAX_CALLS_IN_FLIGHT + 10

    async def answer(request):
        await released.wait()
        return await echo_path(request)

    async with serving(answer) as server:
        source = f"return Promise.all(Array.from({{length: {total}}}, (_, n) => get(n)))"
        running = Running(runtime, script(server, source))
        await server.has_received(MAX_CALLS_IN_FLIGHT)
        running.runner.hand_over()
        released.set()
        await running.task
        assert len(of_kind(running.journal.history, events.CallFinished)) == MAX_CALLS_IN_FLIGHT
        execution = await finish(runtime, calling(server, source), running.journal)
        assert len(outputs_of(execution)[0]) == len(server.received) == total


async def test_a_cancel_interrupts_a_call(runtime):
    async with serving(never) as server:
        running = Running(runtime, script(server, "return get('')"))
        await server.has_received(1)
        await running.cancel()
    assert running.execution.ending == "canceled"


async def test_a_replayed_script_sees_its_labels_as_they_were(runtime, server, monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0)  # the process goes during the timer, so the next one replays
    source = """
        const before = $execution.customData.get("step") ?? "none";
        $execution.customData.set("step", "one");
        await get(before);
        await new Promise((resolve) => setTimeout(resolve, 200));
        return { before, after: $execution.customData.get("step") };
    """
    document = calling(server, source)
    execution = await finish(runtime, document, MemoryJournal([created(document)]))
    assert outputs_of(execution) == [[{"before": "none", "after": "one"}]]


async def test_an_answer_in_another_charset_is_read_as_text_or_as_its_bytes(runtime):
    latin_1 = always(body=b'"Zo\xeb"', headers={"content-type": "application/json; charset=iso-8859-1"})
    async with serving(latin_1) as server:
        bytes_read = f"await helpers.httpRequest({{url: '{server.url}', encoding: 'arraybuffer'}})"
        source = f"return {{text: await get(''), hex: ({bytes_read}).toString('hex')}}"
        execution = await run(runtime, calling(server, source))
    assert execution.last_run.outputs[0][0]["json"] == {"text": "Zoë", "hex": "225a6feb22"}
