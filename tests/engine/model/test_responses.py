import pytest

from engine.model.errors import NodeError
from engine.model.responses import read_headers


def test_given_headers_cannot_frame_the_body_or_the_connection():
    given = {" X-Count ": 2, "Transfer-Encoding": "chunked", "content-length": "0", "Connection": "close", "": "blank"}
    assert read_headers(given.items()) == {"x-count": "2"}


@pytest.mark.parametrize("header", [("a", "b\r\nc: d"), ("a: b\r\nc", "d"), ("a b", "c")])
def test_a_given_header_cannot_add_another(header):
    with pytest.raises(NodeError, match="headers cannot carry"):
        read_headers([header])
