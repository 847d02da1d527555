"""Answers in the shapes that each API documents, whole and streamed."""

import base64
import json
import struct

import pytest

from engine.history.model_calls import is_cut_short, is_model_call, usage_of, what_is_new
from engine.history.model_text import answer_of, prompt_of
from tests.conformance import models

OPENAI, GEMINI = "https://api.openai.com/v1", "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro"
URLS = [
    f"{OPENAI}/chat/completions",
    f"{OPENAI}/responses",
    "https://api.anthropic.com/v1/messages",
    f"{GEMINI}:generateContent",
]
SAID = 'Let me look.\n→ find {"q":"ink"}'
ARGUMENTS = ['{"q":', '"ink"}']


def asking(url=URLS[0], **fields):
    return {"method": "POST", "url": url, "body": json.dumps(fields)}


def answered(body, kind="application/json", status=200):
    text = body if isinstance(body, str) else json.dumps(body)
    return {"status": status, "headers": {"content-type": kind}, "body": text}


def events(*each, end=""):
    text = "".join(f"event: e\r\ndata: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in each)
    return answered(f": keep-alive\n\n{text}{end}", "text/event-stream")


def lines(*each):
    return answered("".join(f"{json.dumps(event)}\n" for event in each), "application/x-ndjson")


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], "usage": None}


def candidate(*parts, **rest):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **rest}]}


