"""Finds the packaged type of a node."""

import functools
from collections.abc import Sequence

from engine.context.node_type import NodeType
from engine.model.conversion import shown
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Choice, Parameters
from engine.model.workflow import Node
from engine.nodes.packaged.node import PackagedNode
from engine.nodes.packaged.refused import refusal_of
from engine.nodes.packaged.triggers.hooks import PackagedHook, is_plain_hook
from engine.nodes.packaged.triggers.polls import PackagedPoll
from engine.packages.catalog import PackagedType, Version, installed

# Ours, of which the package serves the modes and versions that ours refuses. The others need the engine itself.
_SHARED = frozenset(
    f"n8n-nodes-base.{name}"
    for name in ("convertToFile", "extractFromFile", "crypto", "dateTime", "githubTrigger", "rssFeedRead", "splitOut")
)


def packaged_types(node: Node) -> Sequence[NodeType[Parameters]]:
    """From its oldest versions to its newest."""
    found = None if refusal_of(node) else installed().node_types.get(node.type)
    return versions_of(found) if found else ()


@functools.lru_cache(maxsize=1024)
def versions_of(packaged: PackagedType) -> Sequence[NodeType[Parameters]]:
    ordered = sorted(packaged.versions, key=lambda version: max(version.numbers))
    return [_kind_of(version)(packaged, version) for version in ordered]


def _kind_of(version: Version) -> type[PackagedNode]:
    return PackagedPoll if "poll" in version.methods else PackagedHook if is_plain_hook(version) else PackagedNode


def mode_left_to_package(node: Node, ours: NodeType[Parameters]) -> str | None:
    """In words, if ours refuses the node's mode and the package has it."""
    if node.type not in _SHARED:
        return None
    parameters = ours.parameters(node)
    for choice in parameters.DECLARED.values():
        try:
            if isinstance(choice, Choice) and parameters.uses(choice):
                choice.__get__(parameters)
        except NodeError as error:
            if isinstance(error, Unsupported):
                return f'"{choice.name}" is {shown(parameters.json[choice.name])}'
    return None
