import base64
import functools
import hashlib
import hmac
import secrets
import string
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from engine.context.binary import content_of, encode_text
from engine.context.itemwise import for_each_item, with_json
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.conversion import as_text, wrong_type
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Choice, Flag, Integer, Parameters, Text
from engine.model.pem import repaired_pem
from engine.model.values import Item, Outputs
from engine.model.workflow import Node, Workflow

_PrivateKey: TypeAlias = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

MAX_RANDOM_LENGTH = 10_000

_DIGESTS: tuple[str, ...] = ("MD5", "SHA256", "SHA1", "SHA384", "SHA512", "SHA3-256", "SHA3-384", "SHA3-512")
_DIGESTS += tuple(map(str.lower, _DIGESTS))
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
_CREDENTIAL_FIELDS = {"hmac": "hmacSecret", "sign": "signPrivateKey"}


class _AnyName:
    """n8n offers whatever its OpenSSL has."""

    def __contains__(self, name: object) -> bool:
        return bool(name)


class Version2(Parameters):
    action = Choice(
        "What to make. From version 2, `hmac` and `sign` take their key from the `crypto` credential.",
        *("hash", "hmac", "sign", "generate"),
        unsupported=("encrypt", "decrypt"),
        fixed=True,
    )
    _digests = action.is_("hash", "hmac", "sign")

    data_property_name = Text("The field that takes the result.", "data", required="as written")
    binary_data = Flag("Works on a file of the item instead of `value`. The new item has no files.", when=_digests)
    binary_property_name = Text("The name of that file.", "data", when=binary_data.is_(True))
    value = Anything("The text to work on, which must be filled in.", "", when=binary_data.is_(False))
    type = Choice("The hash function.", *_DIGESTS, default="SHA256", when=action.is_("hash", "hmac"))
    algorithm = Choice(
        "The hash function of the signature.", *_SIGNED_HASHES, unsupported=_AnyName(), when=action.is_("sign")
    )
    encoding = Choice("How the result is written.", "hex", "base64", when=_digests)
    encoding_type = Choice("A UUID, or the characters to draw from.", "uuid", *_ALPHABETS, when=action.is_("generate"))
    string_length = Integer("How many characters.", 32, most=MAX_RANDOM_LENGTH, when=encoding_type.is_(*_ALPHABETS))


class Version1(Version2):
    type = Version2.type.with_default("MD5")
    secret = Text("The key of the HMAC.", when=Version2.action.is_("hmac"), required="as written")
    private_key = Text(
        "An RSA or elliptic-curve key in PEM form.", when=Version2.action.is_("sign"), required="as written"
    )


class Crypto(NodeType[Version2]):
    """Adds a hash, an HMAC, a signature or a random value to each item."""

    TYPE = "n8n-nodes-base.crypto"
    TITLE = "Crypto"
    VERSIONS = versions(Version1, 1) | versions(Version2, 2)
    CREDENTIALS = ("crypto",)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        parameters = self.parameters(node)
        may_use_file = parameters.json.get("binaryData")
        if parameters.action != "generate" and not may_use_file and parameters.json.get("value", "") == "":
            yield NodeError('"value" must not be empty')

    async def execute(self, context: NodeContext) -> Outputs:
        stored_key = await _stored_key(context, self.parameters(context.node).action)
        resolved = await self.resolve(context)
        read_key = functools.cache(_private_key)  # an RSA key takes too long to read again for each item

        def apply(index: int, item: Item) -> list[Item]:
            parameters = resolved[index]
            key = (parameters.secret or parameters.private_key) if isinstance(parameters, Version1) else stored_key
            result = (
                _random(parameters) if parameters.action == "generate" else _digest(parameters, item, key, read_key)
            )
            fields = {**item["json"], parameters.data_property_name: result}
            return [{"json": fields} if parameters.binary_data else with_json(item, fields)]

        return await for_each_item(context, apply)


async def _stored_key(context: NodeContext, action: str) -> str:
    if context.node.type_version < 2 or not (field := _CREDENTIAL_FIELDS.get(action)):
        return ""
    if not (key := (await context.credential("crypto")).data.get(field)):
        raise NodeError(f'the crypto credential has no "{field}"')
    return as_text(key)


def _digest(parameters: Version2, item: Item, key: str, read_key: Callable[[str], _PrivateKey]) -> str:
    if parameters.binary_data:
        message = content_of(item, parameters.binary_property_name)
    elif isinstance(parameters.value, str):
        message = encode_text(parameters.value)
    else:
        raise wrong_type(parameters.value, "string", "the value")
    name = parameters.type.lower().replace("-", "_")
    if parameters.action == "hash":
        digest = hashlib.new(name, message).digest()
    elif parameters.action == "sign":
        digest = _sign(message, read_key(key), _SIGNED_HASHES[parameters.algorithm])
    elif key:
        digest = hmac.digest(encode_text(key), message, name)
    else:  # an expression found nothing, and anyone could forge an HMAC with an empty key
        raise NodeError('"secret" must not be empty')
    return digest.hex() if parameters.encoding == "hex" else base64.b64encode(digest).decode()


def _sign(message: bytes, key: _PrivateKey, algorithm: hashes.HashAlgorithm) -> bytes:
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


def _random(parameters: Version2) -> str:
    if (kind := parameters.encoding_type) == "uuid":
        return str(uuid.uuid4())
    return "".join(secrets.choice(_ALPHABETS[kind]) for _ in range(parameters.string_length))


NODE_TYPES = [Crypto()]
