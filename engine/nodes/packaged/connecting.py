"""One try of a packaged node that speaks another protocol than HTTP. The log cannot see inside, so it is one call."""

import asyncio
import functools
import itertools
import re
from collections.abc import Iterator

from engine.context.credentials import for_item
from engine.history.calls import CallProtocol, digest_of, outcome_of_write
from engine.hosting.servers import Access, access_with
from engine.hosting.tasks import result_of
from engine.hosting.values import expressions_of, texts_in
from engine.model.errors import LikelyMistake, NodeError
from engine.model.values import Item, Json, Outputs, fields_of
from engine.model.workflow import Node
from engine.nodes.packaged.running import NodeRun
from engine.packages.process import HostProcess
from engine.threads import compute_on

# The type of each node's credential, or else the parameter that chooses it and the type for each choice.
_CREDENTIALS: dict[str, str | tuple[str, dict[str, str]]] = {
    "ftp": ("protocol", {"ftp": "ftp", "sftp": "sftp"}),
    "ssh": ("authentication", {"password": "sshPassword", "privateKey": "sshPrivateKey"}),
    **{name: name for name in ("mySql", "microsoftSql", "crateDb", "questDb", "timescaleDb", "mongoDb", "redis")},
    **{name: name for name in ("amqp", "ldap", "mqtt", "rabbitmq")},
}
OPEN_SOCKETS = frozenset(f"n8n-nodes-base.{name}" for name in _CREDENTIALS)

_KEY = "run"
_PROTOCOL = CallProtocol(outcome_of_write, lambda request: request)
_DENIED = re.compile(r'Requires net access to "([^"]*)", run again with the --allow-net flag')
_EMBEDDED = re.compile(r"\{\{.*?\}\}", re.DOTALL)


class ConnectedRun(NodeRun):
    async def outputs(self) -> Outputs:
        """A second run would repeat its effects, so it gets the value of each expression that it may ask for."""
        context = self._context
        embedded = (f"={each}" for text in texts_in(context.node.parameters) for each in _EMBEDDED.findall(text))
        await self._evaluate(list(dict.fromkeys([*expressions_of([context.node]), *embedded])))
        start = self._start(
            context.node.error_policy != "stopWorkflow" and context.attempt.number >= context.node.tries
        )
        del start["now"]  # so it has the real time and real chance, which its encryption needs
        sent = context.own_calls.get(_KEY)
        result = sent["result"] if sent and "result" in sent else await self._call(start)
        if "error" in result:
            raise NodeError(result["error"], **result["details"])
        outputs: Outputs = result["outputs"]
        return outputs

    async def _call(self, start: dict[str, Json]) -> Json:
        context = self._context
        credential = await for_item(context, await context.credential(_credential_type(context.node)), 0)
        given = [context.node.parameters, start["inputs"], start["values"]]
        request = {"node": context.node.type, "digest": await compute_on(given, digest_of, given)}
        async with context.session(credential):
            access = await access_with(credential, context.http.guard)
            self._secrets.add_credential(credential)
            self._secrets.add(access.secrets)
            process, is_clean = await context.take_connected_host(access.reach), False
            try:
                self._record_pinned()
                send = functools.partial(self._run_in, process, access, start)
                result = await context.call(_KEY, request, lambda _: send(), protocol=_PROTOCOL, fingerprint=None)
                is_clean = "error" not in result and not any(map(_is_failure, itertools.chain(*result["outputs"])))
                return result
            finally:
                context.connected_hosts.give_back(process, is_clean=is_clean)

    async def _run_in(self, process: HostProcess, access: Access, start: dict[str, Json]) -> Json:
        context, changed, has_credential = self._context, asyncio.Event(), False

        async def answer(kind: str, _asked: Json) -> Json:
            nonlocal has_credential
            if kind != "credential":
                raise NodeError("this node may reach only its credential's server")
            await context.http.guard.confirm_ownership()  # the process may have taken seconds to start
            has_credential = True
            return {"data": access.data, "varies": False}

        channel = process.open(context.workflow_id, context.execution_id, changed.set)
        try:
            result = await result_of(channel, changed, start, answer, self._secrets.hide)
            if "missing" in result:
                raise NodeError("the node took some of its input for an expression, which is not evaluated")
            result = {"outputs": self._finish(result)}  # which hides the secrets that an item's error quotes
        except NodeError as error:
            message = _DENIED.sub(r"the node may reach only its credential's server, and not \1", str(error))
            return {"error": message, "details": error.failure.get("details", {}), "unsent": not has_credential}
        return result


def likely_mistakes(node: Node) -> Iterator[LikelyMistake]:
    runs_sql = node.type in OPEN_SOCKETS and node.parameters.get("operation") == "executeQuery"
    if runs_sql and _EMBEDDED.search(str(node.parameters.get("query"))):
        yield LikelyMistake('an expression in "query" becomes SQL, whoever has written its value: use query parameters')


def _credential_type(node: Node) -> str:
    if isinstance(known := _CREDENTIALS[node.type.rpartition(".")[2]], str):
        return known
    parameter, types = known
    return types.get(str(node.parameters.get(parameter))) or next(iter(types.values()))


def _is_failure(item: Item) -> bool:
    return "error" in fields_of(item)
