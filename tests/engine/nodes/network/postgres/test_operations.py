import asyncio
import dataclasses
from ipaddress import ip_network

import pytest

from engine.history import events
from engine.http import AddressGuard, HttpClient
from engine.run.runner import Runner
from tests.support.engine import MemoryJournal, created, finish, outputs_of, replay, run
from tests.support.servers import self_signed

ROWS = [{"k": 1, "s": "a"}, {"k": 2, "s": "b"}, {"k": 3, "s": None}]


def on_table(operation, table="t", **parameters):
    columns = {"mappingMode": "autoMapInputData", "matchingColumns": ["k"]}
    return {"operation": operation, "table": {"__rl": True, "value": table}, "columns": columns, **parameters}


def where(*conditions):
    return {"values": [dict(zip(("column", "condition", "value"), each, strict=False)) for each in conditions]}


async def test_rows_are_inserted_updated_upserted_selected_and_deleted(db):
    assert await db.output(on_table("insert"), ROWS) == ROWS
    assert await db.output(on_table("insert", options={"skipOnConflict": True}), ROWS) == [{"success": True}]

    mapped = {"mappingMode": "defineBelow", "matchingColumns": ["k"], "value": {"k": "={{ $json.n }}", "s": "new"}}
    update = on_table("update", columns=mapped, options={"outputColumns": ["s"]})
    assert await db.output(update, [{"n": "1"}]) == [{"s": "new"}]
    await db.output(on_table("upsert", options={"replaceEmptyStrings": True}), [{"k": 2, "s": ""}, {"k": 4, "s": "d"}])
    assert await db.stored() == [(1, "new"), (2, None), (3, None), (4, "d")]

    either = {"where": where(("k", ">", "3"), ("s", "IS NULL")), "combineConditions": "OR"}
    select = on_table("select", **either, sort={"values": [{"column": "k", "direction": "DESC"}]}, limit=2)
    assert [row["k"] for row in await db.output(select)] == [4, 3]

    await db.output(on_table("deleteTable", deleteCommand="delete", **either))
    assert await db.stored() == [(1, "new")]
    await db.output(on_table("deleteTable"))
    assert await db.stored() == []
    await db.output(on_table("deleteTable", deleteCommand="drop"))
    assert await db.connection.fetchval("select to_regclass('t')") is None


async def test_the_layouts_of_older_versions_work(db):
    await db.output({"table": "t", "columns": "k:int, s"}, ROWS, version=1)
    await db.output({"operation": "update", "table": "t", "updateKey": "k", "columns": "s"}, [{"k": 1}], version=1)
    defined = {"dataMode": "defineBelow", "valuesToSend": {"values": [{"column": "s", "value": "c"}]}}
    await db.output(on_table("update", columnToMatchOn="k", valueToMatchOn="3", **defined), version=2.1)
    assert await db.stored() == [(1, None), (2, "b"), (3, "c")]
    legacy = {"operation": "executeQuery", "query": "select s from t where k = $1"}
    assert await db.output(legacy | {"additionalFields": {"queryParams": "n"}}, [{"n": 2}], version=1) == [{"s": "b"}]


async def test_names_from_the_data_are_quoted(db):
    await db.connection.execute('create table "a""; b" ("c""); --" jsonb, tags text[])')
    row = {'c"); --': [1, {"a": None}], "tags": ["x,y"]}
    assert await db.output(on_table("insert", 'a"; b'), [row]) == [row]


@pytest.mark.parametrize(("batching", "kept"), [("single", []), ("transaction", []), ("independently", [1, 2])])
async def test_a_failure_undoes_its_transaction(db, batching, kept):
    insert = on_table("insert", options={"queryBatching": batching})
    execution = await db.execution(insert, [{"k": 1}, {"k": 1, "s": "again"}, {"k": 2}], onError="continueErrorOutput")
    [failed] = outputs_of(execution)[1]
    assert (failed["s"], failed["error"]["code"]) == ("again", "23505")
    assert ([k for k, _ in await db.stored()], db.relay.connections) == (kept, 1)


async def test_updating_a_missing_row_is_an_error_of_its_item(db):
    await db.output(on_table("insert"), ROWS[:1])
    changes = [{"k": 1, "s": "new"}, {"k": 9, "s": "new"}]
    assert (await db.execution(on_table("update"), changes)).error["message"] == "the row to update does not exist"
    assert await db.stored() == [(1, "a")]
    output = await db.output(on_table("update"), changes, onError="continueRegularOutput")
    assert output == [changes[0], {"error": {"message": "the row to update does not exist"}}]


async def test_a_recorded_transaction_is_not_run_again(db):
    document = db.workflow(on_table("insert", options={"queryBatching": "independently"}))
    journal = MemoryJournal([created(document, ROWS)])
    await finish(db.runtime(), document, journal)
    await db.connection.execute("truncate t")
    crash = next(n for n, event in enumerate(journal.history) if isinstance(event, events.CallFinished)) + 1
    assert outputs_of(await finish(db.runtime(), document, MemoryJournal(journal.history[:crash]))) == [ROWS]
    assert await db.stored() == [(2, "b"), (3, None)]


async def test_a_cancel_interrupts_a_statement_and_undoes_its_transaction(db):
    notices = asyncio.Queue()
    db.relay.on_data = notices.put_nowait
    text = "insert into t values (1); do $$ begin raise notice '%', 'under' || 'way'; perform pg_sleep(600); end $$"
    document = db.workflow({"operation": "executeQuery", "query": text})
    journal = MemoryJournal([created(document)])
    runner = Runner(execution := replay(document, journal.history), journal, db.runtime())
    running = asyncio.create_task(runner.run())
    while b"underway" not in await notices.get():
        pass
    journal.signal(events.CancelRequested())
    runner.look_for_signals()
    await running
    await db.connection.execute("begin; lock t; commit")
    assert (execution.ending, await db.stored()) == ("canceled", [])


async def test_the_address_guard_applies(db):
    async with HttpClient(AddressGuard(deny=[ip_network("127.0.0.0/8"), ip_network("::1")])) as http:
        runtime = dataclasses.replace(db.runtime(host="localhost"), http=http)
        execution = await run(runtime, db.workflow(on_table("select")))
    assert ("not allowed" in execution.error["message"], db.relay.connections) == (True, 0)


async def test_rows_have_a_size_limit(db):
    endless = {"operation": "executeQuery", "query": "select generate_series(1, 1000000000)"}
    async with HttpClient(max_response_bytes=1000) as http:
        execution = await run(dataclasses.replace(db.runtime(), http=http), db.workflow(endless))
    assert execution.error["message"] == "the rows are over the limit of 1,000 bytes"


async def test_a_certificate_is_checked_against_the_hosts_name(db, tmp_path, monkeypatch):
    async def ending(**data):
        return (await run(db.runtime(ssl="require", **data), db.workflow(on_table("select")))).ending

    db.relay.tls = self_signed(tmp_path / "localhost.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "localhost.pem"))
    assert await ending(host="localhost") == "success"
    assert await ending(host="127.0.0.1") == "error"
    assert await ending(host="127.0.0.1", allowUnauthorizedCerts=True) == "success"
