import pytest

from engine.inbound.senders import is_same_sender


def differ(place, name, **rest):
    return not is_same_sender(*({"json": {place: {name: value, **rest}}} for value in "ab"))


@pytest.mark.parametrize(
    "name",
    ["authorization", "cookie", "x-api-key", "apikey", "private-token", "x-client-secret", "x-forwarded-user"],
)
def test_a_credential_tells_callers_apart(name):
    assert differ("headers", name)
    assert differ("query", name.upper())


@pytest.mark.parametrize(
    "name",
    ["user-agent", "traceparent", "x-request-id", "x-csrf-token", "x-auth-timestamp", "x-slack-signature", "date"],
)
def test_what_changes_from_try_to_try_does_not(name):
    assert not differ("headers", name)


def test_a_checked_token_is_known_by_its_subject_or_else_by_its_lasting_claims():
    assert differ("jwtPayload", "sub")
    assert not differ("jwtPayload", "sid", sub="ada")
    assert differ("jwtPayload", "account")
    assert not differ("jwtPayload", "exp", account="ada")
