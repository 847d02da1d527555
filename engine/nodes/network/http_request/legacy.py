"""Versions 1 and 2, rewritten into the layout of later versions."""

from engine.context.parameters import choice, fixed
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json

LEGACY_OPTIONS = (
    "batchInterval",
    "batchSize",
    "bodyContentCustomMimeType",
    "bodyContentType",
    "followAllRedirects",
    "followRedirect",
    "fullResponse",
    "ignoreResponseCode",
    "splitIntoItems",
    "timeout",
    "useQueryString",
)
_FORMATS = {"json": "json", "string": "text", "file": "file"}
_CREDENTIAL_TYPES = {
    "basicAuth": "httpBasicAuth",
    "headerAuth": "httpHeaderAuth",
    "queryAuth": "httpQueryAuth",
    "oAuth2": "oAuth2Api",
}


def upgraded(old: dict[str, Json], version: float) -> dict[str, Json]:
    """One parameter is new: `legacyFields`, the fields of a form as a JSON object, which later versions cannot say."""
    method = old.get("requestMethod", "GET")
    new = old | {"method": method, "options": _options(old, method)}
    for section, name in (("Query", "query"), ("Headers", "header")):
        if old.get("jsonParameters"):
            json = old.get(f"{name}ParametersJson")
            new |= {f"send{section}": bool(json), f"specify{section}": "json", f"json{section}": json}
        else:
            new |= {f"send{section}": True, f"{name}Parameters": _pairs(old, f"{name}ParametersUi")}
    if is_expression(method) or fixed(method, "requestMethod") in ("POST", "PUT", "PATCH", "DELETE"):
        new |= _body(old)
    if version == 1 and (kind := choice(old, "authentication", "none", *_CREDENTIAL_TYPES)) != "none":
        new |= {"authentication": "genericCredentialType", "genericAuthType": _CREDENTIAL_TYPES[kind]}
    return new


def _options(old: dict[str, Json], method: Json) -> dict[str, Json]:
    options = old.get("options") or {}
    follows = options.get("followRedirect", True) if method in ("GET", "HEAD") else False
    response = {
        "responseFormat": _FORMATS[choice(old, "responseFormat", *_FORMATS)],
        "outputPropertyName": old.get("dataPropertyName", "data"),
        "fullResponse": options.get("fullResponse"),
        "neverError": options.get("ignoreResponseCode"),
    }
    new = {
        **options,
        "allowUnauthorizedCerts": old.get("allowUnauthorizedCerts"),
        "queryParameterArrays": "repeat" if options.get("useQueryString") else "indices",
        "redirect": {"redirect": {"followRedirects": options.get("followAllRedirects") or follows}},
        "response": {"response": response},
    }
    if batch := {name: options[name] for name in ("batchSize", "batchInterval") if name in options}:
        new["batching"] = {"batch": {"batchSize": 1, "batchInterval": 0, **batch}}
    return new


def _body(old: dict[str, Json]) -> dict[str, Json]:
    options = old.get("options") or {}
    content_type = choice(options, "bodyContentType", "json", "raw", "form-urlencoded", "multipart-form-data")
    if not old.get("jsonParameters"):
        pairs = _pairs(old, "bodyParametersUi")
        content_type = "json" if content_type == "raw" else content_type
        return {"sendBody": bool(pairs["parameters"]), "contentType": content_type, "bodyParameters": pairs}
    if old.get("sendBinaryData"):
        return {"sendBody": True, **_files(old.get("binaryPropertyName", "data"), content_type)}
    text = old.get("bodyParametersJson")
    body = {"sendBody": bool(text), "contentType": content_type}
    if content_type == "json":
        return body | {"specifyBody": "json", "jsonBody": text}
    return body | {"body" if content_type == "raw" else "legacyFields": text}


def _files(names: str, content_type: str) -> dict[str, Json]:
    """For a form, `names` is written as `field:property,field:property`."""
    if content_type != "multipart-form-data":
        return {"contentType": "binaryData", "inputDataFieldName": names}
    if is_expression(names):
        raise NodeError('"binaryPropertyName" cannot be an expression when the body is a form')
    listed = (each.strip().rpartition(":") for each in names.removeprefix("=").split(","))
    parts = [{"parameterType": "formBinaryData", "name": f or "file", "inputDataFieldName": p} for f, _, p in listed]
    return {"contentType": content_type, "bodyParameters": {"parameters": parts}}


def _pairs(old: dict[str, Json], name: str) -> dict[str, Json]:
    return {"parameters": (old.get(name) or {}).get("parameter") or []}
