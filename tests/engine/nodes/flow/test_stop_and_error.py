import pytest

from tests.support.nodes import error_of, items
from tests.support.workflows import node


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"errorMessage": "=no stock for {{ $json.v }}"}, "no stock for tea"),
        ({"errorType": "errorObject", "errorObject": '{"description": "d", "error": "e"}'}, "d"),
        ({"errorType": "errorObject", "errorObject": '{"code": 5}'}, 'Error: {"code":5}'),
    ],
)
async def test_the_message(runtime, parameters, message):
    assert await error_of(runtime, node("Stop", "stopAndError", parameters), items("tea", "jam")) == message
