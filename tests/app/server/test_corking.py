import asyncio

import pytest

from app.server.corking import CorkedTransport


class Wire:
    def __init__(self):
        self.packets, self.closed = [], False

    def write(self, data):
        assert not self.closed
        self.packets.append(data)

    def writelines(self, parts):
        self.write(b"".join(parts))

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed


@pytest.fixture
async def connection():
    wire = Wire()
    corked = CorkedTransport(wire, asyncio.get_running_loop())
    return wire, corked


async def test_the_head_goes_with_the_body_and_later_chunks_go_at_once(connection):
    wire, corked = connection
    for data in (b"head ", b"body", b"more"):
        corked.write(data)
    assert wire.packets == [b"head body", b"more"]
    await asyncio.sleep(0)
    assert wire.packets == [b"head body", b"more"]


async def test_a_head_does_not_wait_for_a_slow_stream(connection):
    wire, corked = connection
    corked.write(b"head")
    await asyncio.sleep(0)
    assert wire.packets == [b"head"]


async def test_closing_sends_the_head_first(connection):
    wire, corked = connection
    corked.write(b"head")
    corked.close()
    assert (wire.packets, corked.is_closing()) == ([b"head"], True)
