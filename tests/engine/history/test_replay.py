"""Replay equals live state, and a crash after any event changes nothing, on generated workflows."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from engine.context.runtime import Runtime
from engine.expressions import Evaluator
from engine.history import events
from engine.http import HttpClient
from tests.support.engine import JumpingClock, MemoryJournal, created, finish
from tests.support.workflows import edit_fields, graph, http_post, node, wait, webhook

TEXT = st.text(st.sampled_from('a7 \0\ud83d\U0001f600"\\'), max_size=4)
ITEMS = st.lists(st.fixed_dictionaries({"n": st.integers(0, 3) | TEXT, "text": TEXT}), min_size=1, max_size=3)
FLAGS = st.fixed_dictionaries(
    {},
    optional={
        "disabled": st.booleans(),
        "executeOnce": st.booleans(),
        "alwaysOutputData": st.booleans(),
        "retryOnFail": st.booleans(),
        "onError": st.sampled_from(["continueRegularOutput", "continueErrorOutput"]),
    },
)


def kinds(url):
    above_one = {"leftValue": "={{ $json.n }}", "rightValue": 1, "operator": {"type": "number", "operation": "gt"}}
    as_number = {"name": "n", "value": "={{ $json.n }}", "type": "number"}
    return [
        edit_fields("", {"text": "={{ $json.text + '!' }}", "n": 2}),
        node("", "set", {"assignments": {"assignments": [as_number]}}),
        node("", "if", {"conditions": {"conditions": [above_one]}}),
        node("", "respondToWebhook"),
        http_post("", url, "={{ $json }}"),
        wait("", 5),
        wait("", 86400),
    ]


@st.composite
def workflows(draw, url):
    nodes, edges = [webhook()], []
    for number in range(draw(st.integers(1, 6))):
        position = [draw(st.integers(0, 1)), draw(st.integers(0, 1))]
        added = draw(st.sampled_from(kinds(url))) | draw(FLAGS) | {"name": f"Node {number}", "position": position}
        parents = draw(st.lists(st.sampled_from(nodes), min_size=1, max_size=2))
        edges += [(parent["name"], added["name"], draw(st.sampled_from([0, 0, 0, 1]))) for parent in parents]
        nodes.append(added)
    return graph(nodes, edges, executionOrder=draw(st.sampled_from(["v0", "v1"])))


def outcome(execution, history):
    answers = [event.response for event in history if isinstance(event, events.ResponseSent)]
    return execution.ending, [replace(run, started_at=0, seconds=0) for run in execution.runs], answers


def test_generated_workflows(recording_upstream):
    async def check(document, items, caller):
        async with Evaluator() as evaluator, HttpClient() as http:
            journal = MemoryJournal([created(document, items, caller)])
            whole = await finish(Runtime(JumpingClock(), evaluator, http), document, journal)  # compares with a replay
            assert len(outcome(whole, journal.history)[2]) == 1
            for count in range(1, len(journal.history)):
                recording_upstream.calls.clear()
                survivor = MemoryJournal(journal.history[:count])
                resumed = await finish(Runtime(JumpingClock(), evaluator, http), document, survivor)
                assert outcome(resumed, survivor.history) == outcome(whole, journal.history)
                unfinished = sum(isinstance(event, events.CallFinished) for event in journal.history[count:])
                assert len(recording_upstream.calls) == unfinished

    @settings(max_examples=60)
    @given(workflows(recording_upstream.url + "/call"), ITEMS, st.sampled_from(["lastNode", "responseNode"]))
    def holds(document, items, mode):
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(check(document, items, {"mode": mode}))

    holds()
