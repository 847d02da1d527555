"""Versions 1 and 2: their parameters, and the same request in the parameters of version 3."""

from engine.context.calling import CallOptions
from engine.model.errors import Unsupported
from engine.model.parameters import Anything, Choice, Flag, Options, Parameters, Rows, Text, is_expression
from engine.model.values import Json
from engine.nodes.network.http_request.authentication import Authenticated
from engine.nodes.network.http_request.parameters import Batch, Method, Options3, Pair, Response, Version3

_FORMATS = {"json": "json", "string": "text", "file": "file"}
_CREDENTIAL_TYPES = {
    "basicAuth": "httpBasicAuth",
    "headerAuth": "httpHeaderAuth",
    "queryAuth": "httpQueryAuth",
    "oAuth2": "oAuth2Api",
}


class _Options(CallOptions):
    batch_size = Batch.batch_size.with_default(1)
    batch_interval = Batch.batch_interval.with_default(0)
    body_content_type = Choice(
        "The kind of body.", "json", "raw", "form-urlencoded", "multipart-form-data", fixed=True, strict=False
    )
    body_content_custom_mime_type = Text("The body's `Content-Type`.")
    follow_redirect = Flag("Follows the redirects of a GET or HEAD request.", True)
    follow_all_redirects = Flag("Follows redirects whatever the method.")
    full_response = Response.full_response
    ignore_response_code = Flag(Response.never_error.about)
    split_into_items = Flag("Makes an item of each element of a JSON list.")
    timeout = Options3.timeout
    use_query_string = Flag("Writes a list into the query as `a=1&a=2` instead of `a[0]=1&a[1]=2`.")


class Version2(Authenticated):
    request_method = Method(Version3.method.about, "GET", required=True)
    url = Version3.url
    allow_unauthorized_certs = Options3.allow_unauthorized_certs
    response_format = Choice("How to read the answer's body.", *_FORMATS, fixed=True)
    data_property_name = Text(Response.output_property_name.about, "data")
    json_parameters = Flag("Takes the query, the headers and the body as JSON instead of rows.")
    _as_json, _as_rows = json_parameters.is_(True), json_parameters.is_(False)
    _has_body = request_method.is_("POST", "PUT", "PATCH", "DELETE")
    query_parameters_ui = Rows("The query's parameters.", Pair, "parameter", when=_as_rows)
    query_parameters_json = Anything(Version3.json_query.about, when=_as_json)
    header_parameters_ui = Rows("The headers.", Pair, "parameter", when=_as_rows)
    header_parameters_json = Anything(Version3.json_headers.about, when=_as_json)
    body_parameters_ui = Rows("The body's fields.", Pair, "parameter", when=_as_rows & _has_body)
    send_binary_data = Flag("Sends files of the item as the body.", when=_as_json & _has_body)
    binary_property_name = Text(
        "The binary field to send. For a multipart form, a list such as `part:field,part:field`.",
        "data",
        when=send_binary_data.is_(True),
    )
    body_parameters_json = Anything(Version3.json_body.about, when=send_binary_data.is_(False))
    options = Options(_Options, fixed=True)


class Version1(Version2):
    authentication = Choice(
        "The type of credential to send.", "none", *_CREDENTIAL_TYPES, unsupported=("digestAuth", "oAuth1"), fixed=True
    )
    generic_auth_type = node_credential_type = None  # type: ignore[assignment]

    @property
    def credential_type(self) -> str | None:
        return _CREDENTIAL_TYPES.get(self.authentication)


class _UpgradedOptions(Options3):
    split_into_items = _Options.split_into_items
    body_content_custom_mime_type = _Options.body_content_custom_mime_type


class _Upgraded(Version3):
    legacy_fields = Anything("The fields of a form, as a JSON object.", {})
    options = Options(_UpgradedOptions)


def upgraded(parameters: Version2) -> Version3:
    """Expressions move to their new places unevaluated."""
    old = _with_defaults(parameters)
    new = {"method": old["requestMethod"], "url": old["url"], "options": _options(parameters, old)}
    for section, name in (("Query", "query"), ("Headers", "header")):
        if old["jsonParameters"]:
            json = old[f"{name}ParametersJson"]
            new |= {f"send{section}": bool(json), f"specify{section}": "json", f"json{section}": json}
        else:
            new |= {f"send{section}": True, f"{name}Parameters": _rows(old[f"{name}ParametersUi"])}
    if parameters.uses(Version2.body_parameters_ui) or parameters.uses(Version2.send_binary_data):
        new |= _body(old, parameters.options.body_content_type)
    return _Upgraded.as_written(new)


def _with_defaults(parameters: Parameters) -> dict[str, Json]:
    return {name: parameter.default for name, parameter in parameters.DECLARED.items()} | parameters.json


def _options(parameters: Version2, old: dict[str, Json]) -> dict[str, Json]:
    options = _with_defaults(parameters.options)
    follows = options["followRedirect"] if old["requestMethod"] in ("GET", "HEAD") else False
    response = {
        "responseFormat": _FORMATS[parameters.response_format],
        "outputPropertyName": old["dataPropertyName"],
        "fullResponse": options["fullResponse"],
        "neverError": options["ignoreResponseCode"],
    }
    batch = {name: options[name] for name in Batch.DECLARED}
    return options | {
        "allowUnauthorizedCerts": old["allowUnauthorizedCerts"],
        "queryParameterArrays": "repeat" if options["useQueryString"] else "indices",
        "redirect": {"redirect": {"followRedirects": options["followAllRedirects"] or follows}},
        "response": {"response": response},
        "batching": {"batch": batch} if batch.keys() & parameters.options.json.keys() else None,
    }


def _body(old: dict[str, Json], content_type: str) -> dict[str, Json]:
    if not old["jsonParameters"]:
        rows = _rows(old["bodyParametersUi"])
        content_type = "json" if content_type == "raw" else content_type
        return {"sendBody": bool(rows["parameters"]), "contentType": content_type, "bodyParameters": rows}
    if old["sendBinaryData"]:
        return {"sendBody": True, **_files(str(old["binaryPropertyName"]), content_type)}
    text = old["bodyParametersJson"]
    body = {"sendBody": bool(text), "contentType": content_type}
    if content_type == "json":
        return body | {"specifyBody": "json", "jsonBody": text}
    return body | {"body" if content_type == "raw" else "legacyFields": text}


def _files(names: str, content_type: str) -> dict[str, Json]:
    if content_type != "multipart-form-data":
        return {"contentType": "binaryData", "inputDataFieldName": names}
    if is_expression(names):
        raise Unsupported('"binaryPropertyName" cannot be an expression when the body is a form')
    listed = (each.strip().rpartition(":") for each in names.removeprefix("=").split(","))
    parts = [{"parameterType": "formBinaryData", "name": f or "file", "inputDataFieldName": p} for f, _, p in listed]
    return {"contentType": content_type, "bodyParameters": {"parameters": parts}}


def _rows(written: Json) -> dict[str, Json]:
    return {"parameters": Version2.query_parameters_ui.listed(written)}
