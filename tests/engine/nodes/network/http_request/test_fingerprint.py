import pytest

from engine.history.calls import digest_of
from engine.nodes.network.http_request.fingerprint import fingerprint_of, volatile_payload
from engine.nodes.network.http_request.legacy import Version2, upgraded
from engine.nodes.network.http_request.parameters import Version4

URL = "http://example.test/"
ROWS = [{"name": "at", "value": "={{ $now }}"}, {"name": "blank"}]
STORED_ROWS = [{"value": "={{ $now }}", "name": "at"}, {"value": "", "name": "blank"}]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (
            Version4.as_written(
                {"bodyParameters": {"parameters": ROWS}, "sendBody": True, "sendQuery": False, "url": URL}
            ),
            {"url": URL, "sendBody": True, "bodyParameters": STORED_ROWS},
        ),
        (
            upgraded(Version2.as_written({"url": URL, "queryParametersUi": {"parameter": ROWS}})),
            {"method": "GET", "url": URL, "sendQuery": True, "queryParameters": STORED_ROWS},
        ),
    ],
)
def test_a_fingerprint_has_the_form_that_logs_hold(written, stored):
    assert fingerprint_of(volatile_payload(written, None), written) == digest_of(stored)