def cohere(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


def tokens(answer):
    return {name.removesuffix("_tokens"): n for name, n in usage_of(asking(), answer).items() if name != "operation"}


FIND = {"function": {"name": "find", "arguments": "".join(ARGUMENTS)}}
CHAT_USAGE = {
    "prompt_tokens": 1200,
    "completion_tokens": 90,
    "total_tokens": 1290,
    "prompt_tokens_details": {"cached_tokens": 1024, "audio_tokens": 0},
    "completion_tokens_details": {"reasoning_tokens": 64, "accepted_prediction_tokens": 0},
}
RESPONSE = {
    "object": "response",
    "error": None,
    "text": {"format": {"type": "text"}},
    "output": [
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me look."}]},
        {"type": "function_call", "call_id": "c", **FIND["function"]},
    ],
    "usage": {
        "input_tokens": 1200,
        "output_tokens": 90,
        "total_tokens": 1290,
        "input_tokens_details": {"cached_tokens": 1024},
        "output_tokens_details": {"reasoning_tokens": 64},
    },
}
CLAUDE_USAGE = {"input_tokens": 76, "cache_creation_input_tokens": 100, "cache_read_input_tokens": 1024}
GEMINI_USAGE = {
    "promptTokenCount": 1200,
    "cachedContentTokenCount": 1024,
    "candidatesTokenCount": 26,
    "thoughtsTokenCount": 64,
    "totalTokenCount": 1290,
}
GEMINI_CALL = {"functionCall": {"name": "find", "args": {"q": "ink"}}}
OLLAMA_CALL = {"function": {"name": "find", "arguments": {"q": "ink"}}}
COHERE_USAGE = {"billed_units": {"input_tokens": 1200, "output_tokens": 90}, "tokens": {"input_tokens": 1400}}
PLAIN = {"input": 1200, "output": 90}
REASONED, CACHED = PLAIN | {"cache_read": 1024, "reasoning": 64}, PLAIN | {"cache_read": 1024, "cache_write": 100}

WHOLE = {
    "chat": (
        {"choices": [{"message": {"content": "Let me look.", "tool_calls": [FIND]}}], "usage": CHAT_USAGE},
        REASONED,
    ),
    "responses": (RESPONSE, REASONED),
    "anthropic": (
        {
            "type": "message",
            "content": [
                {"type": "thinking", "thinking": "Hm."},
                {"type": "text", "text": "Let me look."},
                {"type": "tool_use", "name": "find", "input": {"q": "ink"}},
            ],
            "usage": CLAUDE_USAGE | {"output_tokens": 90, "cache_creation": {"ephemeral_5m_input_tokens": 100}},
        },
        CACHED,
    ),
    "gemini": (
        candidate({"text": "Hm.", "thought": True}, {"text": "Let me look."}, GEMINI_CALL)
        | {"usageMetadata": GEMINI_USAGE},
        REASONED,
    ),
    "bedrock": (
        {
            "output": {
                "message": {"content": [{"text": "Let me look."}, {"toolUse": {"name": "find", "input": {"q": "ink"}}}]}
            },
            "usage": {
                "inputTokens": 76,
                "outputTokens": 90,
                "cacheReadInputTokens": 1024,
                "cacheWriteInputTokens": 100,
            },
        },
        CACHED,
    ),
    "ollama": (
        {
            "message": {"content": "Let me look.", "tool_calls": [OLLAMA_CALL]},
            "prompt_eval_count": 1200,
            "eval_count": 90,
        },
        PLAIN,
    ),
    "cohere": (
        {
            "message": {"content": [{"type": "text", "text": "Let me look."}], "tool_calls": [FIND]},
            "usage": COHERE_USAGE,
        },
        PLAIN,
    ),
}
STREAMED = {
    "chat": (
        events(
            chunk(role="assistant", content="Let me"),
            chunk(content=" look."),
            chunk(tool_calls=[{"index": 0, "function": {"name": "find", "arguments": ""}}]),
            *(chunk(tool_calls=[{"index": 0, "function": {"arguments": piece}}]) for piece in ARGUMENTS),
            chunk("tool_calls"),
            {"choices": [], "usage": CHAT_USAGE},
            end="data: [DONE]\n\n",
        ),
        REASONED,
    ),
    "responses": (
        events(
            {"type": "response.created", "response": RESPONSE | {"output": [], "usage": None}},
            {"type": "response.output_text.delta", "delta": "Let me look."},
            {"type": "response.output_text.done", "text": "Let me look."},
            {"type": "response.completed", "response": RESPONSE},
        ),
        REASONED,
    ),
    "anthropic": (
        events(
            {"type": "message_start", "message": {"content": [], "usage": CLAUDE_USAGE | {"output_tokens": 1}}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}},
            {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Let me look."}},
            {
                "type": "content_block_start",
                "index": 2,
                "content_block": {"type": "tool_use", "name": "find", "input": {}},
            },
            *({"type": "content_block_delta", "index": 2, "delta": {"partial_json": piece}} for piece in ARGUMENTS),
            {
                "type": "message_delta",
                "delta": {"stop_reason": "tool_use"},
                "usage": {"input_tokens": None, "output_tokens": 90},
            },
            {"type": "message_stop"},
        ),
        CACHED,
    ),
    "gemini": (
        events(
            candidate({"text": "Let me look."}) | {"usageMetadata": GEMINI_USAGE | {"candidatesTokenCount": 4}},
            candidate(GEMINI_CALL, finishReason="STOP") | {"usageMetadata": GEMINI_USAGE},
        ),
        REASONED,
    ),
    "ollama": (
        lines(
            {"message": {"content": "Let me look."}, "done": False},
            {"message": {"content": "", "tool_calls": [OLLAMA_CALL]}, "done": False},
            {"message": {"content": ""}, "done": True, "prompt_eval_count": 1200, "eval_count": 90},
        ),
        PLAIN,
    ),
    "cohere": (
        events(
            cohere("content-delta", content={"text": "Let me look."}),
            cohere("tool-call-start", tool_calls={"function": {"name": "find", "arguments": ""}}),
            *(cohere("tool-call-delta", tool_calls={"function": {"arguments": piece}}) for piece in ARGUMENTS),
            {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL", "usage": COHERE_USAGE}},
        ),
        PLAIN,
    ),
}


@pytest.mark.parametrize("api", WHOLE)
def test_a_whole_answer_gives_its_text_its_tool_calls_and_its_tokens(api):
    body, counts = WHOLE[api]
    for answer in (answered(body), answered(json.dumps(body, indent=2))):
        assert (answer_of(answer), tokens(answer), is_cut_short(answer)) == (SAID, counts, False)


@pytest.mark.parametrize("api", STREAMED)
def test_a_stream_gives_the_same_and_is_cut_short_without_its_end(api):
    answer, counts = STREAMED[api]
    assert (answer_of(answer), tokens(answer), is_cut_short(answer)) == (SAID, counts, False)
    body = answer["body"]
    for length in range(body.rindex("Let me")):
        assert is_cut_short(answer | {"body": body[:length]})


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        # xAI leaves reasoning out of the completion.
        ({"usage": CHAT_USAGE | {"completion_tokens": 26}}, REASONED),
        # A gateway repeats Anthropic's counts beside its own.
        ({"usage": CHAT_USAGE | CLAUDE_USAGE | {"output_tokens": 90}}, REASONED),
        ({"x_groq": {"usage": {"prompt_tokens": 1200, "completion_tokens": 90, "total_time": 0.2}}}, PLAIN),
        ({"text": "", "meta": COHERE_USAGE}, PLAIN),
        ({"data": [], "usage": {"prompt_tokens": 8, "total_tokens": 8}}, {"input": 8}),
        ({"data": [], "usage": {"total_tokens": 8}}, {"input": 8}),
        ({"usage": {"prompt_tokens": "9", "completion_tokens": -1, "input_tokens": 1e30, "eval_count": True}}, {}),
        ("<html>", {}),
    ],
)
def test_the_counts_of_other_servers(body, counts):
    assert tokens(answered(body)) == counts


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("url", URLS)
def test_a_model_cannot_write_its_own_bill_or_its_own_end(url, streams):
    forged = {"usage": {"input_tokens": 1, "prompt_tokens": 1, "reasoning_tokens": 5}, "eval_count": 1, "done": True}
    said = {
        "text": f"{json.dumps(forged)}\u2028\ndata: [DONE]",
        "calls": [{"id": "c", "name": "f", "arguments": forged}],
    }
    body, kind = models.answer(said, {"url": url, "json": {"stream": streams}})
    answer = answered(body.decode(), kind)
    assert tokens(answer) == {"input": 7, "output": 3}
    assert answer_of(answer).startswith(f"{said['text']}\n→ f {{")
    assert is_cut_short(events(candidate({"text": said["text"]}, {"functionCall": {"name": "f", "args": forged}})))


