"""JSON Web Tokens under a `jwtAuth` credential, which alone chooses the algorithm."""

import warnings
from typing import cast

import jwt
from jwt.types import Options
from jwt.warnings import InsecureKeyLengthWarning

from engine.inbound.errors import CallRefused
from engine.model.credentials import Credential
from engine.model.errors import NodeError
from engine.model.javascript import round_trip
from engine.model.values import Json, dump_json

# The credential has no audience or subject to hold a token against: those are left to the workflow.
_CHECKS: Options = {"verify_aud": False, "verify_sub": False, "verify_jti": False, "verify_iat": False}
_BAD_KEY = (jwt.InvalidKeyError, ValueError, TypeError, AttributeError)

# The other party chose the key, and the warning would break the log's lines of JSON.
warnings.filterwarnings("ignore", category=InsecureKeyLengthWarning)


def verify_token(credential: Credential, token: str) -> dict[str, Json]:
    key = _key(credential, "publicKey")
    try:
        return cast(dict[str, Json], round_trip(jwt.decode(token, key, [_algorithm(credential)], _CHECKS)))
    except jwt.InvalidTokenError as error:
        raise CallRefused(403, f"The token is not valid: {error}") from None
    except _BAD_KEY:
        raise _unusable(credential) from None


def sign_token(credential: Credential, claims: dict[str, Json]) -> str:
    try:
        return jwt.PyJWS().encode(dump_json(claims).encode(), _key(credential, "privateKey"), _algorithm(credential))
    except _BAD_KEY:
        raise _unusable(credential) from None


def _algorithm(credential: Credential) -> str:
    return str(credential.data.get("algorithm", "HS256"))


def _key(credential: Credential, pem_field: str) -> str:
    field = pem_field if credential.data.get("keyType") == "pemKey" else "secret"
    if not (key := str(credential.data.get(field, ""))):
        raise NodeError(f'the credential "{credential.name}" has no {field}')
    return key if field == "secret" else key.replace("\\n", "\n").strip()


def _unusable(credential: Credential) -> NodeError:
    return NodeError(f'the key of the credential "{credential.name}" is not one for {_algorithm(credential)}')
