"""The request for what `engine/sandbox/js/realm/code/http.js` makes of a script's options."""

from engine.context.parameters import choice
from engine.http import Request
from engine.http.client import DEFAULT_MAX_REDIRECTS, DEFAULT_TIMEOUT_SECONDS
from engine.http.encoding import ARRAY_FORMATS, text_of, urlencoded, with_query
from engine.model.values import Json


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
    arrays = choice(options, "arrayFormat", *ARRAY_FORMATS, "comma")
    if arrays != "comma":
        return urlencoded(options["query"], arrays)
    fields = options["query"].items()
    return urlencoded({name: ",".join(map(text_of, each)) if isinstance(each, list) else each for name, each in fields})
