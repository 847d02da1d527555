"""HTTP Request: one call for each item, or one for each of its pages."""

from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

from engine.context.credentials import for_item
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, split_expressions, versions
from engine.expressions.template import Template
from engine.model.errors import FatalError, LikelyMistake, NodeError, Unsupported
from engine.model.parameters import DependsOnItem
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.network.http_request.answers import CallFailed, check_status, items_of
from engine.nodes.network.http_request.authentication import GENERIC_TYPES, SIGNED_HERE, credential_of
from engine.nodes.network.http_request.calls import Caller
from engine.nodes.network.http_request.fingerprint import fingerprint_of, volatile_payload
from engine.nodes.network.http_request.legacy import Version1, Version2, upgraded
from engine.nodes.network.http_request.pagination import fetch_pages
from engine.nodes.network.http_request.parameters import Batch, Pages, Version3, Version4, defined
from engine.nodes.network.http_request.pool import run_each
from engine.nodes.network.http_request.spec import RequestSpec, checked_url, spec_of
from engine.packages.catalog import SERVICES
from engine.threads import collect, compute_on

MAX_CALLS_IN_FLIGHT = 50
_ERROR_DETAILS_FROM = 4.5


class _Plan(NamedTuple):
    """What is worked out once for each node."""

    written: Version4
    template: Template
    make: Callable[[Json], Version4]  # an item's parameters, from the values of the template
    credential_type: str | None
    pages: Pages | None
    volatile_payload: dict[str, Json] | None


class HttpRequest(NodeType[Version2 | Version4]):
    """Makes an HTTP request for each item, and gives the answers as items."""

    TYPE = "n8n-nodes-base.httpRequest"
    TITLE = "HTTP Request"
    VERSIONS = (
        versions(Version1, 1)
        | versions(Version2, 2)
        | versions(Version3, 3)
        | versions(Version4, 4, 4.1, 4.2, 4.3, 4.4, 4.5)
    )
    CREDENTIALS = GENERIC_TYPES

    def __init__(self) -> None:
        super().__init__()
        self._plan_of = per_node(lambda node: _plan(self.parameters(node)))

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        try:
            written = self._plan_of(node).written
        except DependsOnItem as error:
            raise Unsupported(str(error)) from None
        written.refuse_client_certificates()
        yield from _likely_mistakes(node, written)

    async def execute(self, context: NodeContext) -> Outputs:
        plan = self._plan_of(context.node)
        credential = await credential_of(context, plan.credential_type)
        if credential and credential.type not in SIGNED_HERE:
            context.need_package(SERVICES)
        outcomes: dict[int, list[Item] | NodeError] = {}
        specs = await _specs(context, plan, outcomes)

        async def fetch(index: int) -> list[Item]:
            spec, parameters = specs[index]
            fingerprint = None if plan.volatile_payload is None else fingerprint_of(plan.volatile_payload, parameters)
            own_credential = credential and await for_item(context, credential, index)
            caller = Caller(context, own_credential, parameters.options, fingerprint)
            if plan.pages:
                return await fetch_pages(caller, index, spec, plan.pages)
            answer = await caller.call(str(index), spec)
            check_status(answer, spec)
            return await compute_on(
                answer.get("body") or answer.get("base64"), items_of, answer, spec, context.items[index]
            )

        async def record_outcome(index: int) -> None:
            """As in n8n, a call that fails does not keep the other items' calls from being made."""
            try:
                outcomes[index] = await fetch(index)
            except FatalError:
                raise
            except NodeError as error:
                outcomes[index] = error

        # A pause between pages is there to spare the server, so items then take turns.
        width = 1 if plan.pages and plan.pages.json.get(Pages.request_interval.name) else MAX_CALLS_IN_FLIGHT
        batching = next((parameters.options.batching.batch for _, parameters in specs.values()), None)
        for pause, batch in _batches(list(specs), batching):
            if pause:
                await context.wait(f"batch/{batch[0]}", context.now() + pause)
            await run_each(batch, record_outcome, width)
        return [await collect(_output(context, outcomes))]


def _plan(parameters: Version2 | Version4) -> _Plan:
    written = upgraded(parameters) if isinstance(parameters, Version2) else parameters
    pages = written.options.pagination.pagination
    pages = pages if pages and pages.pagination_mode != "off" else None
    return _Plan(
        written, *split_expressions(written), parameters.credential_type, pages, volatile_payload(written, pages)
    )


def _likely_mistakes(node: Node, written: Version4) -> Iterator[LikelyMistake]:
    if not isinstance((node.parameters.get("options") or {}).get("pagination") or {}, dict):
        yield LikelyMistake('"options.pagination" is no object, so it is ignored and only one page is fetched')
    try:
        checked_url(written.url, '"url"')
    except NodeError as error:
        if not isinstance(error, DependsOnItem):
            yield LikelyMistake(str(error))


async def _specs(
    context: NodeContext, plan: _Plan, outcomes: dict[int, list[Item] | NodeError]
) -> dict[int, tuple[RequestSpec, Version4]]:
    """All are made before any is sent, so that a node that is bound to fail on its input changes nothing outside."""
    resolved = await context.resolve(plan.template, keep_undefined=True)
    specs: dict[int, tuple[RequestSpec, Version4]] = {}

    def add(index: int, item: Item) -> None:
        try:
            values = resolved[index]
            parameters = plan.make(defined(plan.written.json, values) if resolved.has_undefined else values)
            specs[index] = spec_of(parameters, item, context.node.type_version), parameters
        except NodeError as error:
            if context.fails_node(error):
                raise
            outcomes[index] = error

    await context.collect(starmap(add, enumerate(context.items)))
    return specs


def _batches(indexes: list[int], batching: Batch | None) -> Iterator[tuple[float, list[int]]]:
    """Each batch of items, after the seconds to wait before it."""
    size, pause = len(indexes), 0.0
    if batching and (chosen := int(batching.batch_size)) >= 0:
        size, pause = chosen, max(0, batching.batch_interval / 1000)
    for start in range(0, len(indexes), max(size, 1)):
        yield pause if start else 0, indexes[start : start + max(size, 1)]


def _output(context: NodeContext, outcomes: dict[int, list[Item] | NodeError]) -> Iterator[Item]:
    for index in range(len(context.items)):
        outcome = outcomes[index]
        if isinstance(outcome, NodeError):
            yield from _failed(context, index, outcome)
        else:
            yield from (paired(item, index) for item in outcome)


def _failed(context: NodeContext, index: int, error: NodeError) -> list[Item]:
    if not isinstance(error, CallFailed):
        return context.fail_item(index, error)
    items = context.fail_item(index, error, error.shown)
    if context.node.type_version >= _ERROR_DETAILS_FROM:
        report = (items or context.error_output)[-1]["json"]
        report["details"] = {**error.summary, "context": {"itemIndex": index}}
    return items


NODE_TYPES = [HttpRequest()]
