"""Calls to language models, in the APIs that are in use: how to tell one, what to log of it, and what it cost."""

import re
from contextlib import suppress
from typing import TypedDict

from engine.model.values import Json, dump_json, parse_json

_GENERATES = (
    r"/(completions|responses|v1/messages|api/chat|api/generate|v[12]/chat|converse)|:(streamG|g)enerateContent"
)
_EMBEDS = r"/(embeddings|embed)|:(batchEmbedContents|embedContent)"
_PATH = re.compile(rf"[^?]*({_GENERATES}|(?P<embeds>{_EMBEDS}))(\?|$)")
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/:?]+)")
# Outside a JSON string, so that a model cannot write its own bill. The last counts, since streams send running totals.
_INPUT = re.compile(
    r'(?<!\\)"(?:prompt_tokens|input_tokens|inputTokens|promptTokenCount|prompt_eval_count)": ?(\d{1,12})'
)
_OUTPUT = re.compile(
    r'(?<!\\)"(?:completion_tokens|output_tokens|outputTokens|candidatesTokenCount|eval_count)": ?(\d{1,12})'
)
_LAST_EVENT = re.compile(
    r'data: ?\[DONE\]|"type": ?"(?:response\.(?:completed|incomplete|failed)|message_stop|message-end)"'
    r'|(?<!\\)"finish_?[rR]eason": ?"|(?<!\\)"done": ?true'
)
_CONVERSATIONS = ("messages", "input", "contents")
_INSTRUCTIONS = ("tools", "system", "instructions", "systemInstruction")
_SAID_BY_THE_MODEL = ("assistant", "model", "function_call", "reasoning")


class Usage(TypedDict, total=False):
    operation: str  # as OpenTelemetry names it: chat or embeddings
    model: str
    input_tokens: int
    output_tokens: int


def is_model_call(request: Json) -> bool:
    return request["method"] == "POST" and bool(_PATH.match(request["url"]))


def usage_of(request: Json, result: Json) -> Usage:
    path, named = _PATH.match(request["url"]), _MODEL_IN_PATH.search(request["url"])
    model = _fields_of(request).get("model") or (named and named[1])
    usage = Usage(operation="embeddings" if path and path["embeds"] else "chat")
    if isinstance(model, str) and model.isprintable():
        usage["model"] = model[:128]
    if counts := _INPUT.findall(result.get("body", "")):
        usage["input_tokens"] = int(counts[-1])
    if counts := _OUTPUT.findall(result.get("body", "")):
        usage["output_tokens"] = int(counts[-1])
    return usage


def is_stream(answer: Json) -> bool:
    return answer["status"] == 200 and bool(re.search("event-stream|ndjson", answer["headers"].get("content-type", "")))


def is_cut_short(answer: Json) -> bool:
    """Libraries take a stream that just stops for a whole answer."""
    return is_stream(answer) and not _LAST_EVENT.search(answer.get("body", ""))


def what_is_new(request: Json) -> Json:
    """Each request repeats the conversation so far. The log has that already, so it keeps only what follows it."""
    fields = _fields_of(request)
    name = next((each for each in _CONVERSATIONS if isinstance(fields.get(each), list)), None)
    said = [_role_of(message) in _SAID_BY_THE_MODEL for message in fields[name]] if name else []
    if not (name and any(said)):
        return request
    known = len(said) - said[::-1].index(True)
    kept = {field: value for field, value in fields.items() if field not in _INSTRUCTIONS}
    return {**request, "body": dump_json({**kept, name: fields[name][known:]}), "earlier_messages": known}


def _role_of(message: Json) -> Json:
    return message.get("role") or message.get("type") if isinstance(message, dict) else None


def _fields_of(request: Json) -> dict[str, Json]:
    with suppress(ValueError):
        if isinstance(fields := parse_json(request.get("body", "")), dict):
            return fields
    return {}
