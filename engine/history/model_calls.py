"""Calls to language models, in the APIs that are in use: how to tell one, what to log of it, and what it cost."""

import re
import struct
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict, cast
from urllib.parse import unquote

from engine.model.values import Json, dump_json, parse_json

_GENERATES = (
    r"/(completions|responses|v1/messages|api/chat|api/generate|v[12]/chat|converse(-stream)?)"
    r"|:(streamG|g)enerateContent"
)
_EMBEDS = r"/(embeddings|embed)|:(batchEmbedContents|embedContent)"
_PATH = re.compile(rf"[^?]*({_GENERATES}|(?P<embeds>{_EMBEDS}))(\?|$)")
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/:?]+)")
# These only spare the parsing of most events of a stream. A model can write such text too, but not in the right place.
_MAY_COUNT = re.compile(r'"(usage|usageMetadata|meta)": ?\{|eval_count"')
_MAY_END = re.compile(
    r'[rR]eason": ?"|"done": ?true|"type": ?"(response\.(completed|incomplete|failed)|message.(st|en))'
)
_DONE = re.compile(r"^data: ?\[DONE\]", re.MULTILINE)
_CONVERSATIONS = ("messages", "input", "contents")
_INSTRUCTIONS = ("tools", "system", "instructions", "systemInstruction")
_SAID_BY_THE_MODEL = ("assistant", "model", "function_call", "reasoning")

# For each of our counts, the APIs' counts that add up to it. An answer has only those of one API.
_COUNTS = {
    "input_tokens": (
        "prompt_tokens"
        " input_tokens cache_read_input_tokens cache_creation_input_tokens"
        " inputTokens cacheReadInputTokens cacheWriteInputTokens"
        " promptTokenCount toolUsePromptTokenCount prompt_eval_count"
    ),
    "output_tokens": "completion_tokens output_tokens outputTokens candidatesTokenCount thoughtsTokenCount eval_count",
    "cache_read_tokens": "cached_tokens cache_read_input_tokens cacheReadInputTokens cachedContentTokenCount",
    "cache_write_tokens": "cache_write_tokens cache_creation_input_tokens cacheWriteInputTokens",
    "reasoning_tokens": "reasoning_tokens thoughtsTokenCount",
}
_DETAILS = ("prompt_tokens_details", "completion_tokens_details", "input_tokens_details", "output_tokens_details")
_MOST_TOKENS = 10**12
_FRAME_HEAD = struct.Struct(">II4x")  # in AWS's streams: the lengths of the frame and of its headers, and a checksum
_FRAME_CHECKSUM_BYTES = 4

TOKEN_COUNTS = tuple(_COUNTS)


class Usage(TypedDict, total=False):
    operation: str  # as OpenTelemetry names it: chat or embeddings
    model: str
    failure: str  # the status of a refusal, or the code of an error
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int  # this and the next are part of the input
    cache_write_tokens: int
    reasoning_tokens: int  # part of the output


def is_model_call(request: Json) -> bool:
    return request["method"] == "POST" and bool(_PATH.match(request["url"]))


def usage_of(request: Json, result: Json) -> Usage:
    """Without a result, it has only what the request tells."""
    path, named = _PATH.match(request["url"]), _MODEL_IN_PATH.search(request["url"])
    model = fields_in(request).get("model") or (named and unquote(named[1]))
    usage: dict[str, Json] = {"operation": "embeddings" if path and path["embeds"] else "chat"}
    if isinstance(model, str) and model.isprintable():
        usage["model"] = model.removeprefix("models/")[:128]
    if result and ("error" in result or result["status"] >= 300):
        usage["failure"] = str(result.get("status") or result.get("code") or "_OTHER")
    elif result:
        usage |= _tokens_in(body_of(result))
    return cast(Usage, usage)


def _tokens_in(body: str) -> dict[str, int]:
    told: dict[str, int] = {}
    for event in events_in(body, _MAY_COUNT):  # the last value of each counts, since streams send running totals
        counts = _counts_in(event)
        for part in (*(counts.get(name) for name in _DETAILS), counts):
            if isinstance(part, dict):
                told |= {name: int(count) for name, count in part.items() if _is_count(count)}
    if "prompt_tokens" in told:  # gateways add the counts of the API behind them, which these include
        told = {name: count for name, count in told.items() if not name.endswith(("input_tokens", "output_tokens"))}
    found = {ours: [told[name] for name in theirs.split() if name in told] for ours, theirs in _COUNTS.items()}
    tokens = {name: sum(counts) for name, counts in found.items() if counts}
    if "completion_tokens" in told and "prompt_tokens" in told:  # some leave reasoning out, except in the total
        tokens["output_tokens"] = max(told["completion_tokens"], told.get("total_tokens", 0) - told["prompt_tokens"])
    elif "total_tokens" in told and not tokens:  # embeddings
        tokens["input_tokens"] = told["total_tokens"]
    return tokens


