"""How workflows share the few connections that a database allows."""

import asyncio
import dataclasses
import uuid

import pytest

from engine.history.state import fold
from engine.model.parsing import parse_workflow
from engine.run.runner import Runner
from scheduler.budget import NamedBudgets
from tests.support.engine import MemoryJournal, created, outputs_of, run
from tests.support.scripts import until


def query(text, **options):
    return {"operation": "executeQuery", "query": text, "options": options}


async def output_as(workflow_id, runtime, document):
    journal = MemoryJournal([created(document, [{}])])
    execution = fold("1", parse_workflow(document, workflow_id=workflow_id), journal.history)
    await Runner(execution, journal, runtime).run()
    return outputs_of(execution)[0]


@pytest.fixture
async def role_without_room(db):
    name = f"crowded_{uuid.uuid4().hex}"
    await db.connection.execute(f"create role {name} login password 'x' connection limit 0")
    yield name
    await db.connection.execute(f"drop role {name}")


async def test_slow_statements_wait_for_a_connection_and_leave_some_for_another_workflow(db):
    listed = []
    runtime = dataclasses.replace(db.runtime(), sessions=NamedBudgets(12, listed))
    await db.connection.execute("select pg_advisory_lock(1)")
    slow = db.workflow(query("select 1 as n from pg_advisory_xact_lock_shared(1)"))
    hogs = asyncio.gather(*(output_as("hog", runtime, slow) for _ in range(14)))
    await until(lambda: listed and listed[0].waiting_of("hog") == 5 and db.relay.connections == 9)
    assert await output_as("other", runtime, db.workflow(query("select 2 as n"))) == [{"n": 2}]
    assert [(each.name, each.usage().holders) for each in listed] == [("sessions of credential db", {"hog": 9})]
    await db.connection.execute("select pg_advisory_unlock(1)")
    assert (await hogs, listed) == ([[{"n": 1}]] * 14, [])


async def test_a_run_waits_for_a_place_on_a_full_server(db, role_without_room):
    runtime = db.runtime(user=role_without_room, password="x")
    waiting = asyncio.create_task(output_as("wf", runtime, db.workflow(query("select 1 as n"))))
    await until(lambda: db.relay.connections > 1 or waiting.done())
    await db.connection.execute(f"alter role {role_without_room} connection limit 1")
    assert await waiting == [{"n": 1}]


async def test_it_fails_with_the_reason_if_no_place_comes_free(db, role_without_room):
    document = db.workflow(query("select 1", connectionTimeout=1), onError="continueRegularOutput")
    execution = await run(db.runtime(user=role_without_room, password="x"), document, [{}])
    assert "too many connections" in str(outputs_of(execution))
