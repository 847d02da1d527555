import pytest

from engine.model.errors import NodeError
from engine.nodes.transform.edit_fields.loose_json import MAX_REPAIRED_LENGTH, read_loose_object


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('{"a": "say "hi" now"}', 'say "hi" now'),
        ('{"a": "two\nlines: , "}', "two\nlines: , "),
        ('{"a": "caf\\u00e9\\n\t1.50"}', "caf\u00e9\n\t1.50"),
        ('{"a": [undefined, 1.50]}', [None, 1.5]),
        ('{"a": }', None),
        ('{"a": undefined}', None),
        ('```json\n{"a": 1}\n```', 1),
        ('{"a": [1, 2', [1, 2]),
    ],
)
def test_repairs(written, value):
    assert read_loose_object(written, "it") == {"a": value}


@pytest.mark.parametrize(
    "written",
    [
        "",
        "words",
        "[1]",
        '{"a": 1} and more',
        'see {"a": 1}',
        '{"a":1}{"b":2}',
        '{"a": "["x","y"]"}',
        '{"a": "[1,"2"]"}x}',
        None,
    ],
)
def test_nothing_is_dropped_to_make_an_object(written):
    with pytest.raises(NodeError, match="must be a JSON object"):
        read_loose_object(written, "it")


def test_only_valid_json_may_be_long():
    long = "x" * MAX_REPAIRED_LENGTH
    assert read_loose_object(f'{{"a": "{long}"}}', "it") == {"a": long}
    with pytest.raises(NodeError, match="100,000 characters"):
        read_loose_object(f'{{"a": "{long}', "it")
