import pytest

from engine.history import events, lineage
from engine.history.lineage import ItemAddress
from engine.model.errors import NodeError
from tests.support.expressions import scope_after
from tests.support.workflows import chain, graph, node


def made_from(*pairings):
    return [[{"json": {}} if each is None else {"json": {}, "pairedItem": each} for each in pairings]]


def line(*runs):
    """Three items leave A, and pass through B and C."""
    return scope_after(chain(*(node(name, "noOp") for name in "ABCD")), [{}, {}, {}], *runs)


def test_follows_each_item_through_every_node():
    scope = line(made_from({"item": 2}, {"item": 0}), made_from({"item": 1}, {"item": 0}))
    assert [scope.origin("A", index) for index in (0, 1)] == [ItemAddress("A", 0, 0, 0), ItemAddress("A", 0, 0, 2)]


def test_an_item_made_from_several_has_an_origin_only_where_they_are_one():
    scope = line(made_from({"item": 1}, {"item": 1}), made_from([{"item": 0}, {"item": 1}]))
    assert scope.origin("A", 0) == ItemAddress("A", 0, 0, 1)
    with pytest.raises(NodeError, match="several of its items"):
        scope.origin("B", 0)


@pytest.mark.parametrize("pairing", [None, [], {"item": 3}, {"item": -1}, {"item": 0, "input": 1}])
def test_lost_lineage_is_an_error(pairing):
    with pytest.raises(NodeError, match="none of its items"):
        line(made_from(pairing), made_from({"item": 0})).origin("A", 0)


def test_an_item_held_from_an_earlier_run_names_its_source():
    held = {"item": 2, "sourceOverwrite": {"previousNode": "A"}}
    assert line(made_from({"item": 0}), made_from(held)).origin("A", 0) == ItemAddress("A", 0, 0, 2)


def test_each_turn_of_a_loop_costs_the_same(monkeypatch):
    steps = []
    parents = lineage._parents
    monkeypatch.setattr(lineage, "_parents", lambda *arguments: steps.append(1) or parents(*arguments))
    scope = scope_after(graph([node(name, "noOp") for name in "ABC"], ["AB", "BC", "CB"]), [{}])
    for _ in range(2000):
        scope.pending = scope.execution.agenda.next
        assert scope.origin("A", 0) == ItemAddress("A", 0, 0, 0)
        scope.execution.apply(events.NodeFinished(scope.pending.node, 0, 0, made_from({"item": 0})))
    assert len(steps) < 2 * 2000
