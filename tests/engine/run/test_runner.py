import asyncio

import pytest

from engine.history import events
from engine.model.errors import CorruptHistory, JournalFailed
from engine.run.runner import Runner
from tests.support.engine import MemoryJournal, created, finish, replay, run
from tests.support.workflows import chain, edit_fields, http_post, node, wait, webhook

REPLY = edit_fields("Reply", {"ok": True})


async def test_hooks_fire_in_order_and_an_answer_only_once_it_is_committed(runtime):
    document, seen = chain(webhook(), REPLY), []
    journal = MemoryJournal([created(document, caller={"mode": "lastNode"})])
    observers = runtime.observers
    observers.before_workflow.add(lambda execution: seen.append("before workflow"))
    observers.before_node.add(lambda execution, node: seen.append(f"before {node.name}"))
    observers.after_node.add(lambda execution, run: 1 / 0)
    observers.after_node.add(lambda execution, run: seen.append(f"after {run.node}"))
    observers.send_response.add(lambda execution, sent: seen.append((sent.response["body"], len(journal.commits))))
    observers.after_workflow.add(lambda execution: seen.append(execution.ending))
    await finish(runtime, document, journal)
    assert seen == ["before workflow", "before Reply", "after Reply", ('{"ok":true}', 1), "success"]


async def test_a_call_is_not_sent_if_its_request_cannot_be_stored(runtime, recording_upstream):
    class BrokenJournal(MemoryJournal):
        async def append(self, batch):
            raise OSError

    document = chain(webhook(), http_post("Call", recording_upstream.url, onError="continueRegularOutput"))
    with pytest.raises(JournalFailed):
        await finish(runtime, document, BrokenJournal([created(document)]))
    assert recording_upstream.calls == []


@pytest.mark.parametrize("last", [REPLY, wait("Wait", 3600), wait("Wait", 5)])
async def test_a_cancel_that_was_stored_first_wins(runtime, last):
    document = chain(webhook(), last)
    journal = MemoryJournal([created(document, caller={"mode": "lastNode"})])
    execution = replay(document, journal.history)
    journal.signal(events.CancelRequested())
    await Runner(execution, journal, runtime).run()
    assert execution.ending == "canceled"
    assert execution == replay(document, journal.history)
    assert [event.response["status"] for event in journal.history if isinstance(event, events.ResponseSent)] == [500]


async def test_a_cancel_that_was_stored_first_keeps_a_call_from_being_sent(runtime):
    document, sent = chain(webhook(), http_post("Call", "http://127.0.0.1:1")), []
    journal = MemoryJournal([created(document)])
    execution = replay(document, journal.history)
    journal.signal(events.CancelRequested())
    runtime.http.send = lambda *args, **_: sent.append(args)
    await Runner(execution, journal, runtime).run()
    assert (execution.ending, sent) == ("canceled", [])


async def test_a_cancel_is_not_lost_when_it_arrives_during_the_commit_before_the_last(runtime):
    class SlowJournal(MemoryJournal):
        async def append(self, batch):
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            return await super().append(batch)

    async def yield_once(moment):
        journal.signal(events.CancelRequested())
        runner.look_for_signals()
        await asyncio.sleep(0)

    document = chain(webhook(), wait("Short", 5), wait("Long", 3600))
    journal = SlowJournal([created(document)])
    execution = replay(document, journal.history)
    runner, runtime.clock.sleep_until = Runner(execution, journal, runtime), yield_once
    await runner.run()
    assert execution.ending == "canceled"


async def test_an_answer_from_a_node_goes_out_before_a_later_wait_ends(runtime):
    document, moments = chain(webhook(), node("Respond", "respondToWebhook"), wait("Wait", 30)), []
    runtime.observers.send_response.add(lambda execution, response: moments.append(runtime.clock.now()))
    began = runtime.clock.now()
    await run(runtime, document, caller={"mode": "responseNode"})
    assert (moments, runtime.clock.now()) == ([began], began + 30)


@pytest.mark.parametrize(
    ("parameters", "version", "zone", "seconds"),
    [
        ({}, 1, "UTC", 3600),
        ({}, 1.1, "UTC", 5),
        ({"amount": "={{ 1 + 0.5 }}", "unit": "days"}, 1.1, "UTC", 129_600),
        ({"resume": "specificTime", "dateTime": "2026-01-01T14:00:00"}, 1.1, "Europe/Berlin", 3600),
        ({"resume": "specificTime", "dateTime": "2026-01-01T14:00:00Z"}, 1.1, "Europe/Berlin", 7200),
        ({"resume": "specificTime", "dateTime": "2020-01-01T00:00:00Z"}, 1.1, "UTC", 0),
    ],
)
async def test_a_wait_lasts_as_long_as_it_says(runtime, parameters, version, zone, seconds):
    began = runtime.clock.now()
    execution = await run(runtime, chain(webhook(), node("Wait", "wait", parameters, version=version), timezone=zone))
    assert (execution.ending, runtime.clock.now() - began) == ("success", seconds)


@pytest.mark.parametrize(
    "rest",
    [
        [events.NodeFinished("Other", 0, 0, [])],
        [events.CallFinished("Other", "0", None)],
        [events.ExecutionFinished("canceled"), events.CancelRequested()],
    ],
)
def test_a_history_that_cannot_have_happened_is_refused(rest):
    document = chain(webhook(), REPLY)
    with pytest.raises(CorruptHistory):
        replay(document, [created(document), *rest])


def test_an_event_from_a_later_release_is_read_if_it_only_adds_fields():
    assert events.decode("execution.finished", 1, {"status": "error", "later": 1}) == events.ExecutionFinished("error")
    with pytest.raises(CorruptHistory, match="version 2"):
        events.decode("execution.finished", 2, {"status": "error"})
