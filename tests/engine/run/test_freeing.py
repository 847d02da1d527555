"""A cycle of references would keep each execution's data until the collector runs, and slow an instance by a tenth."""

import asyncio
import gc
import weakref

import pytest

from tests.support.engine import MemoryJournal, created, finish
from tests.support.scripts import code
from tests.support.servers import serving
from tests.support.workflows import chain, node, webhook


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("items", [1, 3])
@pytest.mark.parametrize(
    "node_for",
    [
        lambda _: node(
            "Sandboxed", "set", {"mode": "raw", "jsonOutput": "={{ ({ a: 'a'.toUpperCase() }) }}"}, version=3.4
        ),
        lambda _: code("return $input.all()"),
        lambda url: code(f"return [await helpers.httpRequest({{ url: '{url}' }})]"),
        lambda url: node("Call", "httpRequest", {"url": url}),
    ],
    ids=["expression", "script", "script that calls", "call"],
)
async def test_an_execution_is_freed_as_it_ends(runtime, node_for, items):
    async with serving() as server:
        document = chain(webhook(), node_for(server.url))
        journal = MemoryJournal([created(document, [{}] * items)])
        assert (await finish(runtime, document, journal)).ending == "success"
        freed = asyncio.Event()
        weakref.finalize(journal, freed.set)
        del journal
        await asyncio.wait_for(freed.wait(), 10)
