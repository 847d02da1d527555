"""Answers the clients of MCP Server Triggers. A tool's call takes the way of a webhook's, so it is written first."""

import asyncio
import secrets
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from app.platform.errors import NotFound
from app.services.executions.callers import Callers, Waiter
from app.services.executions.journal import execution_stream
from app.web.failures import failure_of
from app.web.mcp import protocol, streams
from app.web.mcp.protocol import ProtocolError, Request
from app.web.mcp.sessions import Session, Sessions
from app.web.webhooks.answers import Answer
from app.web.webhooks.call import Call
from app.web.webhooks.endpoint import WebhookEndpoint
from app.web.webhooks.intake import Intake
from app.web.webhooks.routes import Routes, Target
from app.web.webhooks.shares import count_against_path, count_against_workflow
from engine.context.runtime import Runtime
from engine.context.tools import tool_name
from engine.history.derived import MCP_PATH
from engine.inbound.errors import CallRefused
from engine.inbound.triggers import Route
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.responses import respond, respond_empty
from engine.model.values import Json
from engine.nodes.mcp.hosted import ListingContext
from engine.nodes.mcp.offers import list_offers
from engine.nodes.mcp.trigger import MCP_TRIGGER
from engine.nodes.registry import node_type_of
from engine.threads import compute_on
from scheduler.database import Database

_SESSION_HEADER = "mcp-session-id"


class Services(NamedTuple):
    runtime: Runtime
    database: Database
    intake: Intake
    callers: Callers
    sessions: Sessions
    stopping: asyncio.Event


