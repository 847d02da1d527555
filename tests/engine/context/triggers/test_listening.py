import pytest

from engine.context.triggers.listening import MAX_WAITING_BYTES, Inbox
from engine.model.errors import NodeError


async def test_an_inbox_that_overflows_gives_what_it_took_and_then_says_so():
    inbox, taken = Inbox(), []
    for number in range(4):
        inbox.put(number, MAX_WAITING_BYTES // 2)
    with pytest.raises(NodeError, match="faster than they can be stored"):  # noqa: PT012
        async for number in inbox:
            taken.append(number)  # noqa: PERF401
    assert taken == [0, 1]
