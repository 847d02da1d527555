"""The node types of this release and of packages. Each module of a family lists its own in `NODE_TYPES`."""

import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import engine.nodes
from engine.context.node_type import NodeType, Trigger
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Parameters
from engine.model.spelling import nearest
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.ai.tools.any_node import SUFFIX, NodeAsTool, plain_node
from engine.nodes.packaged.refused import refusal_of
from engine.nodes.packaged.types import mode_left_to_package, packaged_types
from engine.nodes.remote.function_call import PREFIX, FunctionCall
from engine.packages.catalog import MissingPackage, installed, package_of

_Kind = TypeVar("_Kind")
_FUNCTION_CALL = [FunctionCall()]  # serves every function, since only the database knows which there are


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
    ours = _in_version(node, _FUNCTION_CALL if node.type.startswith(PREFIX) else node_types().get(node.type, ()))
    found = ours if ours and not mode_left_to_package(node, ours) else _in_version(node, packaged_types(node))
    if found is None and node.type.endswith(SUFFIX) and (plain := find_node_type(plain_node(node))):
        return None if isinstance(plain, Trigger) else _as_tool(plain)
    return found


_as_tool = functools.lru_cache(maxsize=1024)(NodeAsTool)


def _in_version(node: Node, listed: Sequence[NodeType[Parameters]]) -> NodeType[Parameters] | None:
    return next((each for each in listed if node.type_version in each.VERSIONS), listed[-1] if listed else None)


@per_node
def node_type_of(node: Node) -> NodeType[Parameters]:
    if (node_type := find_node_type(node)) is None:
        raise _why_unknown(node)
    if node.type_version not in node_type.VERSIONS:
        listed = node_types().get(node.type) or packaged_types(node)
        versions = [f"{version:g}" for each in listed for version in each.VERSIONS]
        if len(versions) > 1:  # n8n runs a node that has only one whatever number it bears
            named = f'version {node.type_version:g} of "{node.type}"'
            raise Unsupported(f"{named} is not supported (supported: {', '.join(versions)})")
    return node_type


def _why_unknown(node: Node) -> NodeError:
    if why := refusal_of(node):
        return Unsupported(f'the node type "{node.type}" is not supported: {why}')
    if node.type.endswith(SUFFIX) and (refusal_of(plain := plain_node(node)) or plain.type in node_types()):
        return _why_unknown(plain)
    if ours := _in_version(node, node_types().get(node.type, ())):
        return MissingPackage(f"{mode_left_to_package(node, ours)}, which is not supported", package_of(node.type))
    return unknown_type(node.type)


def unknown_type(name: str) -> NodeError:
    """Without the package, only the form of a name can show that it has no such type."""
    package, _, bare = name.strip().rpartition(".")
    names = [*node_types(), *installed().node_types]
    alike = {each: bool(nearest(package, [each], closely=True)) for each in {each.rpartition(".")[0] for each in names}}
    known = [each for each in names if not package or alike[each.rpartition(".")[0]]]
    by_bare_name = {each.rpartition(".")[2]: each for each in known}
    meant = by_bare_name.get(nearest(bare, by_bare_name, closely=True) or "", "")
    hint = f'; did you mean "{meant}"?' if meant else ""
    if not package or meant.lower() == name.strip().lower():
        return NodeError(f'the node type "{name}" does not exist{hint}')
    if (needed := package_of(name.strip())) in installed().packages or package == "onceward":
        return Unsupported(f'the node type "{name}" is not supported{hint}')
    return MissingPackage(f'the node type "{name}" is not supported', needed, hint)


def nodes_of_kind(workflow: Workflow, kind: type[_Kind]) -> Iterator[tuple[Node, _Kind]]:
    """The enabled nodes whose type is a `kind`, such as a kind of trigger."""
    for node in workflow.nodes.values():
        if not node.disabled and isinstance(node_type := find_node_type(node), kind):
            yield node, node_type
