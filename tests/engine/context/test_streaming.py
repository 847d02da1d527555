from engine.history import events
from engine.model.errors import NodeError
from engine.nodes.flow.no_op import NoOp
from tests.support.engine import MemoryJournal, created, finish
from tests.support.workflows import chain, node, webhook


async def test_live_text_goes_out_uncommitted_and_only_the_last_tries_is_logged_with_the_nodes_end(
    runtime, monkeypatch
):
    async def talk(_, context):
        context.stream_live(f"try {context.attempt.number}\n")
        context.stream_live("more\n")
        if context.attempt.number == 1:
            raise NodeError("cut")
        return [list(context.items)]

    monkeypatch.setattr(NoOp, "execute", talk)
    document = chain(webhook(mode="streaming"), {**node("Talk", "noOp"), "retryOnFail": True, "waitBetweenTries": 0})
    journal, pieces = MemoryJournal([created(document, [{}], {"mode": "streaming"})]), []
    runtime.observers.send_live.add(lambda _, piece: pieces.append((piece.offset, piece.data, len(journal.commits))))
    await finish(runtime, document, journal)

    assert pieces == [(0, b"try 1\n", 0), (6, b"more\n", 0), (0, b"try 2\n", 0), (6, b"more\n", 0)]
    assert [each.text for each in journal.history if isinstance(each, events.ResponseStreamed)] == ["try 2\nmore\n"]
    assert {events.ResponseStreamed.TYPE, events.NodeFinished.TYPE} <= set(journal.commits[-1])
