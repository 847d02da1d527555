"""Chat workflows, and messages to them."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack, contextmanager

from aiohttp import web

from tests.conformance import models
from tests.support.servers import serving
from tests.support.triggers import credential
from tests.support.workflows import chain, node, webhook

AI = "@n8n/n8n-nodes-langchain."


def ai_node(name, kind, version, parameters=None, **flags):
    return node(name, "", parameters, version=version, type=AI + kind, **flags)


def chat_trigger(path, options=None, version=1.3, **parameters):
    flags = {"credentials": parameters.pop("credentials")} if "credentials" in parameters else {}
    parameters = {"public": True, "options": options or {}, **parameters}
    return ai_node("Chat", "chatTrigger", version, parameters, webhookId=path, **flags)


def with_sub_nodes(document, *supplies):
    """Each is a sub-node, its kind of connection, and the names of the nodes that use it."""
    for sub_node, kind, *users in supplies:
        document["nodes"].append(sub_node)
        targets = [{"node": user, "type": f"ai_{kind}", "index": 0} for user in users]
        document["connections"][sub_node["name"]] = {f"ai_{kind}": [targets]}
    return document


def say(server, path, text, session="s", headers=None):
    return server.call(f"{path}/chat", {"action": "sendMessage", "sessionId": session, "chatInput": text}, headers)


def upload(server, path, *files):
    """Each is a name, a type and the content."""
    boundary = secrets.token_hex(8)
    parts = [f'name="{name}"\r\n\r\n{value}' for name, value in (("sessionId", "s"), ("chatInput", "See"))]
    parts += [
        f'name="files"; filename={json.dumps(name)}\r\nContent-Type: {kind}\r\n\r\n{text}' for name, kind, text in files
    ]
    body = "".join(f"--{boundary}\r\nContent-Disposition: form-data; {part}\r\n" for part in parts) + f"--{boundary}--"
    return server.call(f"{path}/chat", body.encode(), {"content-type": f"multipart/form-data; boundary={boundary}"})


class Model:
    """Speaks OpenAI's API. It answers "re: " and the last message, unless `script` has something else to say."""

    def __init__(self):
        self.prompts = []  # the texts of each call's messages
        self.script = []  # the next answers, as for `models.answer`; one may `stall` after so many events
        self.stalled = 0
        self._may_go_on = asyncio.Event()

    async def go_on(self):
        self._may_go_on.set()

    async def answer(self, request):
        asked = await request.json()
        if "messages" not in asked:
            said = {"vectors": {"Tea": [1, 0, 0], "Jam": [0, 1, 0], "flat": [1, 0], "": [3, 4, 0]}}
        else:
            self.prompts.append(texts := [each["content"] for each in asked["messages"]])
            said = self.script.pop(0) if self.script else {"text": f"re: {texts[-1]}"}
        if "status" in said:
            return web.json_response({"error": {"message": "no"}}, status=said["status"])
        body, content_type = models.answer(said, {"url": request.path, "json": asked})
        response = web.StreamResponse(headers={"content-type": content_type})
        await response.prepare(request)
        for number, event in enumerate(body.split(b"\n\n")):
            if number == said.get("stall"):
                self.stalled += 1
                await self._may_go_on.wait()
            await response.write(event + b"\n\n")
        return response

    def node(self, kind="lmChatOpenAi", name="Model"):
        parameters = {"model": {"__rl": True, "mode": "id", "value": "small"}} if kind == "lmChatOpenAi" else {}
        return ai_node(name, kind, 1.2, parameters, credentials=self.credentials)


@contextmanager
def scripted_model(cluster, server):
    model, stack = Model(), AsyncExitStack()
    url = cluster.wait(stack.enter_async_context(serving(model.answer))).url
    model.credentials = credential(server, "openAiApi", apiKey="model-key", url=f"{url}/v1")
    try:
        yield model
    finally:
        cluster.wait(model.go_on())
        cluster.wait(stack.aclose())


def vector_store(model, path, key, **parameters):
    """It inserts the body's `text`, or with the mode `load` searches for it."""
    text = "={{ $json.body.text }}"
    parameters = {
        "memoryKey": {"__rl": True, "mode": "id", "value": key},
        "mode": "insert",
        "prompt": text,
        **parameters,
    }
    loader = ai_node("Loader", "documentDefaultDataLoader", 1.1, {"jsonMode": "expressionData", "jsonData": text})
    return with_sub_nodes(
        chain(webhook(path, responseData="allEntries"), ai_node("Store", "vectorStoreInMemory", 1.3, parameters)),
        (model.node("embeddingsOpenAi"), "embedding", "Store"),
        *[(loader, "document", "Store")] * (parameters["mode"] == "insert"),
    )
