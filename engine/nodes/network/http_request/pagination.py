"""Follows an answer's pages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from engine.context.node_context import NodeContext
from engine.context.parameters import check_choice, choice, rows, unsupported_options
from engine.expressions.template import is_whole, split
from engine.http import Answer
from engine.http.encoding import text_of
from engine.model.credentials import Credential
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
from engine.nodes.network.http_request.calls import call
from engine.nodes.network.http_request.draft import Draft, checked_url
from engine.nodes.network.http_request.layout import group
from engine.nodes.network.http_request.reading import defined, named_values, number

MAX_PAGES = 10_000
_MAX_IDENTICAL_PAGES = 5
_MODES = ("updateAParameterInEachRequest", "responseContainsNextURL", "off")
_ENDINGS = ("responseIsEmpty", "receiveSpecificStatusCodes", "other")
_PLACES = ("qs", "headers", "body")
_UNFINISHED = (False, None, "")  # what JavaScript takes for false; 0 equals False
_LIMITS = ("limitPagesFetched", "maxRequests", "requestInterval", "statusCodesWhenComplete")
_OPTIONS = (*_LIMITS, "paginationMode", "parameters", "nextURL", "paginationCompleteWhen", "completeExpression")


class PaginationFailed(CallFailed):
    def __init__(self, message: str) -> None:
        super().__init__(message, "ERR_PAGINATION")
        self.summary["httpCode"] = None


class Pagination:
    def __init__(self, options: dict[str, Json]) -> None:
        self._options = options
        self._ending = choice(options, "paginationCompleteWhen", *_ENDINGS)
        self._follows_urls = choice(options, "paginationMode", *_MODES) == "responseContainsNextURL"
        self._updates = [] if self._follows_urls else rows(options, "parameters", "parameters")
        self._complete_expression = _as_boolean(options.get("completeExpression"))
        self.pauses = bool(options.get("requestInterval"))

    def problems(self) -> Iterator[str]:
        yield from unsupported_options(self._options, _OPTIONS)
        for update in self._updates:
            check_choice(update, "type", *_PLACES)
        if self._follows_urls and not self._options.get("nextURL"):
            yield 'pagination needs a "nextURL"'
        if self._ending == "other" and not self._options.get("completeExpression"):
            yield 'pagination needs a "completeExpression"'

    async def fetch(self, context: NodeContext, index: int, first: Draft, credential: Credential | None) -> list[Item]:
        """The items of all pages, the one that ends them included."""

        async def resolve(template: Json) -> Json:
            return defined(
                template, (await context.resolve(template, [index], variables=variables, keep_undefined=True))[0]
            )

        variables = _variables(0, first, None)
        limits = await resolve({name: self._options[name] for name in _LIMITS if name in self._options})
        wanted = number(limits, "maxRequests", 100) if limits.get("limitPagesFetched") else None
        interval = number(limits, "requestInterval", 0) / 1000
        codes = re.findall(r"\d+", text_of(limits.get("statusCodesWhenComplete")))
        items: list[Item] = []
        draft, previous, identical = first, None, 0
        for page in range(MAX_PAGES):
            if not self._follows_urls:
                draft = _updated(first, await resolve([{"value": "", **update} for update in self._updates]))
            elif (next_url := (await resolve({"url": self._options["nextURL"]})).get("url")) or page:
                draft = _moved(first, next_url)
            if page and interval > 0:
                await context.wait(f"{index}/{page}", context.now() + interval)
            answer = await call(context, f"{index}/{page}", draft, credential)
            ended = self._ending == "receiveSpecificStatusCodes" and str(answer["status"]) in codes
            if not ended:
                check_status(answer, draft)
            items += items_of(answer, draft, context.items[index])
            variables = _variables(page + 1, draft, answer)
            if self._ending == "responseIsEmpty":
                ended = variables["$response"]["body"] in ([], "", None) and not answer.get("base64")
            elif self._ending == "other":
                verdict = await resolve({"is": self._complete_expression})
                ended = "is" not in verdict or verdict["is"] not in _UNFINISHED
            if ended or (wanted and page + 1 >= wanted):
                return items
            content = answer.get("body"), answer.get("base64")
            previous, identical = content, identical + 1 if content == previous else 1
            if identical >= _MAX_IDENTICAL_PAGES:
                raise PaginationFailed(f"pagination got the same answer {identical} times; check when it is complete")
        raise PaginationFailed(f"pagination reached the limit of {MAX_PAGES:,} pages")


def pagination_of(parameters: dict[str, Json]) -> Pagination | None:
    if "pagination" not in ((parameters.get("options") or {}).get("pagination") or {}):
        return None
    options = group(parameters, "pagination")
    return None if choice(options, "paginationMode", *_MODES) == "off" else Pagination(options)


def _as_boolean(condition: Json) -> Json:
    """So that it is undefined only if it throws, as on a last page that lacks the field. In n8n that ends the pages."""
    if is_expression(condition) and is_whole(parts := split(condition[1:].strip())):
        code = parts[1].strip().rstrip(";").replace("}}", "\\}}")
        return f"={{{{ !!({code}\n) }}}}"
    return condition


def _variables(pages: int, draft: Draft, answer: Answer | None) -> dict[str, Json]:
    request = {"method": draft.method, "uri": draft.url, "url": draft.url, "qs": draft.query, "headers": draft.headers}
    return {
        "$pageCount": pages,
        "$request": {**request, "body": draft.body.value if isinstance(draft.body, Fields) else {}},
        "$response": {"body": body_for_expressions(answer, draft), **envelope_of(answer)} if answer else {},
    }


def _updated(first: Draft, updates: list[dict[str, Json]]) -> Draft:
    """An update that is undefined, as one that reads `$response` is on the first page, is left out."""
    query, headers, fields = (
        dict(named_values([each for each in updates if choice(each, "type", *_PLACES) == place])) for place in _PLACES
    )
    body = (first.body or Fields({})).updated(fields) if fields else first.body
    return replace(first, query=first.query | query, headers=first.headers | headers, body=body)


def _moved(first: Draft, next_url: Json) -> Draft:
    try:
        url = checked_url(next_url, "the next page's URL")
    except NodeError as error:
        raise PaginationFailed(str(error)) from None
    given = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
    return replace(first, url=url, query={name: value for name, value in first.query.items() if name not in given})
