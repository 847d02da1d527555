"""The node's parameters in one layout for all versions, and what keeps them from being published."""

import re
from collections.abc import Iterator

from engine.context.parameters import check_choice, unsupported_options
from engine.http.encoding import ARRAY_FORMATS, text_of
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json
from engine.model.workflow import Node
from engine.nodes.network.http_request.legacy import LEGACY_OPTIONS, upgraded

CONTENT_TYPES = ("json", "form-urlencoded", "multipart-form-data", "raw", "binaryData")
RESPONSE_FORMATS = ("autodetect", "json", "text", "file")

_OUR_OPTIONS = ("idempotencyKey", "failOnUnknownOutcome")
_OPTIONS = (
    "allowUnauthorizedCerts",
    "batching",
    "lowercaseHeaders",
    "pagination",
    "queryParameterArrays",
    "redirect",
    "response",
    "timeout",
)
_GROUPED_OPTIONS = {
    ("batching", "batch"): ("batchSize", "batchInterval"),
    ("redirect", "redirect"): ("followRedirects", "maxRedirects"),
    ("response", "response"): ("fullResponse", "neverError", "responseFormat", "outputPropertyName"),
}
_SECTIONS = {  # the switch; then the choice between pairs and JSON, and where each of the two is kept
    "sendQuery": ("specifyQuery", "queryParameters", "jsonQuery"),
    "sendHeaders": ("specifyHeaders", "headerParameters", "jsonHeaders"),
    "sendBody": ("specifyBody", "bodyParameters", "jsonBody"),
}
_BODY_SOURCES = {
    "multipart-form-data": ("bodyParameters",),
    "raw": ("rawContentType", "body"),
    "binaryData": ("inputDataFieldName",),
}


def parameters_of(node: Node) -> dict[str, Json]:
    return upgraded(node.parameters, node.type_version) if node.type_version < 3 else node.parameters


def group(parameters: dict[str, Json], name: str, inner: str | None = None) -> dict[str, Json]:
    """The editor stores a group of options as `options.redirect.redirect`."""
    return ((parameters.get("options") or {}).get(name) or {}).get(inner or name) or {}


def method_of(parameters: dict[str, Json]) -> str:
    """Any name will do, such as WebDAV's PROPFIND, except CONNECT, which opens a tunnel and has no answer."""
    method = text_of(parameters.get("method", "GET")).removeprefix("=").strip().upper()
    if not re.fullmatch(r"[A-Z][A-Z_-]*", method) or method == "CONNECT":
        raise NodeError(f'"method" is {shown(method)}, which is not a method that can be sent')
    return method


def request_template(parameters: dict[str, Json]) -> dict[str, Json]:
    """Only what the request uses. Exports keep the values of earlier choices, whose expressions may no longer work."""
    names = ["method", "url", "legacyFields"]
    for switch in _SECTIONS:
        if parameters.get(switch):
            names += [switch, *_used_in_section(parameters, switch)]
    template = {name: parameters[name] for name in names if name in parameters}
    for _, pairs, _ in _SECTIONS.values():
        if pairs in template:  # exports leave out an empty value, which is not the same as an undefined one
            template[pairs] = [{"value": "", **pair} for pair in (template[pairs] or {}).get("parameters") or []]
    template["options"] = {k: v for k, v in (parameters.get("options") or {}).items() if k != "pagination"}
    return template


def layout_problems(node: Node) -> Iterator[str]:
    parameters = parameters_of(node)
    supported = LEGACY_OPTIONS if node.type_version < 3 else _OPTIONS
    yield from unsupported_options(node.parameters.get("options") or {}, (*supported, *_OUR_OPTIONS))
    for (name, inner), names in _GROUPED_OPTIONS.items():
        yield from unsupported_options(group(parameters, name, inner), names)
    if parameters.get("provideSslCertificates"):
        yield 'client certificates ("provideSslCertificates") are not supported'
    if not parameters.get("url"):
        yield "it has no URL"
    if not is_expression(parameters.get("method")):
        method_of(parameters)
    check_choice(parameters.get("options") or {}, "queryParameterArrays", *ARRAY_FORMATS)
    check_choice(group(parameters, "response"), "responseFormat", *RESPONSE_FORMATS)
    for switch, (specify, _, _) in _SECTIONS.items():
        if parameters.get(switch):
            check_choice(parameters, specify, "keypair", "json", *(["string"] if switch == "sendBody" else []))
    if parameters.get("sendBody"):
        check_choice(parameters, "contentType", *CONTENT_TYPES)
    request_template(parameters)


def _used_in_section(parameters: dict[str, Json], switch: str) -> tuple[str, ...]:
    specify, pairs, json = _SECTIONS[switch]
    form = str(parameters.get(specify, "keypair")).removeprefix("=")
    if switch != "sendBody":
        return (specify, *{"keypair": [pairs], "json": [json]}.get(form, [pairs, json]))
    content_type = str(parameters.get("contentType", "json"))
    if is_expression(content_type) or is_expression(parameters.get(specify)):
        return ("contentType", specify, pairs, json, "body", "rawContentType", "inputDataFieldName")
    content_type = content_type.removeprefix("=")
    if sources := _BODY_SOURCES.get(content_type):
        return ("contentType", *sources)
    source = "body" if form == "string" else json if (content_type, form) == ("json", "json") else pairs
    return ("contentType", specify, source)
