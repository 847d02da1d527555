"""A run that meets a syntax error shows the user's own text, and nothing of what is wrapped around it."""

import pytest

from tests.support.nodes import error_of, items
from tests.support.workflows import edit_fields, node


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (
            edit_fields("It", {"a": "={{ {a: 1 b: 2} }}"}),
            "invalid expression {{ {a: 1 b: 2} }}: Unexpected token at `b: 2}`",
        ),
        (
            edit_fields("It", {"a": "={{ f({a: {b: 1}}) }}"}),
            "invalid expression {{ f({a: {b: 1}}: Unexpected end of input; "
            '"}}" ends an expression wherever it stands, so write "} }" inside one',
        ),
        (
            node("It", "code", {"jsCode": "if (items) {\n  return items;"}),
            "invalid JavaScript `return items;`: Unexpected end of input [line 2]",
        ),
        (
            node("It", "sort", {"type": "code", "code": "return (a.json.v - b.json.v"}),
            "invalid JavaScript `return (a.json.v - b.json.v`: Unexpected end of input [line 1]",
        ),
    ],
)
async def test_the_message_quotes_what_was_written(runtime, subject, message):
    assert await error_of(runtime, subject, items(1, 2)) == message
