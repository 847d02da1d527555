"""A scripted model with OpenAI's API. It asks for the tool if there is one, and then answers with what it was given."""

import asyncio
import json
import sys
from contextlib import contextmanager

from bench.processes import serving
from bench.stand_in import serve
from tests.conformance import models

PAUSE_SECONDS = 0.1  # after a stream's first token, so that a server which waits for the rest is seen to
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ncontent-length: %d\r\n\r\n"


@contextmanager
def scripted_model():
    """Gives its base URL."""
    with serving([sys.executable, "-m", __name__]) as (url, _):
        yield f"{url}/v1"


def _said_to(request):
    messages = request["messages"]
    if request.get("tools") and messages[-1]["role"] != "tool":
        tool = request["tools"][0]["function"]["name"]
        return {"calls": [{"id": "call_1", "name": tool, "arguments": {"input": "6 * 7"}}]}
    return {"text": " ".join(each["content"] for each in messages if each["role"] in ("user", "tool"))}


def _answer(method, sent, write):
    request = json.loads(sent)
    body, kind = models.answer(_said_to(request), {"url": "/chat/completions", "json": request})
    rest = b"".join(body.split(b"\n\n", 2)[2:])  # the first event has only the role
    write(_HEAD % (kind.encode(), len(body)) + body.removesuffix(rest))
    if rest:
        asyncio.get_running_loop().call_later(PAUSE_SECONDS, write, rest)


if __name__ == "__main__":
    serve(_answer)
