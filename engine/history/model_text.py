"""What a model was asked and what it answered, as text for people, whatever the API and whether or not it streamed."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.history.model_calls import body_of, events_in, fields_in
from engine.model.values import Json, dump_json

_INSTRUCTIONS = ("system", "instructions", "systemInstruction", "preamble")
_PROMPTS = ("messages", "input", "contents", "message", "prompt", "texts", "requests", "content")
_ROLES = {"function_call_output": "tool", "developer": "system", "model": "assistant"}
# The fields that lead to what was said. No other is followed, so reasoning and bookkeeping are left out.
_HOLDERS = ("message", "delta", "content", "content_block", "parts", "output", "text", "refusal", "response")


@dataclass
class _ToolCall:
    """In a stream, a piece without a name goes on with the arguments of the call that has its index."""

    index: Json
    name: Json
    arguments: Json


def prompt_of(request: Json) -> str:
    fields, earlier = fields_in(request), request.get("earlier_messages")
    lines = [f"({earlier} earlier {'message' if earlier == 1 else 'messages'})"] if earlier else []
    lines += (f"system: {_text_of(fields[name])}" for name in _INSTRUCTIONS if fields.get(name))
    messages: Json = next((fields[name] for name in _PROMPTS if name in fields), [])
    for message in messages if isinstance(messages, list) else [messages]:
        role = isinstance(message, dict) and (message.get("role") or message.get("type"))
        lines.append(f"{_ROLES.get(role, role)}: {_text_of(message)}" if isinstance(role, str) else _text_of(message))
    return "\n".join(lines)


def answer_of(result: Json) -> str:
    if "error" in result:
        return str(result["error"])
    events = list(events_in(body := body_of(result)))
    match events:
        case [*_, {"error": {"message": str(text)} | str(text)} | {"response": {"error": {"message": str(text)}}}]:
            return text
        case _ if result["status"] >= 300:
            return body or f"status {result['status']}"
        case [{"data": list(vectors)} | {"embeddings": list(vectors) | {"float": list(vectors)}}]:
            return f"({len(vectors)} {'vector' if len(vectors) == 1 else 'vectors'})"
        case [{"embedding": _}]:
            return "(1 vector)"
    return _text_of([_new_in(event) for event in events])


def _new_in(event: Json) -> Json:
    """Some streams tell everything twice: piece by piece, and whole at their end."""
    match event:
        case {"choices": [first, *_]} | {"candidates": [first, *_]}:
            return first
        case {"type": "response.completed" | "response.incomplete", "response": {"output": output}}:
            return output
        case {"object": "response", "output": output}:
            return output
        case {"type": str(kind)} if kind.startswith("response."):
            return None
        case {"event_type": kind} if kind != "text-generation":
            return None
    return event


def _text_of(value: Json) -> str:
    text: list[str] = []
    calls: list[_ToolCall] = []
    for piece in _pieces(value, None):
        if isinstance(piece, str):
            text.append(piece)
        elif piece.name:
            calls.append(piece)
        elif call := next((each for each in reversed(calls) if each.index == piece.index), None):
            call.arguments = _as_text(call.arguments or "") + _as_text(piece.arguments or "")
    lines = ["".join(text), *(f"→ {call.name} {_as_text(call.arguments or {})}" for call in calls)]
    return "\n".join(filter(None, lines))


def _pieces(value: Json, index: Json) -> Iterator[str | _ToolCall]:
    match value:
        case str():
            yield value
        case list():
            for each in value:
                yield from _pieces(each, index)
        case {"thought": True} | {"type": "reasoning" | "thinking"}:
            pass
        case {"function": dict(call)}:
            yield _ToolCall(value.get("index", index), call.get("name"), call.get("arguments"))
        case {"type": "function_call" | "tool_use" | "server_tool_use" | "mcp_tool_use", "name": name}:
            yield _ToolCall(index, name, value.get("arguments") or value.get("input"))
        case {"functionCall": dict(call)} | {"toolUse": dict(call)}:
            yield _ToolCall(index, call.get("name"), call.get("args") or call.get("input"))
        case {"partial_json": arguments}:
            yield _ToolCall(index, None, arguments)
        case {"functionResponse": {"response": result}} | {"json": result}:
            yield _as_text(result)
        case {"type": "image" | "image_url" | "input_image" | "file" | "input_file" | "document" | "input_audio"}:
            yield "(a file)"
        case {"inlineData": _} | {"fileData": _} | {"image": _}:
            yield "(a file)"
        case dict():
            for name in (*_HOLDERS, "tool_calls", "toolResult", "start"):
                yield from _pieces(value.get(name), value.get("index", index))


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else dump_json(value)
