"""A workflow's nodes, as the host is told of them."""

from collections.abc import Iterable, Sequence

from engine.model.credentials import reference_of
from engine.model.values import Json
from engine.model.workflow import Connection, Node, Workflow


def workflow_for_host(
    workflow: Workflow, timezone: str, nodes: Sequence[Node], connections: Iterable[Connection] = ()
) -> dict[str, Json]:
    by_source: dict[str, dict[str, list[list[Json]]]] = {}
    for kind, source, _, target, input_ in connections:
        by_source.setdefault(source, {}).setdefault(kind, [[]])[0].append(
            {"node": target, "type": kind, "index": input_}
        )
    described = {"nodes": list(map(_node, nodes)), "connections": by_source}
    return {"id": workflow.id, "name": workflow.name, "timezone": timezone, **described}


def _node(node: Node) -> dict[str, Json]:
    """Without its settings for retries and errors, which the run loop applies."""
    references = (reference_of(node, name) for name, given in node.credentials.items() if given)
    return {
        "id": node.key,
        "name": node.name,
        "type": node.type,
        "typeVersion": node.type_version,
        "position": node.position,
        "webhookId": node.webhook_id,
        "parameters": node.parameters,
        "credentials": {each.type: {"id": each.id, "name": each.name} for each in references},
    }
