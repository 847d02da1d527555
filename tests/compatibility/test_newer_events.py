"""An instance meets what a newer release has written."""

import asyncio

from app.services.compatibility import KNOWN
from app.services.executions.cause import Cause
from app.services.executions.journal import execution_stream
from app.services.queries.timeline import timeline as timeline_of
from engine.history.events import CancelRequested
from scheduler.worker.reaper import DEAD_AFTER
from scheduler.writes import Entry, Write
from tests.support.timeline import once
from tests.support.waiting import soon
from tests.support.workflows import http_post, webhook

CRASHES = "select type from onceward.events where type in ('task.failed', 'task.expired', 'task.dead')"


async def left_for_others(timeline, times):
    statement = "select count(*) >= $1 from onceward.events where type = 'task.released' and facts ? 'unknown'"
    await soon(lambda: timeline.connection.fetchval(statement, times))


async def test_an_execution_with_a_newer_version_of_an_event_waits_for_a_newer_instance(
    monkeypatch, timeline, recording_upstream
):
    workflow_id = await timeline.publish(webhook(), http_post("Call", f"{recording_upstream.url}/call"))
    gate = recording_upstream.hold("/call")
    async with timeline.serving() as (old,):
        execution_id, published = await old.executor.ids.next(), await old.catalog.published(workflow_id)
        await old.executor.start(execution_id, Cause(published, "webhook", "Webhook", [[{"json": {}}]]))
        await asyncio.to_thread(recording_upstream.wait_for, "/call")
        newer = Entry(CancelRequested.TYPE, version=2)
        await timeline.desk.log.append(Write.signal(execution_stream(execution_id), newer))
        gate.set()
        for times in range(1, DEAD_AFTER + 1):
            await left_for_others(timeline, times)
            await timeline.move_to(2**times)
        await left_for_others(timeline, DEAD_AFTER + 1)

    monkeypatch.setattr(CancelRequested, "VERSION", 2)
    monkeypatch.setitem(KNOWN, CancelRequested.TYPE, 2)
    await timeline.live(1000)
    assert await timeline.column("select status from onceward.executions") == ["canceled"]
    told = {
        each.text for attempt in await timeline_of(timeline.desk.log, int(execution_id)) for each in attempt.moments
    }
    assert "left for a newer release, since this one does not know execution.cancel_requested version 2" in told
    assert await timeline.column(CRASHES) == []


async def test_a_run_with_an_unknown_type_of_event_waits_for_a_newer_instance(timeline, monkeypatch):
    await timeline.create(once(10))
    with monkeypatch.context() as older_release:
        older_release.delitem(KNOWN, "run.planned")
        await timeline.live(10)
    assert (await timeline.started(), await timeline.column(CRASHES)) == ([], [])

    await timeline.live(12)
    assert await timeline.started() == [10]
