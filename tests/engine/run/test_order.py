"""The log holds the order of nodes, and that of release 0.1.0 implies it."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from engine.history import events
from engine.history.agenda import Agenda
from engine.model.parsing import parse_workflow
from engine.run.order import moves_after
from tests.support.engine import MemoryJournal, created, finish, replay
from tests.support.workflows import graph, node, webhook

ITEM = {"json": {}}
MERGE_AFTER_LOOP = graph(
    [
        webhook(),
        *(node(name, "noOp") for name in ("Pass", "Body")),
        node("Loop", "splitInBatches", version=3),
        node("Join", "merge", version=3),
    ],
    [
        *[("Webhook", "Join"), ("Webhook", "Pass"), ("Pass", "Loop")],
        *[("Loop", "Join", 0, 1), ("Loop", "Body", 1), ("Body", "Loop")],
    ],
    executionOrder="v0",
)


def first_event(document):
    event = created(document)
    return replace(event, moves=moves_after(Agenda(parse_workflow(document)), event.node, event.outputs, {}))


def order_of(execution):
    return [run.node for run in execution.runs]


async def test_a_log_replays_whatever_order_its_workflow_would_be_given_today(runtime):
    journal = MemoryJournal([first_event(MERGE_AFTER_LOOP)])
    ran = await finish(runtime, MERGE_AFTER_LOOP, journal)
    assert order_of(ran)[:3] == ["Webhook", "Pass", "Loop"]
    unconnected = MERGE_AFTER_LOOP | {"connections": {}, "settings": {"executionOrder": "v1"}}
    assert replay(unconnected, journal.history).runs == ran.runs


async def test_a_log_without_moves_keeps_the_order_that_it_was_written_in_and_goes_on(runtime):
    early_body = [events.NodeFinished(name, 0, 0, [[ITEM]]) for name in ("Body", "Pass")]
    ran = await finish(runtime, MERGE_AFTER_LOOP, MemoryJournal([created(MERGE_AFTER_LOOP), *early_body]))
    assert (order_of(ran)[:4], ran.ending) == (["Webhook", "Body", "Pass", "Loop"], "success")


@st.composite
def graphs_without_loops(draw):
    nodes, edges = [webhook()], []
    for number in range(draw(st.integers(1, 7))):
        mode, at = draw(st.sampled_from(["append", "chooseBranch"])), (0, draw(st.integers(0, 2)))
        parents = draw(st.lists(st.sampled_from(nodes), max_size=3))
        edges += [(each["name"], str(number), draw(st.integers(0, 1)), draw(st.integers(0, 1))) for each in parents]
        nodes.append(node(str(number), "merge", {"mode": mode}, version=3, at=at))
    return graph(nodes, edges, executionOrder=draw(st.sampled_from(["v0", "v1"])))


@settings(max_examples=300)
@given(graphs_without_loops(), st.randoms(use_true_random=False))
def test_without_loops_and_empty_deliveries_the_order_is_the_implied_one(document, random):
    planned, implied = replay(document, [first_event(document)]), replay(document, [created(document)])
    for _ in range(30):
        assert (planned.agenda.pending, planned.agenda.held) == (implied.agenda.pending, implied.agenda.held)
        if not (pending := planned.agenda.next):
            break
        event = events.NodeFinished(pending.node, 0, 0, [[ITEM]] * random.randrange(3))
        implied.apply(event)
        planned.apply(
            replace(event, moves=moves_after(planned.agenda, pending.node, event.outputs, planned.runs_by_node))
        )
