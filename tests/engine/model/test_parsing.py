from engine.model.parsing import parse_workflow
from engine.model.workflow import Connection
from tests.support.workflows import node


def test_a_connection_keeps_its_kind_and_only_main_ones_carry_items():
    connections = {"Tool": {"ai_tool": [[{"node": "Agent", "type": "ai_tool", "index": 0}]]}}
    workflow = parse_workflow({"nodes": [node("Tool", "noOp"), node("Agent", "noOp")], "connections": connections})
    assert workflow.connections == [Connection("ai_tool", "Tool", 0, "Agent", 0)]
    assert workflow.edges == {}
