import pytest

from engine.model.errors import NodeError
from engine.nodes.tool_arguments import schema_from_ai


@pytest.mark.parametrize(
    ("call", "described"),
    [
        ("$fromAI('it')", {"type": "string"}),
        ("/*n8n-auto-generated-fromAI-override*/ $fromAI('it', ``, 'boolean')", {"type": "boolean"}),
        (
            '$fromai( "it" , "Ada\'s (or \\"Bo\\"), please" )',
            {"type": "string", "description": 'Ada\'s (or "Bo"), please'},
        ),
        (
            "$fromAI('it', `Two\nlines`, 'Number', 3).toFixed(2)",
            {"type": "number", "description": "Two\nlines", "default": 3},
        ),
        ("$fromAI('it', $json.hints.join(', '), 'string')", {"type": "string"}),
        ("$fromAI('it', 'Town') + $fromAI('it')", {"type": "string", "description": "Town"}),
        ("$fromAI('it') + $fromAI('it', 'Town')", {"type": "string", "description": "Town"}),
    ],
)
def test_a_call_describes_an_argument(call, described):
    schema = schema_from_ai({"rows": [{"value": f"={{{{ {call} }}}}"}]})
    assert schema["properties"] == {"it": described}
    assert schema["required"] == ([] if "default" in described else ["it"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("$fromAI('first name')", "takes a key"),
        ("$fromAI($json.key)", "takes a key"),
        ("$fromAI('it', '', 'date')", 'not "date"'),
        ("$fromAI('it', '', 'number') + $fromAI('it', '', 'boolean')", "two different ways"),
    ],
)
def test_a_call_that_describes_none_is_refused(call, cause):
    with pytest.raises(NodeError, match=cause):
        schema_from_ai(f"={{{{ {call} }}}}")
