"""Follows an answer's pages."""

import re
from urllib.parse import parse_qsl, urlsplit

from msgspec.structs import replace

from engine.expressions.template import is_whole, split
from engine.http import Answer
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Item, Json
from engine.nodes.network.http_request.answers import (
    CallFailed,
    body_for_expressions,
    check_status,
    envelope_of,
    items_of,
)
from engine.nodes.network.http_request.body import Fields
from engine.nodes.network.http_request.calls import Caller
from engine.nodes.network.http_request.parameters import Pages, PageUpdate, defined, named_values
from engine.nodes.network.http_request.spec import RequestSpec, checked_url
from engine.threads import compute_on

MAX_PAGES = 10_000
_MAX_IDENTICAL_PAGES = 5
_UNFINISHED = (False, None, "")  # what JavaScript takes for false; 0 equals False


class PaginationFailed(CallFailed):
    def __init__(self, message: str) -> None:
        super().__init__(message, "ERR_PAGINATION")
        self.summary["httpCode"] = None


async def fetch_pages(caller: Caller, index: int, first: RequestSpec, pages: Pages) -> list[Item]:
    """The items of all pages, the one that ends them included. `pages` still holds its expressions."""

    async def resolve(template: Json) -> Json:
        resolved = await context.resolve(template, [index], variables=variables, keep_undefined=True)
        return defined(template, resolved[0])

    context, variables = caller.context, _variables(0, first, None)
    pages = Pages(await resolve(pages.json))
    wanted = pages.max_requests if pages.limit_pages_fetched else None
    interval, ending = pages.request_interval / 1000, pages.pagination_complete_when
    last_statuses = re.findall(r"\d+", pages.status_codes_when_complete)
    items: list[Item] = []
    spec, previous, identical = first, None, 0
    for page in range(MAX_PAGES):
        if pages.pagination_mode == "updateAParameterInEachRequest":
            spec = _updated(first, [PageUpdate(row) for row in await resolve([row.json for row in pages.parameters])])
        elif (next_url := await resolve(pages.next_url)) or page:
            spec = _moved(first, next_url or None)
        if page and interval > 0:
            await context.wait(f"{index}/{page}", context.now() + interval)
        answer = await caller.call(f"{index}/{page}", spec)
        ended = str(answer["status"]) in last_statuses
        if not ended:
            check_status(answer, spec)
        items += await compute_on(answer, items_of, answer, spec, context.items[index])
        variables = await compute_on(answer, _variables, page + 1, spec, answer)
        if ending == "responseIsEmpty":
            ended = variables["$response"]["body"] in ([], "", None) and not answer.get("base64")
        elif ending == "other":
            ended = await resolve(_as_boolean(pages.complete_expression)) not in _UNFINISHED
        if ended or (wanted and page + 1 >= wanted):
            return items
        content = answer.get("body"), answer.get("base64")
        previous, identical = content, identical + 1 if content == previous else 1
        if identical >= _MAX_IDENTICAL_PAGES:
            raise PaginationFailed(f"pagination got the same answer {identical} times; check when it is complete")
    raise PaginationFailed(f"pagination reached the limit of {MAX_PAGES:,} pages")


def _as_boolean(condition: Json) -> Json:
    """Makes it undefined only if it throws, as on a last page that lacks the field. In n8n that ends the pages."""
    if is_expression(condition) and is_whole(parts := split(condition[1:].strip())):
        code = parts[1].strip().rstrip(";").replace("}}", "\\}}")
        return f"={{{{ !!({code}\n) }}}}"
    return condition


def _variables(pages: int, spec: RequestSpec, answer: Answer | None) -> dict[str, Json]:
    request = {"method": spec.method, "uri": spec.url, "url": spec.url, "qs": spec.query, "headers": spec.headers}
    return {
        "$pageCount": pages,
        "$request": {**request, "body": spec.body.value if isinstance(spec.body, Fields) else {}},
        "$response": {"body": body_for_expressions(answer, spec), **envelope_of(answer)} if answer else {},
    }


def _updated(first: RequestSpec, updates: list[PageUpdate]) -> RequestSpec:
    """An update that is undefined, as one that reads `$response` is on the first page, is left out."""
    query, headers, fields = (
        dict(named_values(each for each in updates if each.type == place)) for place in ("qs", "headers", "body")
    )
    body = (first.body or Fields({})).updated(fields) if fields else first.body
    return replace(first, query=first.query | query, headers=first.headers | headers, body=body)


def _moved(first: RequestSpec, next_url: Json) -> RequestSpec:
    try:
        url = checked_url(next_url, "the next page's URL")
    except NodeError as error:
        raise PaginationFailed(str(error)) from None
    given = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
    return replace(first, url=url, query={name: value for name, value in first.query.items() if name not in given})
