"""Short ways to write an agent with a model and tools. What they give runs unchanged on n8n."""

from tests.support.workflows import chain, node

MODEL = "gpt-4o-mini"


def ai_node(name, kind, version, parameters, **flags):
    return node(name, kind, parameters, version=version, **flags) | {"type": f"@n8n/n8n-nodes-langchain.{kind}"}


def model_credential(url="https://api.openai.com/v1"):
    """To post to /credentials."""
    return {"name": "Model", "type": "openAiApi", "data": {"apiKey": "the-model-key", "url": url}}


def code_tool(name, source):
    return ai_node(name, "toolCode", 1.3, {"description": name, "jsCode": source})


def workflow_tool(name, workflow_id):
    called = {"__rl": True, "mode": "id", "value": workflow_id}
    return ai_node(name, "toolWorkflow", 2.2, {"description": name, "workflowId": called})


def with_agent(trigger, prompt, credential_id, tools, *after, version=3.1, name="Test", **flags):
    agent = ai_node("Agent", "agent", version, {"promptType": "define", "text": prompt, "options": {}}, **flags)
    chosen = {"model": {"__rl": True, "mode": "id", "value": MODEL}, "options": {}}
    credentials = {"openAiApi": {"id": credential_id, "name": "Model"}}
    document = chain(trigger, agent, *after, name=name)
    model = ai_node("Model", "lmChatOpenAi", 1.2, chosen, credentials=credentials)
    for kind, each in (*(("ai_tool", tool) for tool in tools), ("ai_languageModel", model)):
        document["nodes"].append(each)
        document["connections"][each["name"]] = {kind: [[{"node": "Agent", "type": kind, "index": 0}]]}
    return document
