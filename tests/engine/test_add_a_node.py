"""The node of docs/how-to/add-a-node.md, added as that page says."""

import json
import re
import sys

import pytest

import engine.nodes.network
from engine.nodes.registry import node_types
from tests.support.cluster import ROOT
from tests.support.engine import MemoryJournal, created, finish, outputs_of
from tests.support.nodes import V, items, json_of, problems
from tests.support.workflows import chain, webhook


@pytest.fixture(autouse=True)
def _added(tmp_path, monkeypatch):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/add-a-node.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "notify.py").write_text(source)
    monkeypatch.setattr(engine.nodes.network, "__path__", [*engine.nodes.network.__path__, str(tmp_path)])
    node_types.cache_clear()
    yield
    node_types.cache_clear()
    sys.modules.pop("engine.nodes.network.notify", None)


def notify(url, message=V, **flags):
    parameters = {"url": url, "message": message}
    return {"name": "Notify", "type": "onceward.notify", "typeVersion": 1, "parameters": parameters, **flags}


async def test_it_posts_each_item(runtime, recording_upstream):
    assert await json_of(runtime, notify(recording_upstream.url), items("a", "b")) == [{"status": 200}] * 2
    assert [json.loads(call.body) for call in recording_upstream.calls] == [
        {"text": text, "level": "info"} for text in "ab"
    ]


async def test_an_item_can_fail_alone(runtime, recording_upstream):
    subject = notify(V, "hello", onError="continueRegularOutput")
    failed, sent = await json_of(runtime, subject, items("", recording_upstream.url))
    assert (list(failed), sent) == (["error"], {"status": 200})


def test_its_declaration_checks_it():
    (problem,) = problems(notify(""))
    assert '"url"' in str(problem)


async def test_a_crash_after_any_event_repeats_only_the_call_in_flight(runtime, recording_upstream):
    document = chain(webhook(), notify(recording_upstream.url, "={{ $json.v }} at {{ $now }}"))
    whole = MemoryJournal([created(document, [{"v": "a"}, {"v": "b"}])])
    await finish(runtime, document, whole)
    first_calls = list(recording_upstream.calls)
    for length in range(1, len(whole.history)):
        history = whole.history[:length]
        started, finished = (sum(name == each.TYPE for each in history) for name in ("call.started", "call.finished"))
        recording_upstream.calls.clear()
        runtime.clock.moment += 60
        execution = await finish(runtime, document, MemoryJournal(history))
        assert outputs_of(execution) == [[{"status": 200}] * 2]
        assert len(recording_upstream.calls) == 2 - finished
        assert recording_upstream.calls[: started - finished] == first_calls[finished:started]
