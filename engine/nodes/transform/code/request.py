"""Builds the request that a script asks for, from the options that `engine/sandbox/js/realm/code/http.js` sends."""

from engine.http import Request
from engine.http.client import DEFAULT_MAX_REDIRECTS, DEFAULT_TIMEOUT_SECONDS
from engine.http.encoding import ARRAY_FORMATS, text_of, urlencoded, with_query
from engine.model.parameters import Choice, Parameters
from engine.model.values import Json


class _QueryOptions(Parameters):
    array_format = Choice("How a list is written in the query.", *ARRAY_FORMATS, "comma")


def request_of(options: dict[str, Json]) -> Request:
    request: Request = {
        "method": options["method"],
        "url": with_query(options["url"].strip(), _query(options)),
        "headers": options["headers"],
        "timeout": (options.get("milliseconds") or 0) / 1000 or DEFAULT_TIMEOUT_SECONDS,
        "max_redirects": DEFAULT_MAX_REDIRECTS if options["followsRedirects"] else 0,
    }
    if not options["verifiesTls"]:
        request["verify_tls"] = False
    if "form" in options:
        request["body"] = urlencoded(options["form"], "brackets").replace("%20", "+")
    elif "base64" in options:
        request["base64"] = options["base64"]
    elif "body" in options:
        request["body"] = options["body"]
    return request


def _query(options: dict[str, Json]) -> str:
    arrays = _QueryOptions(options).array_format
    if arrays != "comma":
        return urlencoded(options["query"], arrays)
    fields = options["query"].items()
    return urlencoded({name: ",".join(map(text_of, each)) if isinstance(each, list) else each for name, each in fields})
