"""The registry of node types: every module here lists its own in `NODE_TYPES`."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping

from engine.context.node_type import NodeType
from engine.model.errors import NodeError
from engine.model.workflow import Node


@functools.cache
def node_types() -> Mapping[str, NodeType]:
    modules = (importlib.import_module(found.name) for found in pkgutil.walk_packages(__path__, f"{__name__}."))
    return {each.TYPE: each for module in modules for each in getattr(module, "NODE_TYPES", ())}


def node_type_of(node: Node) -> NodeType:
    node_type = node_types().get(node.type)
    if node_type is None:
        raise NodeError(f'the node type "{node.type}" is not supported')
    # n8n runs a node that has only one version whatever number it bears, and some exports bear others.
    if node.type_version not in node_type.VERSIONS and len(node_type.VERSIONS) > 1:
        supported = ", ".join(f"{version:g}" for version in node_type.VERSIONS)
        raise NodeError(f'version {node.type_version:g} of "{node.type}" is not supported (supported: {supported})')
    return node_type
