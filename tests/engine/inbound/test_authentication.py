import base64

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from engine.inbound.authentication import authenticate
from engine.inbound.errors import CallRefused
from engine.inbound.tokens import sign_token
from engine.model.credentials import Credential
from engine.model.errors import NodeError

_KEY, _PEM = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
PRIVATE = _KEY.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
PUBLIC = _KEY.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def credential(type_name, **data):
    return Credential("1", "Door", type_name, data)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\n", " "])
def test_a_key_pair_works_however_it_was_pasted(line_end):
    keys = {"privateKey": PRIVATE.replace("\n", line_end), "publicKey": PUBLIC.replace("\n", line_end)}
    pair = credential("jwtAuth", keyType="pemKey", algorithm="ES256", **keys)
    assert authenticate(pair, {"authorization": f"Bearer {sign_token(pair, {'sub': 'å'})}"}).claims == {"sub": "å"}


@pytest.mark.parametrize("token", [jwt.encode({}, None, "none"), jwt.encode({}, "k" * 32, "HS256"), "a.b.c", "\xff"])
def test_a_token_cannot_choose_its_algorithm(token):
    public = credential("jwtAuth", keyType="pemKey", algorithm="ES256", publicKey=PUBLIC)
    with pytest.raises(CallRefused) as refusal:
        authenticate(public, {"authorization": f"Bearer {token}"})
    assert refusal.value.status == 403


@pytest.mark.parametrize(
    ("unusable", "headers"),
    [
        (credential("httpHeaderAuth", name="x-door"), {"x-door": ""}),
        (credential("httpBasicAuth"), {"authorization": "Basic Og=="}),
        (credential("jwtAuth"), {"authorization": f"Bearer {jwt.encode({}, 'k' * 32)}"}),
        (
            credential("jwtAuth", keyType="pemKey", algorithm="ES256", publicKey="not a key"),
            {"authorization": f"Bearer {jwt.encode({}, PRIVATE, 'ES256')}"},
        ),
    ],
)
def test_a_credential_without_a_usable_secret_lets_nobody_in(unusable, headers):
    with pytest.raises(NodeError, match="Door"):
        authenticate(unusable, headers)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_password_may_come_in_utf8_or_latin1(encoding):
    def basic(password):
        return {"authorization": "Basic " + base64.b64encode(f"ada:{password}".encode(encoding)).decode()}

    door = credential("httpBasicAuth", user="ada", password="süß")
    assert authenticate(door, basic("süß")).header == "authorization"
    with pytest.raises(CallRefused):
        authenticate(door, basic("söß"))
