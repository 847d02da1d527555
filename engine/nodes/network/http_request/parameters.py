"""The parameters that describe a request, from version 3 on."""

import re
from collections.abc import Iterable, Iterator
from typing import Unpack

from engine.context.calling import CallOptions
from engine.expressions import UNDEFINED
from engine.http.client import DEFAULT_MAX_REDIRECTS, DEFAULT_TIMEOUT_SECONDS
from engine.http.encoding import ARRAY_FORMATS
from engine.model.conversion import shown
from engine.model.errors import Unsupported
from engine.model.parameters import Anything, Choice, Flag, Group, Number, Options, Parameter, Parameters, Rows, Text
from engine.model.parameters.base import Traits
from engine.model.values import Json
from engine.nodes.network.http_request.authentication import Authenticated


class Amount(Number):
    """A blank one takes its default."""

    def __init__(self, about: str, default: float, **traits: Unpack[Traits]) -> None:
        super().__init__(about, default, least=None, **traits)

    def read(self, value: Json, parameters: Parameters) -> float:
        return super().read(self.default if value in (None, "") else value, parameters)


class Method(Text):
    """Any name will do, such as WebDAV's PROPFIND, except CONNECT, which opens a tunnel and has no answer."""

    def read(self, value: Json, parameters: Parameters) -> str:
        method = super().read(value, parameters).strip().upper()
        if not re.fullmatch(r"[A-Z][A-Z_-]*", method) or method == "CONNECT":
            raise self.error(parameters, f"is {shown(method)}, which is not a method that can be sent")
        return method


class Url(Text):
    """An expression that was emptied in the editor fails only a run that reaches it."""

    def without_expressions(self, value: Json, parameters: Parameters) -> Json:
        return value if value == "=" else super().without_expressions(value, parameters)


def defined(template: Json, resolved: Json) -> Json:
    """Leaves out the parameters whose expression gave `undefined`, except a row's value, so that defaults apply."""
    if resolved is template or not isinstance(template, dict | list):
        return resolved
    if isinstance(template, list):
        return list(map(defined, template, resolved))
    return {
        name: value if value is template[name] else defined(template[name], value)
        for name, value in resolved.items()
        if value is not UNDEFINED or name == "value"
    }


class Pair(Parameters):
    name = Text("The name. A row without one is left out.")
    value = Anything("The value. The row is left out if an expression gives `undefined`.", "")


def named_values(pairs: Iterable[Pair]) -> Iterator[tuple[str, Json]]:
    return ((name, value) for pair in pairs if (name := pair.name) and (value := pair.value) is not UNDEFINED)


class BodyField(Pair):
    parameter_type = Choice(
        "Whether a multipart form's part is text or a file.", "formData", "formBinaryData", strict=False
    )
    input_data_field_name = Text("The item's binary field that holds that file.")


class Redirects(Parameters):
    follow_redirects = Flag("Follows redirects.", True)
    max_redirects = Amount("How many to follow, up to 100.", DEFAULT_MAX_REDIRECTS, when=follow_redirects.is_(True))


class _RedirectSection(Parameters):
    redirect: Parameter[Redirects] = Options(Redirects, fixed=True)


class Response(Parameters):
    full_response = Flag("Gives the status and the headers along with the body.")
    never_error = Flag("Takes any status as a success, and not only 2xx.")
    response_format = Choice(
        "How to read the body. `autodetect` goes by its content type.", "autodetect", "json", "text", "file"
    )
    output_property_name = Text("The field that receives a text, or the binary field that receives a file.", "data")


class _ResponseSection(Parameters):
    response = Options(Response, fixed=True)


class RequestOptions(Parameters):
    allow_unauthorized_certs = Flag("Accepts any TLS certificate.")
    lowercase_headers = Flag("Sends the names of headers in lower case.", True)
    query_parameter_arrays = Choice("How a list goes into the query: as `a[0]=1`, `a[]=1` or `a=1`.", *ARRAY_FORMATS)
    redirect: Parameter[_RedirectSection] = Group("What to do about redirects.", _RedirectSection, fixed=True)
    response = Group("How to read the answer.", _ResponseSection, fixed=True)
    timeout = Amount("How many milliseconds the call may take.", DEFAULT_TIMEOUT_SECONDS * 1000)

    # Only versions 1 and 2 can set these.
    split_into_items: Json = True
    body_content_custom_mime_type: Json = ""


