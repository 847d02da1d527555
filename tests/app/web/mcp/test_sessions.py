import pytest

from app.web.mcp import sessions
from app.web.mcp.sessions import Session, Sessions


class Wakeups:
    """Shared by the instances. It loses the topics whose numbers are in `lost`."""

    def __init__(self, lost=()):
        self.sent, self.subscribe, self._lost = [], (listeners := []).append, lost
        self._listeners = listeners

    def send(self, topic):
        self.sent.append(topic)
        for listener in self._listeners if len(self.sent) not in self._lost else ():
            listener(topic)

    send_bulky = send


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(sessions, "_REPEAT_SECONDS", 0.001)
    monkeypatch.setattr(sessions, "_PATIENCE_SECONDS", 0.01)


@pytest.mark.parametrize("lost", [(), (1,), (2,), (1, 3, 5)])
async def test_a_note_is_taken_once_whichever_wakeups_are_lost(lost):
    wakeups, taken = Wakeups(lost), []
    with Sessions(wakeups).holding(Session("/mcp/shop", "the-id"), taken.append):
        assert await Sessions(wakeups).tell(Session("/mcp/shop", "the-id"), {"request": "private"})
    assert taken == [{"request": "private"}]
    assert not any("the-id" in topic or "private" in topic for topic in wakeups.sent)


async def test_a_note_without_the_sessions_key_is_ignored():
    wakeups, taken = Wakeups(), []
    session, forged = Session("/mcp/shop", "the-id"), Session("/mcp/shop", "a guess")
    forged.address = session.address
    with Sessions(wakeups).holding(session, taken.append):
        assert not await Sessions(wakeups).tell(forged, {"request": 1})
    assert not await Sessions(wakeups).tell(session, {"request": 1})
    assert taken == []
