"""Credentials in the shapes that `n8n export:credentials --decrypted` gives."""

import base64
import json

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from app.platform.errors import BadInput
from app.services.credentials.kinds import with_repaired_keys
from app.services.credentials.types import checked_data
from engine.model.pem import repaired_pem
from tests.support.workflows import chain, webhook

KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC = (
    KEY.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
)
CLIENT = {"accessTokenUrl": "https://example.com/token", "clientId": "id", "clientSecret": "secret"}
TOKENS = {"oauthTokenData": {"access_token": "a", "expires_in": 3600}}
MACHINE = CLIENT | {"grantType": "clientCredentials"}


@pytest.mark.parametrize(
    ("type_name", "exported", "stored"),
    [
        ("oAuth2Api", MACHINE | TOKENS, MACHINE),
        ("oAuth2Api", MACHINE | {"authUrl": "https://example.com/in", "csrfSecret": "c", "jweEnabled": False}, MACHINE),
        ("oAuth2Api", CLIENT | TOKENS | {"csrfSecret": "c"}, CLIENT | TOKENS | {"grantType": "authorizationCode"}),
        ("postgres", {"host": "db", "sshTunnel": False, "sshHost": "localhost", "sshPort": 22}, {"host": "db"}),
        ("postgres", {"port": "6432", "password": "1234"}, {"port": 6432, "password": "1234"}),
    ],
)
def test_what_only_n8n_uses_is_not_stored(type_name, exported, stored):
    assert checked_data(type_name, exported) == stored


@pytest.mark.parametrize(
    ("type_name", "exported", "cause"),
    [
        ("oAuth2Api", CLIENT | {"grantType": "pkce"}, "authUrl: is required"),
        ("postgres", {"sshHost": "bastion", "sshTunnel": True}, "sshTunnel: is not supported"),
        ("httpBasicAuth", base64.b64encode(b"Salted__").decode(), "credentials import"),
    ],
)
def test_what_would_not_work_here_is_refused(type_name, exported, cause):
    with pytest.raises(BadInput, match=cause):
        checked_data(type_name, exported)


@pytest.mark.parametrize("line_break", ["\n", " ", "", "\r\n", "\\n", "\\r\\n", "\n    "])
def test_a_pem_gets_its_line_breaks_back(line_break):
    flattened = (PUBLIC * 2).replace("\n", line_break)
    assert with_repaired_keys("mqtt", {"ca": flattened, "password": flattened}) == {
        "ca": PUBLIC * 2,
        "password": flattened,
    }


@pytest.mark.parametrize("text", ["no key", PUBLIC + PUBLIC.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\n", 1)])
def test_other_text_is_left_alone(text):
    assert repaired_pem(text) == text


def test_a_migrated_key_checks_tokens(server, shared_cluster, tmp_path):
    file = tmp_path / "data.json"
    file.write_text(json.dumps({"keyType": "pemKey", "algorithm": "ES256", "publicKey": PUBLIC.replace("\n", " ")}))
    assert (
        shared_cluster.command("credentials", "create", "Partner", "--type", "jwtAuth", "--data", file).returncode == 0
    )
    server.publish(chain(webhook(authentication="jwtAuth") | {"credentials": {"jwtAuth": {"name": "Partner"}}}))
    tokens = (jwt.encode({}, key, "ES256") for key in (KEY, ec.generate_private_key(ec.SECP256R1())))
    assert [server.call(headers={"authorization": f"Bearer {each}"}).status for each in tokens] == [200, 403]
