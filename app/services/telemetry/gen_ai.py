"""The spans of agents, models and tools, by OpenTelemetry's GenAI conventions. None holds anything that was said."""

from app.services.telemetry.spans import Span, owner_span_id
from engine.history import events
from engine.history.model_calls import Usage
from engine.history.state import Execution

_OPERATION = "gen_ai.operation.name"
_AGENT = "@n8n/n8n-nodes-langchain.agent"
_OF_USAGE = {
    "operation": _OPERATION,
    "model": "gen_ai.request.model",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}
_PROVIDERS = {  # by the end of the host's name
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "azure.com": "azure.ai.openai",
    "amazonaws.com": "aws.bedrock",
    "cohere.com": "cohere",
    "cohere.ai": "cohere",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
}


def model_span(call: Span, usage: Usage) -> Span:
    """A provider for which the conventions have no name goes by its host."""
    host = str(call.attributes.get("server.address", ""))
    provider = next((name for domain, name in _PROVIDERS.items() if host.endswith(domain)), host)
    told = {
        _OF_USAGE[name]: value for name, value in usage.items() if name in _OF_USAGE and isinstance(value, str | int)
    }
    name = f"{usage['operation']} {usage.get('model', '')}".strip()
    return call._replace(name=name, attributes=call.attributes | told | {"gen_ai.provider.name": provider})


def tool_span(trace: events.Trace, execution: Execution, step: events.StepFinished, end: float) -> Span:
    position = len(execution.runs)
    span_id, parent = (owner_span_id(trace, position, key) for key in (step.key, step.within))
    span = Span(f"execute_tool {step.name}", span_id, parent, end - (step.seconds or 0), end, {})
    span.attributes.update({_OPERATION: "execute_tool", "gen_ai.tool.name": step.name, "gen_ai.tool.type": "function"})
    span.attributes["onceward.node.name"] = step.node
    if step.failed:
        span.attributes["error.type"] = "tool_failed"
    return span


def with_agent(span: Span) -> Span:
    """Changes only the span of an agent's node. It has no counts of tokens, so a sum over spans is right."""
    if span.attributes.get("onceward.node.type") != _AGENT:
        return span
    attributes = span.attributes | {_OPERATION: "invoke_agent", "gen_ai.agent.name": span.name}
    return span._replace(name=f"invoke_agent {span.name}", attributes=attributes)
