import dataclasses
import hashlib
import re

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from engine.model.credentials import Credential, FixedCredentials
from tests.support.nodes import V, error_of, file_item, items, json_of
from tests.support.workflows import node


async def test_version_2_takes_its_secret_from_a_credential(runtime):
    stored = FixedCredentials([Credential("1", "Key", "crypto", {"hmacSecret": "Jefe"})])
    subject = node("Mac", "crypto", {"action": "hmac", "value": V}, version=2, credentials={"crypto": {"id": "1"}})
    [made] = await json_of(
        dataclasses.replace(runtime, credentials=stored), subject, items("what do ya want for nothing?")
    )
    assert made["data"] == "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"  # RFC 4231, case 2


async def test_a_file_is_hashed_by_its_bytes(runtime):
    made = await json_of(runtime, node("Hash", "crypto", {"binaryData": True}), [file_item(b"\xff\x00")])
    assert made == [{"data": hashlib.md5(b"\xff\x00").hexdigest()}]


@pytest.mark.parametrize(
    ("make_key", "scheme"),
    [
        (lambda: rsa.generate_private_key(65537, 2048), (padding.PKCS1v15(), hashes.SHA512())),
        (lambda: ec.generate_private_key(ec.SECP256R1()), (ec.ECDSA(hashes.SHA512()),)),
    ],
)
async def test_signatures_verify(runtime, make_key, scheme):
    key = make_key()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    parameters = {"action": "sign", "value": V, "algorithm": "RSA-SHA512", "privateKey": pem.decode()}
    [made] = await json_of(runtime, node("Sign", "crypto", parameters), items("é"))
    key.public_key().verify(bytes.fromhex(made["data"]), "é".encode(), *scheme)


async def test_a_bad_key_is_not_quoted(runtime):
    message = await error_of(
        runtime, node("Sign", "crypto", {"action": "sign", "value": "a", "privateKey": "hush"}), items(1)
    )
    assert "PEM" in message
    assert "hush" not in message


@pytest.mark.parametrize(("kind", "form"), [("uuid", "[-0-9a-f]{36}"), ("hex", "[0-9a-f]{32}"), ("base64", r"\w{32}")])
async def test_each_item_gets_its_own_random_value(runtime, kind, form):
    made = await json_of(runtime, node("New", "crypto", {"action": "generate", "encodingType": kind}), items(1, 2))
    assert len({each["data"] for each in made if re.fullmatch(form, each["data"])}) == 2


async def test_a_required_parameter_may_come_out_empty_from_its_expression(runtime):
    subject = node("Hash", "crypto", {"type": "MD5", "value": V, "dataPropertyName": V})
    assert await json_of(runtime, subject, items("")) == [{"v": "", "": "d41d8cd98f00b204e9800998ecf8427e"}]