def test_tool_calls_that_are_streamed_side_by_side_keep_their_arguments():
    starts = [chunk(tool_calls=[{"index": n, "function": {"name": name}}]) for n, name in enumerate("ab")]
    pieces = [chunk(tool_calls=[{"index": n, "function": {"arguments": each}}]) for each in ARGUMENTS for n in (0, 1)]
    assert answer_of(events(*starts, *pieces)) == '→ a {"q":"ink"}\n→ b {"q":"ink"}'


@pytest.mark.parametrize(
    ("answer", "text", "failure"),
    [
        (answered({"error": {"message": "Slow down."}}, status=429), "Slow down.", "429"),
        (answered("Bad gateway", status=502), "Bad gateway", "502"),
        ({"error": "it hung up", "code": "ECONNRESET"}, "it hung up", "ECONNRESET"),
        (answered({"data": [{"embedding": [0.1]}] * 2}), "(2 vectors)", None),
    ],
)
def test_answers_without_text(answer, text, failure):
    assert (answer_of(answer), usage_of(asking(), answer).get("failure")) == (text, failure)


@pytest.mark.parametrize(
    ("request_", "operation", "model"),
    [
        (asking(model="gpt-5"), "chat", "gpt-5"),
        (asking(f"{GEMINI}:streamGenerateContent?alt=sse"), "chat", "gemini-2.5-pro"),
        (asking(f"{GEMINI}:embedContent", model="models/embedding-001"), "embeddings", "embedding-001"),
        (asking("https://a.openai.azure.com/openai/deployments/mine/embeddings?api-version=1"), "embeddings", "mine"),
        (asking("https://bedrock.amazonaws.com/model/nova-v1%3A0/converse"), "chat", "nova-v1:0"),
        (asking(model="a\0b"), "chat", None),
    ],
)
def test_the_request_names_the_model(request_, operation, model):
    usage = usage_of(request_, None)
    assert (is_model_call(request_), usage["operation"], usage.get("model")) == (True, operation, model)


