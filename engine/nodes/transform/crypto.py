"""Crypto: adds a hash, an HMAC, a signature or a random value to each item."""

import base64
import functools
import hashlib
import hmac
import secrets
import string
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from engine.context.binary import content_of, encode_text
from engine.context.itemwise import for_each_item, with_json
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, in_use, require, whole_number
from engine.model.conversion import as_text, wrong_type
from engine.model.errors import NodeError
from engine.model.pem import repaired_pem
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node, Workflow

_PrivateKey: TypeAlias = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

MAX_RANDOM_LENGTH = 10_000

_ACTIONS = ("hash", "hmac", "sign", "generate")
_DIGESTS: tuple[str, ...] = ("MD5", "SHA256", "SHA1", "SHA384", "SHA512", "SHA3-256", "SHA3-384", "SHA3-512")
_DIGESTS += tuple(map(str.lower, _DIGESTS))
_ENCODINGS = ("hex", "base64")
_ALPHABETS = {
    "hex": "0123456789abcdef",
    "base64": string.ascii_letters + string.digits,
    "ascii": string.ascii_letters + string.digits + string.punctuation,
}
_SIGNED_HASHES: Mapping[str, hashes.HashAlgorithm] = {
    spelling: each
    for each in (hashes.SHA256(), hashes.SHA1(), hashes.SHA224(), hashes.SHA384(), hashes.SHA512(), hashes.MD5())
    for spelling in (f"RSA-{each.name.upper()}", each.name, f"{each.name}WithRSAEncryption")
}
# For each action that needs a key: its parameter in version 1, and its field of the credential in version 2.
_KEYS = {"hmac": ("secret", "hmacSecret"), "sign": ("privateKey", "signPrivateKey")}


class Crypto(NodeType):
    TYPE = "n8n-nodes-base.crypto"
    VERSIONS = (1, 2)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        parameters = _parameters_in_use(node)
        check_choice(parameters, "type", *_DIGESTS)
        check_choice(parameters, "encoding", *_ENCODINGS)
        check_choice(parameters, "encodingType", "uuid", *_ALPHABETS)
        check_choice(parameters, "algorithm", *_SIGNED_HASHES)
        action = choice(node.parameters, "action", *_ACTIONS)
        require({"dataPropertyName": "data"} | parameters, "dataPropertyName")
        if action != "generate" and not parameters.get("binaryData"):
            require(parameters, "value")
        if action in _KEYS and node.type_version == 1:
            require(parameters, _KEYS[action][0])
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        node = context.node
        action = choice(node.parameters, "action", *_ACTIONS)
        defaults, stored = {"type": "MD5" if node.type_version == 1 else "SHA256"}, {}
        if node.type_version >= 2 and action in _KEYS:
            parameter, field = _KEYS[action]
            stored[parameter] = (await context.credential("crypto")).data.get(field)
            if not stored[parameter]:
                raise NodeError(f'the crypto credential has no "{field}"')
        resolved = await context.resolve(_parameters_in_use(node))
        read_key = functools.cache(_private_key)  # an RSA key takes too long to read again for each item

        def apply(index: int, item: Item) -> list[Item]:
            parameters = defaults | resolved[index] | stored
            result = _random(parameters) if action == "generate" else _digest(action, parameters, item, read_key)
            fields = {**item["json"], as_text(parameters.get("dataPropertyName", "data")): result}
            return [{"json": fields} if parameters.get("binaryData") else with_json(item, fields)]

        return await for_each_item(context, apply)


def _parameters_in_use(node: Node) -> dict[str, Json]:
    action = choice(node.parameters, "action", *_ACTIONS)
    if action == "generate":
        return in_use(node.parameters, "dataPropertyName", "encodingType", "stringLength")
    names = ["dataPropertyName", "encoding", "value", "algorithm" if action == "sign" else "type"]
    if action in _KEYS and node.type_version == 1:
        names.append(_KEYS[action][0])
    return in_use(node.parameters, "binaryData", "binaryPropertyName", *names)


def _digest(action: str, parameters: dict[str, Json], item: Item, read_key: Callable[[str], _PrivateKey]) -> str:
    if parameters.get("binaryData"):
        message = content_of(item, parameters.get("binaryPropertyName", "data"))
    else:
        value = parameters.get("value", "")
        if not isinstance(value, str):
            raise wrong_type(value, "string", "the value")
        message = encode_text(value)
    name = choice(parameters, "type", *_DIGESTS).lower().replace("-", "_")
    if action == "hash":
        digest = hashlib.new(name, message).digest()
    elif action == "hmac":
        require(parameters, "secret")  # anyone could forge what an expression that found nothing would sign
        digest = hmac.digest(encode_text(as_text(parameters.get("secret"))), message, name)
    else:
        digest = _sign(message, read_key(as_text(parameters.get("privateKey"))), parameters)
    return digest.hex() if choice(parameters, "encoding", *_ENCODINGS) == "hex" else base64.b64encode(digest).decode()


def _sign(message: bytes, key: _PrivateKey, parameters: dict[str, Json]) -> bytes:
    algorithm = _SIGNED_HASHES[choice(parameters, "algorithm", *_SIGNED_HASHES)]
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(message, padding.PKCS1v15(), algorithm)
    return key.sign(message, ec.ECDSA(algorithm))


def _private_key(pem: str) -> _PrivateKey:
    try:
        key = serialization.load_pem_private_key(encode_text(repaired_pem(pem)), None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, _PrivateKey):
        raise NodeError("the private key must be an RSA or elliptic-curve key in PEM form, without a passphrase")
    return key


def _random(parameters: dict[str, Json]) -> str:
    kind = choice(parameters, "encodingType", "uuid", *_ALPHABETS)
    if kind == "uuid":
        return str(uuid.uuid4())
    length = whole_number(parameters.get("stringLength", 32), "the length", 0, MAX_RANDOM_LENGTH)
    return "".join(secrets.choice(_ALPHABETS[kind]) for _ in range(length))


NODE_TYPES = [Crypto()]
