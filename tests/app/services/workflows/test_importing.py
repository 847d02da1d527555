import asyncio
import json
from itertools import pairwise

from app.services.workflows.files import read_workflows
from app.services.workflows.importing import publish_all
from tests.support.waiting import soon
from tests.support.workflows import chain, webhook

LOCK = "hashtextextended('workflow:' || $1, 0)"
WAITING = "select count(*) from pg_locks l join pg_database d on d.oid = l.database and datname = current_database()"


async def test_an_import_of_live_workflows_takes_its_locks_in_the_order_of_an_append(timeline, tmp_path):
    """An append that holds the first of its locks must get the second, although an import wants both."""

    async def publish(version):
        for name in ids:
            (tmp_path / f"{name}.json").write_text(json.dumps({"id": name, **chain(webhook(name), name=version)}))
        await publish_all(timeline.desk.editor, read_workflows([tmp_path]))

    in_lock_order = await timeline.column(
        "select id from unnest($1::text[]) id order by hashtextextended('workflow:' || id, 0)", list("abcdefgh")
    )
    ids = first, second = next(pair for pair in pairwise(in_lock_order) if pair[0] > pair[1])
    await publish("one")
    async with timeline.connection.transaction():
        await timeline.connection.execute(f"select pg_advisory_xact_lock_shared({LOCK})", first)
        await publish("one")  # what changes nothing waits for nobody
        importing = asyncio.create_task(publish("two"))
        await soon(lambda: timeline.connection.fetchval(f"{WAITING} where not granted"))
        got_second = await timeline.connection.fetchval(f"select pg_try_advisory_xact_lock_shared({LOCK})", second)
    await importing
    assert got_second
    assert await timeline.column("select name from onceward.workflows where id = any ($1)", ids) == ["two", "two"]