def _counts_in(event: Json) -> dict[str, Json]:
    match event:
        case {"billed_units": dict(inner)} | {"usage": dict(inner)} | {"usageMetadata": dict(inner)}:
            return _counts_in(inner) or inner
        case {"prompt_eval_count": _} | {"eval_count": _}:
            return dict(event)
        case dict():
            inside = (_counts_in(event.get(name)) for name in ("response", "message", "delta", "meta", "x_groq"))
            return next(filter(None, inside), {})
    return {}


def _is_count(value: Json) -> bool:
    return type(value) in (int, float) and 0 <= value < _MOST_TOKENS


def is_stream(answer: Json) -> bool:
    return answer["status"] == 200 and bool(re.search("event-stream|ndjson", answer["headers"].get("content-type", "")))


def is_cut_short(answer: Json) -> bool:
    """Libraries take a stream that just stops for a whole answer."""
    if not (is_stream(answer) or _is_framed(answer)):
        return False
    body = body_of(answer)
    return not (_DONE.search(body) or any(map(_is_last, events_in(body, _MAY_END))))


def body_of(answer: Json) -> str:
    """Bedrock streams binary frames, which this gives as lines of JSON."""
    if not _is_framed(answer):
        return str(answer.get("body", ""))
    data = b64decode(answer["base64"]) if "base64" in answer else answer.get("body", "").encode()
    return b"\n".join(_payloads_in(data)).decode(errors="replace")


def _is_framed(answer: Json) -> bool:
    return answer["status"] == 200 and "amazon.eventstream" in answer.get("headers", {}).get("content-type", "")


def _payloads_in(frames: bytes) -> Iterator[bytes]:
    start = 0
    while start + _FRAME_HEAD.size <= len(frames):
        length, of_headers = _FRAME_HEAD.unpack_from(frames, start)
        if not _FRAME_HEAD.size < length <= len(frames) - start:
            return
        yield frames[start + _FRAME_HEAD.size + of_headers : start + length - _FRAME_CHECKSUM_BYTES]
        start += length


def _is_last(event: Json) -> bool:
    match event:
        case (
            {"type": "response.completed" | "response.incomplete" | "response.failed" | "message_stop" | "message-end"}
            | {"candidates": [{"finishReason": str()}, *_]}
            | {"promptFeedback": {"blockReason": str()}}
            | {"event_type": "stream-end"}
            | {"done": True}
            | {"stopReason": str()}
        ):
            return True
        case {"choices": [{"finish_reason": reason}, *_]}:
            return bool(reason)
    return False


def events_in(body: str, wanted: re.Pattern[str] | None = None) -> Iterator[Json]:
    """The JSON of a whole answer, or of each event of a stream. What does not match `wanted` may be left out."""
    with suppress(ValueError):
        whole = parse_json(body)
        yield from whole if isinstance(whole, list) else [whole]
        return
    for line in body.split("\n"):
        if not wanted or wanted.search(line):
            with suppress(ValueError):
                yield parse_json(line.removeprefix("data:"))


def what_is_new(request: Json) -> Json:
    """Each request repeats the conversation so far. The log has that already, so it keeps only what follows it."""
    fields = fields_in(request)
    name = next((each for each in _CONVERSATIONS if isinstance(fields.get(each), list)), None)
    said = [_role_of(message) in _SAID_BY_THE_MODEL for message in fields[name]] if name else []
    if not (name and any(said)):
        return request
    known = len(said) - said[::-1].index(True)
    kept = {field: value for field, value in fields.items() if field not in _INSTRUCTIONS}
    return {**request, "body": dump_json({**kept, name: fields[name][known:]}), "earlier_messages": known}


def _role_of(message: Json) -> Json:
    return message.get("role") or message.get("type") if isinstance(message, dict) else None


def fields_in(request: Json) -> dict[str, Json]:
    with suppress(ValueError):
        if isinstance(fields := parse_json(request.get("body", "")), dict):
            return fields
    return {}
