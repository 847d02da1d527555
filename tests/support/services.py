"""Short ways to script the services and models that packaged nodes call, and to write agents."""

import secrets
import threading
from contextlib import contextmanager

from tests.conformance.upstream import Script, scripted
from tests.support.waiting import eventually
from tests.support.workflows import node

OPENAI = "api.openai.com/v1/chat/completions"


class Services(Script):
    """A reply with `held` is given only once `release` is set."""

    def __init__(self, replies):
        super().__init__(list(replies))
        self.release = threading.Event()

    def answer(self, call, body):
        reply = super().answer(call, body)
        if reply.get("held"):
            self.release.wait()
        return reply

    def to(self, url):
        return [call for call in self.calls if call["url"] == url]

    def wait_for(self, url, count=1):
        eventually(lambda: len(self.to(url)) >= count)


@contextmanager
def replying(*replies):
    with scripted(script := Services(replies)):
        try:
            yield script
        finally:
            script.release.set()


def credential(server, type_name, **data):
    """What a node's `credentials` hold for a new one."""
    made = server.api("POST", "/credentials", {"name": secrets.token_hex(4), "type": type_name, "data": data})
    assert made.status == 200, made.body
    return {type_name: {"id": made.json["id"], "name": made.json["name"]}}


def ai_node(name, kind, parameters=None, *, version=1, **flags):
    return node(name, kind, parameters, version=version, type=f"@n8n/n8n-nodes-langchain.{kind}", **flags)


def attached(document, target, kind, *sub_nodes):
    connections = {each["name"]: {kind: [[{"node": target, "type": kind, "index": 0}]]} for each in sub_nodes}
    return {**document, "nodes": [*document["nodes"], *sub_nodes], "connections": document["connections"] | connections}


def model(server, name="Model", **options):
    parameters = {
        "model": {"__rl": True, "mode": "id", "value": "gpt-4o-mini"},
        "options": {"maxRetries": 0, **options},
    }
    return ai_node(
        name,
        "lmChatOpenAi",
        parameters,
        version=1.2,
        credentials=credential(server, "openAiApi", apiKey="sk-of-the-test"),
    )


def says(text, **more):
    return {"url": OPENAI, "model": {"text": text}, **more}


def asks_for(tool, arguments, **more):
    return {"url": OPENAI, "model": {"calls": [{"id": "call_1", "name": tool, "arguments": arguments}]}, **more}
