"""The first vector is from GitHub's manual, the second is signed by Stripe's library, the third is the standard's."""

import pytest

from engine.inbound.errors import CallRefused
from engine.inbound.signatures import SCHEMES
from engine.model.errors import NodeError

STRIPE = "86d195bdf7fa8d2a41b621d0367baa5f34b0c4861d35227c2012edbaf25cf1a2"
STANDARD = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
VECTORS = {
    "github": {
        "secret": "It's a Secret to Everybody",
        "headers": {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
        "body": b"Hello, World!",
        "now": 0,
    },
    "stripe": {
        "secret": "whsec_test_secret",
        "headers": {"stripe-signature": f"t=1700000000,v1={STRIPE}"},
        "body": b'{"id": "evt_1", "object": "event"}',
        "now": 1700000000,
    },
    "standardWebhooks": {
        "secret": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        "headers": {
            "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "webhook-timestamp": "1614265330",
            "webhook-signature": STANDARD,
        },
        "body": b'{"test": 2432232314}',
        "now": 1614265330,
    },
}


def status(scheme, **changes):
    try:
        SCHEMES[scheme](**VECTORS[scheme] | changes)
    except CallRefused as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_vector_passes_and_no_change_to_it_does(scheme):
    vector = VECTORS[scheme]
    assert status(scheme) == 200
    assert status(scheme, body=vector["body"] + b" ") == 403
    assert status(scheme, secret="whsec_b3RoZXI") == 403
    for name, value in vector["headers"].items():
        assert status(scheme, headers={k: v for k, v in vector["headers"].items() if k != name}) == 401
        for other in ("", "\xff", value[:-1], value + "0"):
            assert status(scheme, headers=vector["headers"] | {name: other}) == 403


@pytest.mark.parametrize("scheme", ["stripe", "standardWebhooks"])
def test_a_signature_holds_for_five_minutes_either_way(scheme):
    now = VECTORS[scheme]["now"]
    assert [status(scheme, now=now + offset) for offset in (-301, -300, 300, 301)] == [403, 200, 200, 403]


def test_one_good_signature_among_several_is_enough_but_only_of_the_known_version():
    assert status("stripe", headers={"stripe-signature": f"t=1700000000,v1=00,v1={STRIPE},v0=00"}) == 200
    assert status("stripe", headers={"stripe-signature": f"t=1700000000,v0={STRIPE}"}) == 403
    headers = VECTORS["standardWebhooks"]["headers"]
    assert status("standardWebhooks", headers=headers | {"webhook-signature": f"v1,AA== {STANDARD}"}) == 200
    assert status("standardWebhooks", headers=headers | {"webhook-signature": "v2" + STANDARD[2:]}) == 403


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_empty_secret_lets_nobody_in(scheme):
    with pytest.raises(NodeError, match="empty"):
        status(scheme, secret="")
