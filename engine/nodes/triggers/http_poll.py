"""HTTP Poll: asks any HTTP API for what is new since a cursor. The request is described as in HTTP Request."""

from collections.abc import Iterable

from engine.context.credentials import for_item
from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext
from engine.context.triggers.polling import Polled, PollParameters, PollTrigger, check_count, sift
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Options, Parameters, Text, is_expression
from engine.model.values import Json, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.network.http_request.answers import body_for_expressions, check_status, envelope_of
from engine.nodes.network.http_request.authentication import GENERIC_TYPES, credential_of
from engine.nodes.network.http_request.calls import answer_of, sender
from engine.nodes.network.http_request.parameters import RequestOptions, RequestParameters, defined
from engine.nodes.network.http_request.spec import spec_of

MAX_CURSOR_CHARACTERS = 64 * 2**10

_REQUEST_VERSION = 4.4


class _Expression(Text):
    STRICT = True

    def read(self, value: Json, parameters: Parameters) -> str:
        if value and not is_expression(value):
            raise self.error(parameters, "must be an expression, which looks like ={{ … }}")
        return str(value or self.default)


class _Options(RequestOptions):
    IGNORED = ("idempotencyKey", "failOnUnknownOutcome")


class HttpPollParameters(PollParameters, RequestParameters):
    options = Options(_Options, fixed=True)
    items = _Expression(
        "Gives the list of objects, from `$cursor` and from `$response`, which has `body`, `headers` and `statusCode`.",
        "={{ $response.body }}",
        verbatim=True,
    )
    item_id = _Expression(
        "Gives what identifies the object in `$json`. To hear of changes too, give `[$json.id, $json.updated_at]`.",
        required=True,
        verbatim=True,
    )
    next_cursor = _Expression(
        "Gives the next `$cursor`, from the last object in `$json`, `$response` and `$cursor`. If it gives nothing, the"
        " cursor stays.",
        verbatim=True,
    )
    initial_cursor = Anything(
        "The first `$cursor`. With one, the first poll delivers what it finds. Changing it starts over.", fixed=True
    ).optional()


class HttpPoll(PollTrigger[HttpPollParameters]):
    """Polls any HTTP API, and starts an execution with the objects that are new. The request can read `$cursor`."""

    TYPE = "onceward.httpPoll"
    TITLE = "HTTP Poll"
    VERSIONS = versions(HttpPollParameters, 1)
    CREDENTIALS = GENERIC_TYPES

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        self.parameters(node).refuse_client_certificates()
        return ()

    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        written = self.parameters(context.node)
        initial = written.initial_cursor
        is_first = not state or state["initial"] != initial
        cursor, seen = (initial, []) if is_first else (state["cursor"], state["seen"])
        variables = {"$cursor": cursor, "$response": await _fetch(context, written, cursor)}
        values = await context.resolve_once(written.items, variables=variables)
        if not (isinstance(values, list) and all(isinstance(value, dict) for value in values)):
            raise NodeError(f'"items" must give a list of objects, not {shown(values)}')
        check_count(len(values))
        new, seen = sift(values, await _ids(context, written.item_id, values), seen)
        following = await context.given(values[-1:] or [{}]).resolve_once(written.next_cursor, variables=variables)
        if len(dump_json(following)) > MAX_CURSOR_CHARACTERS:
            raise NodeError(f'"nextCursor" must give at most {MAX_CURSOR_CHARACTERS:,} characters')
        state = {"initial": initial, "cursor": cursor if following in (None, "") else following, "seen": seen}
        return Polled([] if is_first and initial is None else new, state)


async def _fetch(context: TriggerContext, written: RequestParameters, cursor: Json) -> dict[str, Json]:
    """Without a cursor `$cursor` is undefined, which leaves a query parameter or header out."""
    variables = {} if cursor is None else {"$cursor": cursor}
    resolved = await context.resolve_once(written.json, keep_undefined=True, variables=variables)
    spec = spec_of(type(written)(defined(written.json, resolved)), {"json": {}}, _REQUEST_VERSION)
    credential = await credential_of(context, written.credential_type)
    send = sender(context, spec, credential and await for_item(context, credential, 0))
    answer = answer_of(await send(spec.request()))
    check_status(answer, spec)
    return {"body": body_for_expressions(answer, spec), **envelope_of(answer)}


async def _ids(context: TriggerContext, expression: str, values: list[Json]) -> list[Json]:
    resolved = await context.given(values).resolve(expression)
    ids = [resolved[index] for index in range(len(values))]
    for value, each in zip(values, ids, strict=True):
        if each in (None, ""):
            raise NodeError(f'"itemId" gives nothing for {shown(value)}')
    return ids


NODE_TYPES = [HttpPoll()]
