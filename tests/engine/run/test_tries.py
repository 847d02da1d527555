"""What a node's later tries send again, and under which keys."""

from dataclasses import replace

import pytest
from aiohttp import web

from engine.expressions import Evaluator
from engine.history import events
from tests.support.engine import NOON, MemoryJournal, created, finish, outputs_of, replay, run
from tests.support.payments import Payments
from tests.support.servers import serving
from tests.support.workflows import chain, http_post, node, webhook

CLOCK_AND_CHANCE = "={{ {at: $now.toMillis(), nonce: Math.random()} }}"


@pytest.fixture
async def payments():
    service = Payments()
    async with serving(service.answer) as server:
        service.url = server.url
        yield service


def charging(payments, body="={{ {} }}", **flags):
    url = f"={payments.url}/charge/{{{{ $json.name }}}}"
    return chain(webhook(), http_post("Charge", url, body, **{"onceward": {"maxTries": 5}, **flags}))


def scripted(script):
    return chain(webhook(), node("Charge", "code", {"jsCode": script}, version=2, retryOnFail=True))


def named(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize("body", ["={{ {} }}", CLOCK_AND_CHANCE])
async def test_a_write_that_succeeded_is_not_sent_again(runtime, payments, body):
    names = [str(number) for number in range(30)]
    payments.failures["7"] = [429] * 4
    execution = await run(runtime, charging(payments, body), named(names))
    assert outputs_of(execution) == [[{"paid": name} for name in names]]
    assert payments.calls == dict.fromkeys(names, 1) | {"7": 5}


@pytest.mark.parametrize("body", ["={{ {} }}", CLOCK_AND_CHANCE])
@pytest.mark.parametrize(
    ("failures", "keys"),
    [
        ([402, 402], "abc"),
        ([429], "ab"),
        ([503], "aa"),
        ([409], "aa"),
        ([402, 503, 429], "abbb"),
        ([503, 402], "aaaaa"),
    ],
)
async def test_a_key_is_renewed_only_if_it_certainly_had_no_effect(runtime, payments, body, failures, keys):
    payments.failures["B"] = list(failures)
    await run(runtime, charging(payments, body), named("B"))
    assert payments.key_pattern("B") == keys


async def test_a_refusal_of_a_call_that_was_repeated_keeps_the_key(runtime, payments):
    payments.failures["B"] = [429] * 3
    document = charging(payments, onceward={"maxTries": 2})
    journal = MemoryJournal([created(document, named("B"))])
    await finish(runtime, document, journal)
    payments.keys.clear()
    await finish(runtime, document, MemoryJournal(journal.history[:2]))
    assert payments.key_pattern("B") == "aa"


async def test_a_refusal_behind_a_redirect_keeps_the_key(runtime):
    async def answer(request):
        return web.Response(status=303, headers={"location": "/receipt"}) if request.method == "POST" else missing()

    def missing():
        return web.Response(status=404)

    async with serving(answer) as server:
        await run(runtime, chain(webhook(), http_post("Charge", server.url, retryOnFail=True)))
    assert len({each.headers["idempotency-key"] for each in server.received if each.method == "POST"}) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("30", 30), ("600", 600), ("Thu, 01 Jan 2026 12:02:00 GMT", 120), ("0", 1), ("soon", 1), ("9" * 400, 86400)],
)
async def test_the_pause_honours_retry_after(runtime, payments, header, seconds):
    payments.failures["B"], payments.failure_headers = [429], {"retry-after": header}
    await run(runtime, charging(payments), named("AB"))
    assert runtime.clock.now() - NOON == seconds


@pytest.mark.parametrize("names", ["AB", "BA"])
async def test_only_the_statuses_that_are_named_are_retried(runtime, payments, names):
    payments.failures |= {"A": [402], "B": [429, 429]}
    document = charging(payments, onceward={"maxTries": 5, "retryStatuses": [429]})
    execution = await run(runtime, document, named(names))
    assert (execution.error["details"]["status"], payments.calls) == (402, {"A": 1, "B": 3})
    assert payments.charged["B"] == 1


async def test_a_script_whose_list_has_grown_charges_nobody_twice(runtime, payments):
    script = """
        for (const {name} of await this.helpers.httpRequest({url: 'URL/customers'}))
            await this.helpers.httpRequest({method: 'POST', url: `URL/charge/${name}`});
        return [{}];
    """
    payments.customers, payments.failures["B"] = list("XB"), [429]

    async def answer(request):
        if request.path == "/charge/B":
            payments.customers = list("NXB")
        return await payments.answer(request)

    async with serving(answer) as server:
        execution = await run(runtime, scripted(script.replace("URL", server.url)))
    assert (execution.ending, payments.calls) == ("success", {"X": 1, "B": 2, "N": 1})


def charging_by_script(url, value):
    return scripted(f"""
        for (const {{name}} of await this.helpers.httpRequest({{url: '{url}/customers'}}))
            await this.helpers.httpRequest({{method: 'POST', url: `{url}/charge/${{name}}`, body: {{value: {value}}}}});
        return [{{}}];
    """)