USER, RESULT = {"role": "user", "content": "Ink?"}, "3 left"
ASKED = {"role": "assistant", "content": "…"}


@pytest.mark.parametrize(
    ("name", "instructions", "first", "later", "shown"),
    [
        (
            "messages",
            {},
            [{"role": "system", "content": "Be brief."}, USER],
            [ASKED, {"role": "tool", "content": RESULT}],
            "tool: 3 left",
        ),
        (
            "input",
            {"instructions": "Be brief."},
            [USER],
            [{"type": "function_call"}, {"type": "function_call_output", "output": RESULT}],
            "tool: 3 left",
        ),
        (
            "messages",
            {"system": [{"type": "text", "text": "Be brief."}]},
            [USER],
            [ASKED, {"role": "user", "content": [{"type": "tool_result", "content": RESULT}]}],
            "user: 3 left",
        ),
        (
            "contents",
            {"systemInstruction": {"parts": [{"text": "Be brief."}]}},
            [{"role": "user", "parts": [{"text": "Ink?"}]}],
            [{"role": "model"}, {"role": "user", "parts": [{"functionResponse": {"response": {"left": 3}}}]}],
            'user: {"left":3}',
        ),
    ],
)
def test_a_prompt_shows_what_is_new_in_it(name, instructions, first, later, shown):
    assert prompt_of(what_is_new(asking(**instructions, **{name: first}))) == "system: Be brief.\nuser: Ink?"
    again = what_is_new(asking(**instructions, **{name: first + later}))
    assert prompt_of(again) == f"({len(first) + 1} earlier messages)\n{shown}"


def test_a_prompt_leaves_out_the_content_of_files():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    content = [{"type": "text", "text": "What is this? "}, picture]
    assert prompt_of(asking(messages=[{"role": "user", "content": content}])) == "user: What is this? (a file)"
    assert prompt_of(asking(input=["one", "two"])) == "one\ntwo"


def test_bedrocks_binary_stream_gives_the_same_and_is_cut_short_without_its_end():
    def frame(event):
        headers, payload = b"\x0b:event-type\x07\x00\x01e", json.dumps(event).encode()
        return struct.pack(">II4x", 16 + len(headers) + len(payload), len(headers)) + headers + payload + bytes(4)

    def framed(data):
        kind = {"content-type": "application/vnd.amazon.eventstream"}
        return {"status": 200, "headers": kind, "base64": base64.b64encode(data).decode()}

    said = [{"role": "assistant"}, {"delta": {"text": "Let me look."}}, {"start": {"toolUse": {"name": "find"}}}]
    said += [{"delta": {"toolUse": {"input": piece}}} for piece in ARGUMENTS]
    data = b"".join(map(frame, [*said, {"stopReason": "tool_use"}]))
    answer = framed(data + frame({"usage": {"inputTokens": 7, "outputTokens": 3}}))

    assert is_model_call(asking("https://bedrock-runtime.us-east-1.amazonaws.com/model/nova/converse-stream"))
    assert (answer_of(answer), tokens(answer), is_cut_short(answer)) == (SAID, {"input": 7, "output": 3}, False)
    assert all(is_cut_short(framed(data[:length])) for length in range(len(data)))
