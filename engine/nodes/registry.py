"""The node types that this release has. Each module of a family lists its own in `NODE_TYPES`."""

import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import engine.nodes
from engine.context.node_type import NodeType
from engine.model.errors import Unsupported
from engine.model.parameters import Parameters
from engine.model.workflow import Node, Workflow

_Kind = TypeVar("_Kind")


@functools.cache
def node_types() -> Mapping[str, Sequence[NodeType[Parameters]]]:
    """By type, each from its oldest versions to its newest."""
    by_type = defaultdict(list)
    for found in pkgutil.walk_packages(engine.nodes.__path__, "engine.nodes."):
        for each in getattr(importlib.import_module(found.name), "NODE_TYPES", ()):
            by_type[each.TYPE].append(each)
    return {name: sorted(listed, key=lambda each: max(each.VERSIONS)) for name, listed in by_type.items()}


def find_node_type(node: Node) -> NodeType[Parameters] | None:
    """That of the newest version, if the node's own is not supported."""
    listed = node_types().get(node.type, ())
    return next((each for each in listed if node.type_version in each.VERSIONS), listed[-1] if listed else None)


def node_type_of(node: Node) -> NodeType[Parameters]:
    if (node_type := find_node_type(node)) is None:
        raise Unsupported(f'the node type "{node.type}" is not supported')
    if node.type_version not in node_type.VERSIONS:
        versions = [f"{version:g}" for each in node_types()[node.type] for version in each.VERSIONS]
        if len(versions) > 1:  # n8n runs a node that has only one whatever number it bears
            named = f'version {node.type_version:g} of "{node.type}"'
            raise Unsupported(f"{named} is not supported (supported: {', '.join(versions)})")
    return node_type


def nodes_of_kind(workflow: Workflow, kind: type[_Kind]) -> Iterator[tuple[Node, _Kind]]:
    """The enabled nodes whose type is a `kind`, such as a kind of trigger."""
    for node in workflow.nodes.values():
        if not node.disabled and isinstance(node_type := find_node_type(node), kind):
            yield node, node_type
