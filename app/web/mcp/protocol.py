"""The messages of MCP. No instance remembers anything of a client, so any may answer any of them."""

import base64
from collections.abc import Mapping
from typing import NamedTuple

import mcp_types as types
from mcp_types import methods, version
from pydantic import ValidationError

from app import VERSION
from engine.model.conversion import shown
from engine.model.responses import Response
from engine.model.values import Json, parse_json
from engine.nodes.mcp.offers import Offer
from engine.nodes.mcp.trigger import unfinished

CALL, LIST, INITIALIZE = "tools/call", "tools/list", "initialize"

_SERVED = (CALL, LIST, INITIALIZE, "server/discover", "ping")
_LONGEST_ID = 256
# From 2026 on there is no handshake. Each request names its version, and each result says more of itself.
_WITHOUT_HANDSHAKE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


class Request(NamedTuple):
    """All that the answer depends on, unless it is a call. It is small enough to pass between instances."""

    id: int | str
    method: str
    version: str


class ProtocolError(Exception):
    def __init__(self, code: int, message: str, request_id: Json = None, status: int = 400, data: Json = None) -> None:
        self.status = status
        self.message = failure(request_id, message, code, data)


def failure(request_id: Json, message: str, code: int = types.INTERNAL_ERROR, data: Json = None) -> Json:
    error = {"code": code, "message": message, **({"data": data} if data else {})}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def read(body: bytes, headers: Mapping[str, str]) -> Request | None:
    """None for a message that gets no answer. Raises ProtocolError."""
    message = _message_in(body)
    if not isinstance(message, types.JSONRPCRequest):
        return None
    spoken = _version_of(message, headers)
    is_modern = spoken in version.MODERN_PROTOCOL_VERSIONS
    if message.method not in _SERVED or (message.method, spoken) not in methods.CLIENT_REQUESTS:
        problem = f"This server has no method {shown(message.method)}."
        raise ProtocolError(types.METHOD_NOT_FOUND, problem, message.id, 404 if is_modern else 200)
    try:
        methods.validate_client_request(message.method, spoken, message.params)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"
        raise ProtocolError(types.INVALID_PARAMS, problem, message.id, 400 if is_modern else 200) from None
    return Request(message.id, message.method, spoken)


def _message_in(body: bytes) -> types.JSONRPCMessage:
    try:
        given = parse_json(body)
    except ValueError as error:
        raise ProtocolError(types.PARSE_ERROR, f"The body cannot be read as JSON: {error}") from None
    if isinstance(given, list):
        raise ProtocolError(types.INVALID_REQUEST, "This server takes no batches. Send each message by itself.")
    try:
        message = types.jsonrpc_message_adapter.validate_python(given)
    except ValidationError:
        raise ProtocolError(types.INVALID_REQUEST, "The body is not a message of JSON-RPC 2.0.") from None
    # The library takes a request with a bad id for a notification, and its sender would wait in vain.
    if "id" in given and (isinstance(message, types.JSONRPCNotification) or len(str(given["id"])) > _LONGEST_ID):
        problem = f"An id must be a whole number or a text, of at most {_LONGEST_ID} characters."
        raise ProtocolError(types.INVALID_REQUEST, problem)
    return message


def _version_of(request: types.JSONRPCRequest, headers: Mapping[str, str]) -> str:
    params = request.params or {}
    if request.method == INITIALIZE:
        wanted = params.get("protocolVersion")
        return wanted if wanted in version.HANDSHAKE_PROTOCOL_VERSIONS else version.LATEST_HANDSHAKE_VERSION
    meta, header = params.get("_meta"), headers.get("mcp-protocol-version")
    named = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
    spoken = named or header or version.LATEST_HANDSHAKE_VERSION
    # A proxy may have routed or allowed the request by its headers. A name that is not plain text comes encoded.
    stated = {"mcp-protocol-version": spoken, "mcp-method": request.method, "mcp-name": params.get("name")}
    if name := next((name for name, value in stated.items() if not _states(headers.get(name), value)), None):
        raise ProtocolError(types.HEADER_MISMATCH, f"The header {name} does not agree with the body.", request.id)
    if spoken not in version.KNOWN_PROTOCOL_VERSIONS:
        data = {"supported": list(version.KNOWN_PROTOCOL_VERSIONS), "requested": str(spoken)[:32]}
        problem = "This server does not speak that version."
        raise ProtocolError(types.UNSUPPORTED_PROTOCOL_VERSION, problem, request.id, data=data)
    return spoken


def _states(header: str | None, value: Json) -> bool:
    return header in (None, value, f"=?base64?{base64.b64encode(str(value).encode(errors='replace')).decode()}?=")


def success(request: Request, result: dict[str, Json]) -> Json:
    if request.version in version.MODERN_PROTOCOL_VERSIONS:
        result = result | ({"resultType": "complete"} if request.method == CALL else _WITHOUT_HANDSHAKE)
    return {"jsonrpc": "2.0", "id": request.id, "result": result}


def about_server(request: Request, name: str, instructions: str) -> dict[str, Json]:
    if request.method == "ping":
        return {}
    about = {"capabilities": {"tools": {}}, **({"instructions": instructions} if instructions else {})}
    server = {"name": name, "version": VERSION}
    if request.method == INITIALIZE:
        return {**about, "protocolVersion": request.version, "serverInfo": server}
    versions = list(version.KNOWN_PROTOCOL_VERSIONS)
    return {**about, "supportedVersions": versions, "_meta": {types.SERVER_INFO_META_KEY: server}}


def about_tools(offers: list[Offer]) -> dict[str, Json]:
    return {
        "tools": [{"name": each.name, "description": each.description, "inputSchema": each.schema} for each in offers]
    }


def answer_to_call(request: Request, execution_id: str, response: Response) -> Json:
    """`response` is what a webhook's caller would get."""
    if response["status"] == 504:
        response = unfinished(execution_id)
    body = parse_json(response["body"])
    if response["status"] == 404:
        return failure(request.id, body["message"], types.INVALID_PARAMS)
    if response["status"] != 200:
        text = f"The execution {execution_id} ended without a result: it failed, ran out of time or was stopped."
        body = {"content": [{"type": "text", "text": text}], "isError": True}
    return success(request, body)
