"""HTTP Request: one call for each item, or one for each of its pages."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.expressions.template import Template, take_apart
from engine.model.errors import FatalError, NodeError
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.network.http_request.answers import CallFailed, check_status, items_of
from engine.nodes.network.http_request.authentication import credential_of, credential_type, for_item
from engine.nodes.network.http_request.calls import call
from engine.nodes.network.http_request.draft import Draft, draft_of
from engine.nodes.network.http_request.layout import group, layout_problems, parameters_of, request_template
from engine.nodes.network.http_request.pagination import Pagination, pagination_of
from engine.nodes.network.http_request.pool import run_each
from engine.nodes.network.http_request.reading import defined, number

MAX_CALLS_IN_FLIGHT = 50
_ERROR_DETAILS_FROM = 4.5


class _Plan(NamedTuple):
    parameters: dict[str, Json]
    authenticates: bool
    pagination: Pagination | None
    request: dict[str, Json]
    taken_apart: Template


@per_node
def _plan_of(node: Node) -> _Plan:
    parameters = parameters_of(node)
    request = request_template(parameters)
    return _Plan(parameters, bool(credential_type(parameters)), pagination_of(parameters), request, take_apart(request))


class HttpRequest(NodeType):
    TYPE = "n8n-nodes-base.httpRequest"
    VERSIONS = (1, 2, 3, 4, 4.1, 4.2, 4.3, 4.4, 4.5)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from layout_problems(node)
        parameters = parameters_of(node)
        credential_type(parameters)
        if pagination := pagination_of(parameters):
            yield from pagination.problems()

    async def execute(self, context: NodeContext) -> Outputs:
        plan = _plan_of(context.node)
        credential = await credential_of(context, plan.parameters) if plan.authenticates else None
        pagination = plan.pagination
        outcomes: dict[int, list[Item] | NodeError] = {}
        drafts = await _drafts(context, plan, outcomes)

        async def fetch(index: int) -> list[Item]:
            draft, own_credential = drafts[index], credential and await for_item(context, credential, index)
            if pagination:
                return await pagination.fetch(context, index, draft, own_credential)
            answer = await call(context, str(index), draft, own_credential)
            check_status(answer, draft)
            return items_of(answer, draft, context.items[index])

        async def settle(index: int) -> None:
            """As in n8n, a call that fails does not keep the other items' calls from being made."""
            try:
                outcomes[index] = await fetch(index)
            except FatalError:
                raise
            except NodeError as error:
                outcomes[index] = error

        # A pause between pages is there to spare the server, so items then take turns.
        width = 1 if pagination and pagination.pauses else MAX_CALLS_IN_FLIGHT
        for pause, batch in _batches(drafts):
            if pause:
                await context.wait(f"batch/{batch[0]}", context.now() + pause)
            await run_each(batch, settle, width)
        return [list(_output(context, outcomes))]


async def _drafts(context: NodeContext, plan: _Plan, outcomes: dict[int, list[Item] | NodeError]) -> dict[int, Draft]:
    """All are made before any is sent, so that a node that is bound to fail on its input changes nothing outside."""
    resolved = await context.resolve(plan.taken_apart, keep_undefined=True)
    drafts = {}
    for index, item in enumerate(context.items):
        try:
            drafts[index] = draft_of(defined(plan.request, resolved[index]), item, context.node.type_version)
        except NodeError as error:
            if context.fails_node(error):
                raise
            outcomes[index] = error
    return drafts


def _batches(drafts: dict[int, Draft]) -> Iterator[tuple[float, list[int]]]:
    """Each batch of items, after the seconds to wait before it."""
    indexes = list(drafts)
    size, pause = len(indexes), 0.0
    if indexes and "batch" in (drafts[indexes[0]].options.get("batching") or {}):
        options = group(drafts[indexes[0]].parameters, "batching", "batch")
        if (chosen := int(number(options, "batchSize", 50))) >= 0:
            size, pause = chosen, max(0, number(options, "batchInterval", 1000) / 1000)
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