class McpServer:
    def __init__(self, prefix: str, routes: Routes, webhooks: WebhookEndpoint, services: Services) -> None:
        self._url = services.runtime.public_url + prefix
        self._routes = routes
        self._webhooks = webhooks
        self._runtime, self._database, self._intake, self._callers, self._sessions, self._stopping = services

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        _check_origin(call.headers.get("origin"), self._url)
        # A client of Streamable HTTP may ask for a stream of news, or end its session. There is neither.
        if call.method != "POST" and (call.method != "GET" or _SESSION_HEADER in call.headers):
            raise CallRefused(405, "This server takes only POST, and a GET that opens a session.", {"allow": "POST"})
        call.path = MCP_PATH + call.path
        count_against_path(waiter, call.path)
        target = await self._look_up(Route(call.method, call.path))
        count_against_workflow(waiter, target.published.workflow.id)
        admitted = await self._intake.admit(call, target.published.workflow.id, target.receiver.guards, self._url)
        if call.method == "GET":
            return self._open_stream(call, target)
        session = Session(call.path, str(given)) if (given := admitted.query.get("sessionId")) else None
        try:
            request = await compute_on(admitted.body, protocol.read, admitted.body, call.headers)
        except ProtocolError as error:
            if not (session and error.message["id"] is not None):
                return Answer(respond(error.message, error.status))
            return await self._tell(session, {"message": error.message})
        if request is None:
            return Answer(respond_empty(202))
        if session:
            return await self._pass_on(session, request, call, waiter)
        if request.method == protocol.CALL:
            return await self._call(request, call, waiter)
        headers = {_SESSION_HEADER: secrets.token_hex(16)} if request.method == protocol.INITIALIZE else {}
        return Answer(respond(await self._describe(request, target), headers=headers))

    async def _look_up(self, route: Route) -> Target:
        try:
            return await self._routes.look_up(route)
        except NotFound:
            raise CallRefused(404, f"No MCP server takes {route.method} requests at this URL.") from None

    async def _call(self, request: Request, call: Call, waiter: Waiter) -> Answer:
        started = await self._webhooks(call, waiter)
        execution_id = str(started.execution_id)
        if started.response:
            return Answer(respond(protocol.answer_to_call(request, execution_id, started.response)), execution_id)
        return started._replace(present=lambda sent: respond(protocol.answer_to_call(request, execution_id, sent)))

    async def _describe(self, request: Request, target: Target) -> Json:
        workflow = target.published.workflow
        context = ListingContext(workflow, node := workflow.nodes[target.node], self._runtime, node_type_of)
        try:
            if request.method == protocol.LIST:
                return protocol.success(request, protocol.about_tools(await list_offers(context)))
            instructions = as_text(await context.resolve_once(MCP_TRIGGER.parameters(node).instructions))
        except NodeError as error:
            return protocol.failure(request.id, str(error))
        return protocol.success(request, protocol.about_server(request, tool_name(node), instructions))

    async def _pass_on(self, session: Session, request: Request, call: Call, waiter: Waiter) -> Answer:
        """The holder of the stream reads a call's answer from the log, so this instance is not needed again."""
        if request.method != protocol.CALL:
            return await self._tell(session, {"request": request})
        await self._tell(session, None)  # a call whose answer can reach nobody starts nothing
        execution_id = (await self._webhooks(call, waiter)).execution_id
        self._callers.remove(waiter)  # so whoever answers tells every instance
        await self._sessions.tell(session, {"request": request, "execution": execution_id})
        return Answer(respond_empty(202), execution_id)

    async def _tell(self, session: Session, note: Json) -> Answer:
        if not await self._sessions.tell(session, note):
            raise CallRefused(404, "This session's stream is closed. Connect again.")
        return Answer(respond_empty(202))

    def _open_stream(self, call: Call, target: Target) -> Answer:
        route, session_id = MCP_TRIGGER.routes(target.published.workflow.nodes[target.node])[0], secrets.token_hex(16)
        url = f"{urlsplit(self._url).path}{quote(route.path.removeprefix(MCP_PATH))}?sessionId={session_id}"

        async def answer(note: Json) -> Json:
            return note.get("message") or await self._answer(target, Request(*note["request"]), note.get("execution"))

        session = Session(route.path, session_id)
        events = streams.events(self._sessions, session, url, answer, call.until_gone, self._stopping)
        return Answer(respond_empty(200, streams.HEADERS), events=events)

    async def _answer(self, opened: Target, request: Request, execution_id: str | None) -> Json:
        """`opened` is what served the stream's route at first."""
        try:
            self._runtime.threads.use_for(opened.published.workflow.id)
            if execution_id is None:
                return await self._describe(request, await self._look_up(opened.route))
            with Waiter(self._callers, _never) as waiter:
                waiter.charge(opened.published.workflow.id)
                await self._check_origin_of(execution_id, opened)
                waiter.expect(execution_id, from_log=True)
                sent = await waiter.next_part()
            assert not isinstance(sent, str)  # no tool streams
            return protocol.answer_to_call(request, execution_id, sent)
        except CallRefused as error:
            return protocol.failure(request.id, str(error))
        except Exception as error:
            return protocol.failure(request.id, failure_of("GET", error)[1])

    async def _check_origin_of(self, execution_id: str, opened: Target) -> None:
        """A client knows the key to its own notes, and must not be given the answer of any execution that it names."""
        row = await self._database.fetchrow("executions.whereabouts", execution_stream(execution_id))
        facts = row["facts"] if row else {}
        began_at = facts.get("workflow_id"), facts.get("node")
        if began_at != _place_of(opened) and began_at != _place_of(await self._look_up(opened.route)):
            raise CallRefused(404, f"The answer of execution {execution_id} is no longer kept.")


def _place_of(target: Target) -> tuple[str, str]:
    return target.published.workflow.id, target.node


def _check_origin(origin: str | None, url: str) -> None:
    """A browser names its page's origin in every POST, even after DNS has made that page's host lead here."""
    own = urlsplit(url)
    if origin is not None and origin.lower() != f"{own.scheme}://{own.netloc}".lower():
        raise CallRefused(403, "This server takes no calls from the pages of other sites.")


async def _never() -> None:
    await asyncio.Future()
