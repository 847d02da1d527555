"""A session's earlier messages, from the memory that is connected to a Chat Trigger. It takes no execution."""

import contextlib
import re

from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.model.conversion import as_text
from engine.model.credentials import reference_of
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Choice, Parameters, Text
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.ai.memory import postgres
from engine.nodes.ai.memory.sessions import MOST_PARTS, newest_parts, read_parts, session_store
from engine.nodes.network.postgres.transactions import Client

_SIMPLE = "@n8n/n8n-nodes-langchain.memoryBufferWindow"
_POSTGRES = "@n8n/n8n-nodes-langchain.memoryPostgresChat"
_HAS_OWN_SESSIONS_FROM = 1.4
_CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "system": "SystemMessage", "tool": "ToolMessage"}


class _Memory(Parameters):
    session_id_type = Choice("", "fromInput", "customKey")
    session_key = Text("")
    table_name = Text("")


def memory_of(trigger: Node, workflow: Workflow) -> Node:
    connected = (
        each.source for each in workflow.connections if (each.kind, each.target) == ("ai_memory", trigger.name)
    )
    memory = next((node for name in connected if (node := workflow.nodes.get(name)) and not node.disabled), None)
    if memory is None:
        raise NodeError('"options.loadPreviousSession" is "memory", but no memory is connected')
    if memory.type not in (_SIMPLE, _POSTGRES):
        raise Unsupported("earlier messages can be loaded only from a Simple Memory or a Postgres Chat Memory")
    return memory


async def earlier_messages(context: CallContext, memory: Node, outputs: Outputs) -> list[Json]:
    """As LangChain writes them, which is what chat widgets read."""
    written = _Memory.as_written(memory.parameters)
    if memory.type == _SIMPLE and memory.type_version < 1.2:
        default = "chat_history" if memory.type_version == 1 else "={{ $json.sessionId }}"
        written.json = {"sessionKey": default, **written.json, "sessionIdType": "customKey"}
    elif written.session_id_type == "fromInput":
        written.json["sessionKey"] = "={{ $json.sessionId }}"
    parameters = _Memory(await context.resolve(written.json, outputs))
    if not (session := as_text(parameters.json.get("sessionKey"))):
        raise CallRefused(422, 'The call has no "sessionId".')
    if parameters.session_id_type == "fromInput" and memory.type_version >= _HAS_OWN_SESSIONS_FROM:
        session += "__" + re.sub(r"[^\w-]", _underscores, memory.name, flags=re.ASCII)
    if memory.type == _POSTGRES:
        messages = await _from_postgres(context, memory, postgres.table_of(parameters.table_name), session)
    else:
        memories = context.runtime.memories
        positions = await newest_parts(memories, session_store(context.workflow.id, session), None)
        messages = [message for _, part in await read_parts(memories, positions) for message in part]
    return [_serialized(each) for each in messages if not each["data"].get("additional_kwargs", {}).get("hideFromUI")]


def _underscores(found: re.Match[str]) -> str:
    """One for each of JavaScript's characters."""
    return "__" if found[0] > "\uffff" else "_"


def _serialized(message: Json) -> Json:
    name = _CLASSES.get(message["type"], "ChatMessage")
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", name], "kwargs": message["data"]}


async def _from_postgres(context: CallContext, memory: Node, table: str, session: str) -> list[Json]:
    runtime, holder = context.runtime, context.workflow.id
    credential = await runtime.credentials.find(reference_of(memory, "postgres"), ["postgres"])
    client = Client(credential.data, runtime.http.guard, postgres.CONNECT_SECONDS, runtime.http.max_response_bytes)
    sessions = f"sessions of credential {credential.id}"
    await runtime.sessions(sessions).take(holder)
    try:
        with contextlib.closing(client):
            result: Json = await client.run(
                _ignore, postgres.request_of([postgres.reading(table, session, MOST_PARTS)])
            )
    finally:
        runtime.sessions(sessions).release(holder)
    if "error" not in result:
        return postgres.messages_in(result)
    if result.get("code") == postgres.NO_SUCH_TABLE:
        return []
    raise CallRefused(503, "The memory's database could not be read.")  # its reason is not for a stranger


async def _ignore(_checkpoint: object) -> None:
    pass
