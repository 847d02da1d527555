"""The packaged nodes that cannot run here, and why."""

from engine.model.workflow import Node

_BASE, _AI = "n8n-nodes-base.", "@n8n/n8n-nodes-langchain."


def _each(why: str, package: str, names: str) -> dict[str, str]:
    return dict.fromkeys((package + name for name in names.split()), why)


_MACHINE, _SERVER = "it uses this machine's files or programs", "it needs n8n's own server"
_SCRIPT = "it runs a script outside the sandbox, which a Code node does not"
_SOCKET = "its driver needs more than a connection to its credential's server"
_IN_AN_AGENT = "an AI node can reach its service only over HTTP"
_REFUSED = {
    **_each(_MACHINE, _BASE, "executeCommand readWriteFile readBinaryFile readBinaryFiles writeBinaryFile"),
    **_each(_MACHINE, _BASE, "localFileTrigger editImage git"),
    **_each(_SERVER, _BASE, "dataTable evaluation evaluationTrigger n8nTrigger workflowTrigger timeSaved debugHelper"),
    **_each(
        _SERVER, _BASE, "messageAnAgent dynamicCredentialCheck simulate simulateTrigger e2eTest e2eTestPollingTrigger"
    ),
    **_each(_SERVER, _AI, "chat toolExecutor mcpRegistryClientTool microsoftAgent365Trigger"),
    **_each(_SERVER, _AI, "chatHubVectorStorePGVector chatHubVectorStorePinecone chatHubVectorStoreQdrant"),
    **_each(_SERVER, _AI, "retrieverWorkflow"),
    **_each(_SCRIPT, _BASE, "aiTransform"),
    **_each(_SCRIPT, _AI, "code"),
    **_each(_SOCKET, _BASE, "kafka oracleDatabase snowflake"),
    **_each(_IN_AN_AGENT, _AI, "memoryRedisChat memoryMongoDbChat embeddingsOracleDb"),
    **_each(
        _IN_AN_AGENT, _AI, "vectorStorePGVector vectorStoreRedis vectorStoreMongoDBAtlas vectorStoreOracleDBVector"
    ),
    **_each(_IN_AN_AGENT, _AI, "vectorStoreMilvus vectorStoreWeaviate"),
}


def refusal_of(node: Node) -> str | None:
    if node.type == f"{_BASE}itemLists" and node.parameters.get("type") == "code":
        return _SCRIPT
    if node.type == f"{_BASE}github" and node.parameters.get("operation") == "dispatchAndWait":
        return '"dispatchAndWait" needs n8n\'s own server; dispatch the workflow, and add a Wait'
    if node.type == f"{_AI}agent" and node.type_version < 2 and node.parameters.get("agent") == "sqlAgent":
        return "the SQL Agent connects to its database by itself; use a Tools Agent, with Postgres or MySQL as its tool"
    if node.type.endswith("HitlTool"):
        return "a tool cannot wait for a person; use a workflow as the tool, and wait in that"
    return _REFUSED.get(node.type)