@pytest.mark.parametrize(("status", "keys"), [(402, "ab"), (503, "aa")])
@pytest.mark.parametrize(
    "value",
    [
        "Date.now()",
        "[Math.floor(Date.now() / 1000), new Date(), $now]",
        "DateTime.now().setZone('Asia/Kolkata').toISO()",
        "require('crypto').randomUUID()",
    ],
)
async def test_the_time_in_a_scripts_write_does_not_make_it_another(runtime, payments, value, status, keys):
    payments.customers, payments.failures["2"] = list("12"), [status]

    async def answer(request):
        if request.path == "/charge/2":
            payments.customers = list("312")
        return await payments.answer(request)

    async with serving(answer) as server:
        execution = await run(runtime, charging_by_script(server.url, value))
    assert (execution.ending, payments.charged) == ("success", {"1": 1, "2": 1, "3": 1})
    assert (payments.key_pattern("1"), payments.key_pattern("2")) == ("a", keys)


async def test_a_script_that_sends_an_earlier_trys_write_again_outlives_a_crash(runtime, payments):
    payments.customers, payments.failures["B"] = list("AB"), [503]
    document = charging_by_script(payments.url, "require('crypto').randomUUID()")
    journal = MemoryJournal([created(document)])
    await finish(runtime, document, journal)
    retrying = next(place for place, event in enumerate(journal.history) if isinstance(event, events.NodeRetrying))
    for cut in range(retrying + 1, len(journal.history)):
        assert (await finish(runtime, document, MemoryJournal(journal.history[:cut]))).ending == "success"
    assert (payments.charged, payments.calls["A"]) == ({"A": 1, "B": 1}, 1)


@pytest.mark.parametrize("value", ["Math.random()", "require('crypto').randomBytes(16).toString('hex')"])
async def test_a_scripts_write_that_may_be_a_repeat_is_not_sent(runtime, payments, value):
    payments.customers, payments.failures["B"] = list("AB"), [402]
    execution = await run(runtime, charging_by_script(payments.url, value))
    assert ("changedWrites" in execution.error["message"], payments.calls) == (True, {"A": 1, "B": 1})


async def test_a_script_knows_the_calls_that_release_0_1_0_logged_without_slots(runtime, payments):
    payments.customers, payments.failures["B"] = list("AB"), [429]
    document = charging_by_script(payments.url, "1")
    journal = MemoryJournal([created(document)])
    await finish(runtime, document, journal)
    retrying = next(place for place, event in enumerate(journal.history) if isinstance(event, events.NodeRetrying))
    old = [_as_in_0_1_0(each) if _is_sent(each) else each for each in journal.history]
    for cut in (retrying - 1, retrying + 1):  # in mid-call, and between the tries
        execution = await finish(runtime, document, MemoryJournal(old[:cut]))
        assert (execution.ending, payments.calls["A"]) == ("success", 1)


def _as_in_0_1_0(started):
    headers = {name.lower(): value for name, value in started.request["headers"].items()}
    return replace(started, slot=None, request=started.request | {"headers": headers})


async def test_a_scripts_calls_that_differ_in_a_header_are_different_calls(runtime):
    script = """
        for (const account of await this.helpers.httpRequest({url: 'URL'}))
            await this.helpers.httpRequest({method: 'POST', url: 'URL', headers: {account, nonce: Math.random()}});
        return [{}];
    """
    lists, paid = [["x", "b"], ["n", "x", "b"]], []

    async def answer(request):
        if request.method == "GET":
            return lists.pop(0)
        paid.append(request.headers["account"])
        return web.Response(status=429 if paid == ["x", "b"] else 200)

    async with serving(answer) as server:
        await run(runtime, scripted(script.replace("URL", server.url)))
    assert paid == ["x", "b", "n", "b"]


@pytest.mark.parametrize("body", ["={{ {} }}", CLOCK_AND_CHANCE])
@pytest.mark.parametrize("cut_after", [events.CallStarted, events.CallFinished])
async def test_a_recorded_call_is_not_taken_for_another_request(runtime, payments, body, cut_after):
    document = chain(webhook(), http_post("Charge", f"={payments.url}/charge/{{{{ $env.CUSTOMER }}}}", body))
    journal = MemoryJournal([created(document)])
    async with Evaluator(environment={"CUSTOMER": "alice"}) as evaluator:
        await finish(replace(runtime, evaluator=evaluator), document, journal)
    cut = next(place for place, event in enumerate(journal.history, 1) if isinstance(event, cut_after))

    async with Evaluator(environment={"CUSTOMER": "bob"}) as evaluator:
        execution = await finish(replace(runtime, evaluator=evaluator), document, MemoryJournal(journal.history[:cut]))

    assert "something other than it had already sent" in execution.error["message"]
    assert payments.calls == {"alice": 1}


async def test_a_crash_at_any_event_of_the_tries_charges_everyone_once(runtime, payments):
    document = charging(payments, CLOCK_AND_CHANCE)
    payments.failures |= {"B": [402, 503]}
    journal = MemoryJournal([created(document, named("AB"))])
    await finish(runtime, document, journal)
    first_retry = next(place for place, event in enumerate(journal.history) if isinstance(event, events.NodeRetrying))
    second_key = next(place for place, event in enumerate(journal.history) if place > first_retry and _is_sent(event))
    for cut in range(second_key + 1, len(journal.history)):
        execution = await finish(runtime, document, MemoryJournal(journal.history[:cut]))
        assert outputs_of(execution) == outputs_of(replay(document, journal.history))
    assert (payments.charged, payments.calls["A"]) == ({"A": 1, "B": 1}, 1)


def _is_sent(event):
    return isinstance(event, events.CallStarted)