class RequestParameters(Authenticated):
    method = Method("The HTTP method.", "GET", required=True)
    url = Url("The URL, which starts with `http://` or `https://`.", required=True)
    provide_ssl_certificates = Flag("Must be off, since client certificates are not supported.", fixed=True)

    send_query = Flag("Adds parameters to the URL's query.")
    specify_query = Choice("Whether they are given as rows or as JSON.", "keypair", "json", when=send_query.is_(True))
    query_parameters = Rows("The query's parameters.", Pair, "parameters", when=specify_query.is_("keypair"))
    json_query = Anything("The query's parameters, as a JSON object or its text.", "", when=specify_query.is_("json"))

    send_headers = Flag("Adds headers.")
    specify_headers = Choice(specify_query.about, "keypair", "json", when=send_headers.is_(True))
    header_parameters = Rows("The headers.", Pair, "parameters", when=specify_headers.is_("keypair"))
    json_headers = Anything("The headers, as a JSON object or its text.", "", when=specify_headers.is_("json"))

    send_body = Flag("Sends a body.")
    content_type = Choice(
        "The kind of body. `raw` is any text, and `binaryData` is a file of the item.",
        *("json", "form-urlencoded", "multipart-form-data", "raw", "binaryData"),
        when=send_body.is_(True),
    )
    specify_body = Choice(
        "Whether its fields are given as rows, as JSON, or as a text such as `a=1&b=2`.",
        *("keypair", "json", "string"),
        when=content_type.is_("json", "form-urlencoded"),
    )
    body_parameters = Rows(
        "The body's fields. From version 4 on, a dot in a name nests a field of a JSON body.",
        BodyField,
        "parameters",
        when=specify_body.is_("keypair")
        | content_type.is_("multipart-form-data")
        | (content_type.is_("form-urlencoded") & specify_body.is_("json")),
    )
    json_body = Anything("The body, as JSON or its text.", "", when=content_type.is_("json") & specify_body.is_("json"))
    body = Anything("The body's text.", "", when=content_type.is_("raw") | specify_body.is_("string"))
    raw_content_type = Text("The `Content-Type` of a raw body.", when=content_type.is_("raw"))
    input_data_field_name = Text("The item's binary field to send.", when=content_type.is_("binaryData"))

    options: Parameter[RequestOptions] = Options(RequestOptions, fixed=True)

    legacy_fields: Json = {}  # noqa: RUF012 (the fields of a form, which only versions 1 and 2 can give)

    def refuse_client_certificates(self) -> None:
        if self.provide_ssl_certificates:
            raise Unsupported('client certificates ("provideSslCertificates") are not supported')


class Batch(Parameters):
    batch_size = Amount("How many items' calls to make between two pauses. A negative number means all.", 50)
    batch_interval = Amount("How many milliseconds to pause.", 1000)


class _BatchSection(Parameters):
    batch = Options(Batch, fixed=True).optional()


class PageUpdate(Pair):
    type = Choice("Whether it goes into the query, the headers or the body.", "qs", "headers", "body")


class Pages(Parameters):
    """What is verbatim is evaluated anew for each page."""

    pagination_mode = Choice(
        "How to ask for the next page.", "updateAParameterInEachRequest", "responseContainsNextURL", "off", fixed=True
    )
    _is_on = pagination_mode.is_("updateAParameterInEachRequest", "responseContainsNextURL")
    parameters = Rows(
        "What to set in each request.",
        PageUpdate,
        "parameters",
        when=pagination_mode.is_("updateAParameterInEachRequest"),
        verbatim=True,
    )
    next_url = Text(
        "The next page's URL.",
        name="nextURL",
        when=pagination_mode.is_("responseContainsNextURL"),
        required=True,
        verbatim=True,
    )
    pagination_complete_when = Choice(
        "How to tell the last page: by an empty body, by its status, or by an expression.",
        *("responseIsEmpty", "receiveSpecificStatusCodes", "other"),
        when=_is_on,
        fixed=True,
    )
    status_codes_when_complete = Text(
        "Those statuses, separated by commas.", when=pagination_complete_when.is_("receiveSpecificStatusCodes")
    )
    complete_expression = Anything(
        "An expression that is true on the last page.",
        when=pagination_complete_when.is_("other"),
        required=True,
        verbatim=True,
    )
    limit_pages_fetched = Flag("Stops after `maxRequests` pages.", when=_is_on)
    max_requests = Amount("How many pages to fetch at most.", 100, when=limit_pages_fetched.is_(True))
    request_interval = Amount("How many milliseconds to pause between two pages.", 0, when=_is_on)


class _PagesSection(Parameters):
    pagination = Group("How to go from page to page.", Pages, verbatim=True).optional()


class _Pagination(Group[_PagesSection]):
    """Anything but an object turns no pages. The node's check warns of that."""

    def in_use(self, value: Json) -> Json:
        return super().in_use(value) if isinstance(value, dict) else {}


class NodeOptions(CallOptions, RequestOptions):
    batching = Group("Makes the calls in batches, with a pause between them.", _BatchSection, fixed=True)
    pagination = _Pagination(
        "Fetches page after page. Its expressions can read `$response`, `$request` and `$pageCount`.",
        _PagesSection,
        fixed=True,
    )


class Version4(RequestParameters):
    options: Parameter[NodeOptions] = Options(NodeOptions, fixed=True)


class _Redirects3(Redirects):
    follow_redirects = Redirects.follow_redirects.with_default(False)


class _RedirectSection3(_RedirectSection):
    redirect = Options(_Redirects3, fixed=True)


class Options3(NodeOptions):
    redirect = Group(NodeOptions.redirect.about, _RedirectSection3, fixed=True)


class Version3(Version4):
    options = Options(Options3, fixed=True)
