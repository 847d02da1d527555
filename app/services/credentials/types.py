"""The types of credential: our own kinds, and those that installed packages declare. Ours win where both have one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from app.platform.errors import BadInput
from app.platform.fields import shown
from app.services.credentials import described, kinds
from app.services.credentials.kinds import KINDS, OAUTH2
from engine.http.token_requests import RENEW_AT
from engine.model.credentials import TOKEN_FIELD, signs_in
from engine.model.spelling import suggestion
from engine.model.values import Json, parse_json
from engine.packages.catalog import AI, SERVICES, install_command, installed

# What a type has without declaring it.
_OF_ALL: Sequence[described.Field] = [
    {
        "name": "allowedHttpRequestDomains",
        "displayName": "Where it may be sent",
        "type": "options",
        "options": [{"value": each} for each in ("all", "domains", "none")],
        "default": "all",
    },
    {"name": "allowedDomains", "displayName": "Those hosts, with commas", "type": "string"},
]
_OF_OAUTH2: Sequence[described.Field] = [
    {
        "name": "ignoreSSLIssues",
        "displayName": "Trust any token URL's certificate",
        "type": "boolean",
        "default": False,
    },
    {"name": "tokenExpiredStatusCode", "displayName": "The status for a new token", "type": "number", "default": 401},
    {"name": TOKEN_FIELD, "type": "hidden", "default": {}},
]
_N8N_EXPIRY = "n8n_expires_at"  # in milliseconds, as text


def checked_data(type_name: str, data: Json) -> dict[str, Json]:
    """What to store. Raises BadInput."""
    fields = None if type_name in KINDS else _fields(type_name)
    if not isinstance(data, dict):
        hint = "; `onceward credentials import` reads n8n's encrypted export" if isinstance(data, str) else ""
        raise BadInput(f"data: must be an object{hint}")
    if is_oauth2(type_name):
        given, data = (
            data,
            {name: data[name] for name in data if name not in (TOKEN_FIELD, "csrfSecret", "codeVerifier")},
        )
        if given.get(TOKEN_FIELD) and has_sign_in(type_name, given):
            data[TOKEN_FIELD] = _token(given[TOKEN_FIELD])
    return kinds.checked_data(type_name, data) if fields is None else described.checked(type_name, fields, data)


def with_defaults(type_name: str, data: Mapping[str, Json]) -> dict[str, Json]:
    """A package's code expects every field."""
    data = kinds.with_repaired_keys(type_name, data)
    if type_name not in installed().credential_types:
        return data
    return described.with_defaults(
        _fields(type_name), kinds.defaults_of(type_name) | data if type_name in KINDS else data
    )


def require_known(type_name: str) -> None:
    if type_name not in KINDS:
        _fields(type_name)


def has_sign_in(type_name: str, data: Mapping[str, Json]) -> bool:
    if type_name == OAUTH2:
        return signs_in(kinds.with_implied_grant(data))
    return is_oauth2(type_name) and signs_in(with_defaults(type_name, data))


def obsolete_fields(type_name: str, data: Mapping[str, Json]) -> list[str]:
    """An export still has what an older version of a package asked for. No node of this version reads it."""
    known = data if type_name in KINDS else {field["name"] for field in _fields(type_name)}
    return [name for name in data if name not in known]


def json_schema(type_name: str) -> dict[str, Json]:
    return KINDS[type_name].model_json_schema() if type_name in KINDS else described.json_schema(_fields(type_name))


def is_oauth2(type_name: str) -> bool:
    declared = None if type_name in KINDS else installed().credential_types.get(type_name)
    return OAUTH2 in (declared.parents if declared else [type_name])


def _fields(type_name: str) -> list[described.Field]:
    if not (declared := installed().credential_types.get(type_name)):
        raise BadInput(_unknown(type_name))
    names = {field["name"] for field in declared.properties}
    implied = [*_OF_ALL, *(_OF_OAUTH2 if OAUTH2 in declared.parents else ())]
    return [*declared.properties, *(field for field in implied if field["name"] not in names)]


def _unknown(type_name: str) -> str:
    here, start = installed(), f"type: {shown(type_name)} is neither built in nor in an installed package"
    if SERVICES not in here.packages:
        stand_in = "in HTTP Request a generic type stands in for that of a service"
        return f"{start}; {install_command(SERVICES)} brings those of n8n; {stand_in} (built in: {', '.join(KINDS)})"
    more = "" if AI in here.packages else f"; {install_command(AI)} brings those of n8n's AI nodes"
    return start + more + suggestion(type_name, [*KINDS, *here.credential_types])


def _token(given: Json) -> dict[str, Json]:
    with suppress(ValueError):
        given = parse_json(given) if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise BadInput(f"data.{TOKEN_FIELD}: must be an object")
    token = dict(given)
    if (expiry := str(token.pop(_N8N_EXPIRY, ""))).isdecimal() and len(expiry) < 20:
        token[RENEW_AT] = int(expiry) // 1000
    return token
