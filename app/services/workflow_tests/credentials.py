"""The credentials of a test. Each that a workflow names exists, and its secrets are made up."""

import re
from collections.abc import Mapping, Sequence

from app.platform.errors import Refusal
from app.services.credentials import types as declared
from app.services.credentials.expressions import OwnExpressions
from app.services.credentials.kinds import KINDS
from engine.model.credentials import TOKEN_FIELD, Credential, Reference
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.packages.catalog import installed

_MADE_UP = "stand-in-secret"
_FOR_UNKNOWN_TYPES = "httpBearerAuth"
_SECRET = re.compile("(secret|token|key|password|value)$", re.IGNORECASE)


class StandInCredentials:
    def __init__(self, given: Mapping[str, Mapping[str, Json]], environment: Mapping[str, str | None]) -> None:
        self._given = given
        self._expressions = OwnExpressions(environment)

    async def find(self, reference: Reference, types: Sequence[str]) -> Credential:
        known = [each for each in types if each in KINDS or each in installed().credential_types]
        type_name = next((each for each in (reference.type, _FOR_UNKNOWN_TYPES, *known) if each in known), types[0])
        given = self._given.get(reference.name) or self._given.get(reference.id) or {}
        try:
            data = declared.with_defaults(type_name, _made_up(type_name) | dict(given))
        except Refusal as error:
            raise NodeError(str(error)) from None
        if type_name not in KINDS:
            data = await self._expressions.evaluated(data)
        return Credential(reference.id or reference.name, reference.name, type_name, data)


def _made_up(type_name: str) -> dict[str, Json]:
    schema = declared.json_schema(type_name)
    data: dict[str, Json] = {
        name: "https://stand-in.invalid" if name.lower().endswith("url") else "{}" if name == "json" else _MADE_UP
        for name, field in schema["properties"].items()
        if name in schema.get("required", ()) or (_SECRET.search(name) and field.get("default") == "")
    }
    signed_in = {"grantType": "authorizationCode", TOKEN_FIELD: {"access_token": _MADE_UP}}
    return data | signed_in if declared.is_oauth2(type_name) else data
