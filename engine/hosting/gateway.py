"""Answers what a package's code asks for: its credentials, and its requests."""

from contextlib import nullcontext

from engine.context.asks import send_part
from engine.context.credentials import for_item, uses_oauth2
from engine.context.node_context import NodeContext
from engine.context.triggers.context import TriggerContext
from engine.hosting.secrets import KnownSecrets, is_sign_in
from engine.http import Request, Result
from engine.http.transport import stream_listener
from engine.model.credentials import TOKEN_FIELD, Credential, Reference, reference_of
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json
from engine.threads import compute_on

# Any other is from a credential.
_HEADERS_OF_MCP = ("accept", "content-type", "cache-control", "last-event-id", "mcp-protocol-version", "user-agent")
_SESSION_SECONDS = 86400


class Gateway:
    """For one run. It records nothing; `RecordingGateway` does."""

    def __init__(self, context: NodeContext | TriggerContext, secrets: KnownSecrets | None = None) -> None:
        self.secrets = secrets or KnownSecrets()
        self.hide = self.secrets.hide
        self._context = context
        self._oauth2: dict[str, Credential] = {}  # by what the package has in place of the access token

    @property
    def passes_on_streams(self) -> bool:
        """Whether the package hears a recorded answer as it comes, which is of use only to a caller who waits."""
        return False

    async def answer(self, kind: str, asked: Json) -> Json:
        match kind:
            case "credential":
                return await self._credential(asked["reference"], asked["type"], asked["item"])
            case "listen":
                stream_listener.set(send_part.get() if asked["streams"] else None)
                return await self._in_session(asked["request"])
            case "fetch":
                self.secrets.add(asked["secrets"])
                if asked["streams"] and self.passes_on_streams:
                    stream_listener.set(send_part.get())
                result = await self._fetch(asked["request"], asked["unrecorded"])
                return self.secrets.followable(result, asked["request"]["url"])
        raise NodeError(f'"{kind}" cannot be asked for here')

    async def _credential(self, named: Json, type_name: str, item: int) -> Json:
        reference, nodes = Reference(type_name, named["id"], named["name"]), self._context.workflow.nodes.values()
        if reference not in (reference_of(node, type_name) for node in nodes if node.credentials.get(type_name)):
            raise NodeError("a package asked for a credential that the workflow does not name")
        stored = await self._context.find_credential(reference, [type_name])
        credential = await for_item(self._context, stored, item)
        self.secrets.add_credential(credential)
        data = dict(credential.data)
        if uses_oauth2(credential):
            # The package never sees a token expire, and so never refreshes one: that happens inside `send`.
            self._oauth2[stand_in := f"onceward-token-{credential.id}-{item}-"] = credential
            token = {name: value for name, value in data.get(TOKEN_FIELD, {}).items() if name != "refresh_token"}
            data |= {TOKEN_FIELD: {**token, "access_token": stand_in}, "tokenExpiredStatusCode": []}
        return {"data": data, "varies": any(map(is_expression, stored.data.values()))}

    async def _fetch(self, request: Request, is_unrecorded: bool) -> Json:
        masked = await compute_on(request, self.secrets.masked, request)
        if not (is_unrecorded or is_sign_in(request, masked)):
            return await self.exchange(request, masked)
        result = await self.unrecorded(request)
        if "error" not in result:
            self.secrets.add_answer(result)
        return result

    async def _in_session(self, request: Request) -> Result:
        """A request of MCP, whose client keeps its own time limits and withdraws it.

        A GET is the session's stream. It takes nothing from the budget, or streams could use up what their calls need.
        """
        own = (value for name, value in request["headers"].items() if name not in _HEADERS_OF_MCP)
        self.secrets.add(form for value in own for form in (value, value.rpartition(" ")[2]))
        request, holder = {**request, "timeout": _SESSION_SECONDS}, str(self._context.workflow.id)
        async with nullcontext() if request["method"] == "GET" else self._context.http.connection(holder):
            return await self.send(request)

    async def exchange(self, request: Request, masked: Request) -> Json:
        """Whoever uses this holds a connection already."""
        return await self.send(request)

    async def unrecorded(self, request: Request) -> Result:
        return await self.send(request)

    async def send(self, request: Request) -> Result:
        http, places = self._context.http, [request["url"], *request["headers"].values()]
        stand_in = next((each for each in self._oauth2 if any(each in place for place in places)), None)
        if stand_in is None:
            return await http.send(request, self.secrets.to_redact)

        async def send_with(token: str) -> Result:
            self.secrets.add([token])
            headers = {name: value.replace(stand_in, token) for name, value in request["headers"].items()}
            url = request["url"].replace(stand_in, token)
            return await http.send({**request, "url": url, "headers": headers}, self.secrets.to_redact)

        return await http.oauth2.send_with_token(self._oauth2[stand_in], send_with)
