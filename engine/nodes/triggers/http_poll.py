"""HTTP Poll: asks any HTTP API for what is new since a cursor. The request is described as in HTTP Request."""

from collections.abc import Iterator

from engine.context.parameters import fixed
from engine.context.triggers.context import TriggerContext
from engine.context.triggers.polling import Polled, PollTrigger, check_count, poll_rules, sift
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.network.http_request.answers import body_for_expressions, check_status, envelope_of
from engine.nodes.network.http_request.authentication import credential_of, credential_type, for_item
from engine.nodes.network.http_request.calls import answer_of, sender
from engine.nodes.network.http_request.draft import draft_of
from engine.nodes.network.http_request.layout import layout_problems, request_template
from engine.nodes.network.http_request.reading import defined

MAX_CURSOR_CHARACTERS = 64 * 2**10

_REQUEST_VERSION = 4.4


class HttpPoll(PollTrigger):
    TYPE = "onceward.httpPoll"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters = node.parameters
        yield from layout_problems(node.model_copy(update={"type_version": _REQUEST_VERSION}))
        for name in ("pagination", "batching"):
            if (parameters.get("options") or {}).get(name):
                yield f'the option "{name}" is not supported: each poll makes one request'
        for name in ("itemId", *(name for name in ("items", "nextCursor") if parameters.get(name))):
            if not is_expression(parameters.get(name)):
                yield f'"{name}" must be an expression, which looks like ={{{{ … }}}}'
        credential_type(parameters)
        _initial_cursor(node)
        poll_rules(node)

    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        parameters, initial = context.node.parameters, _initial_cursor(context.node)
        is_first = not state or state["initial"] != initial
        cursor, seen = (initial, []) if is_first else (state["cursor"], state["seen"])
        variables = {"$cursor": cursor, "$response": await _fetch(context, cursor)}
        values = await context.resolve_once(parameters.get("items") or "={{ $response.body }}", variables=variables)
        if not (isinstance(values, list) and all(isinstance(value, dict) for value in values)):
            raise NodeError(f'"items" must give a list of objects, not {shown(values)}')
        check_count(len(values))
        new, seen = sift(values, await _ids(context, values), seen)
        following = await context.given(values[-1:] or [{}]).resolve_once(
            parameters.get("nextCursor"), variables=variables
        )
        if len(dump_json(following)) > MAX_CURSOR_CHARACTERS:
            raise NodeError(f'"nextCursor" must give at most {MAX_CURSOR_CHARACTERS:,} characters')
        state = {"initial": initial, "cursor": cursor if following in (None, "") else following, "seen": seen}
        return Polled([] if is_first and initial is None else new, state)


def _initial_cursor(node: Node) -> Json:
    cursor = fixed(node.parameters.get("initialCursor"), "initialCursor")
    return None if cursor == "" else cursor


async def _fetch(context: TriggerContext, cursor: Json) -> dict[str, Json]:
    """Without a cursor `$cursor` is undefined, which leaves a query parameter or header out."""
    parameters = context.node.parameters
    template, variables = request_template(parameters), {} if cursor is None else {"$cursor": cursor}
    resolved = await context.resolve_once(template, keep_undefined=True, variables=variables)
    draft = draft_of(defined(template, resolved), {"json": {}}, _REQUEST_VERSION)
    credential = await credential_of(context, parameters)
    send = sender(context.http, draft, credential and await for_item(context, credential, 0))
    answer = answer_of(await send(draft.request()))
    check_status(answer, draft)
    return {"body": body_for_expressions(answer, draft), **envelope_of(answer)}


async def _ids(context: TriggerContext, values: list[Json]) -> list[Json]:
    resolved = await context.given(values).resolve(context.node.parameters["itemId"])
    ids = [resolved[index] for index in range(len(values))]
    for value, each in zip(values, ids, strict=True):
        if each in (None, ""):
            raise NodeError(f'"itemId" gives nothing for {shown(value)}')
    return ids


NODE_TYPES = [HttpPoll()]
