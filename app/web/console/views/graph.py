"""Lays a workflow out as its canvas does."""

import textwrap
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from engine.model.workflow import MAIN, Edge, Workflow
from engine.nodes.registry import node_types
from engine.packages.catalog import installed

_Point: TypeAlias = tuple[int, int]

MOST_NODES = 500
IMAGE_TYPES = {".svg": "image/svg+xml", ".png": "image/png"}
_HALF = 26  # of a node's side
_CELL = (124, 116)  # the room for a node and its name
_SCALE = (0.6, 0.75)
_MARGIN = (72, 58)
_WIDEST_GAP = 3  # cells
_ICONS = {
    "webhook": ("webhook", "respondToWebhook", "formTrigger"),
    "clock": ("scheduleTrigger", "wait", "cron", "interval", "dateTime"),
    "globe": ("httpRequest", "scheduledCall"),
    "branch": ("if", "switch", "filter", "merge"),
    "code": ("code", "function", "functionItem"),
    "pencil": ("set", "renameKeys"),
    "tag": ("executionData",),
    "database": ("postgres",),
    "repeat": ("splitInBatches",),
    "workflow": ("executeWorkflow", "executeWorkflowTrigger"),
    "play": ("manualTrigger",),
    "warning": ("stopAndError", "errorTrigger"),
}
_ICON_OF = {kind: icon for icon, kinds in _ICONS.items() for kind in kinds}


class Look(NamedTuple):
    type: str
    icon: str
    title: str = ""  # of a packaged type
    image: Path | None = None  # in place of the icon


class Box(NamedTuple):
    name: str
    lines: list[str]
    look: Look
    x: int  # of its centre
    y: int


class Wire(NamedTuple):
    source: str
    target: str
    path: str


class Graph(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    wires: list[Wire]
    sub_nodes: frozenset[str]


def laid_out(workflow: Workflow) -> Graph | None:
    if len(workflow.nodes) > MOST_NODES:
        return None
    places = _from_canvas(workflow)
    if _any_overlap(list(places.values())):
        places = _in_columns(workflow)
    boxes = [Box(name, _lines(name), look_of(node.type), *places[name]) for name, node in workflow.nodes.items()]
    wires = [
        Wire(source, edge.target, _path(workflow, places, source, edge, outputs))
        for source, edges in workflow.edges.items()
        for outputs in [max(edge.output for edge in edges) + 1]
        for edge in dict.fromkeys(edges)
    ]
    serving = [
        each for each in workflow.connections if each.kind != MAIN and {each.source, each.target} <= places.keys()
    ]
    wires += (Wire(each.source, each.target, _path_up(places[each.source], places[each.target])) for each in serving)
    width, height = (max(place[axis] for place in places.values()) + _MARGIN[axis] for axis in (0, 1))
    return Graph(width, height + 44, boxes, wires, frozenset(each.source for each in serving))


def look_of(node_type: str) -> Look:
    icon = _ICON_OF.get(node_type.rpartition(".")[2], "box")
    if node_type in node_types() or not (packaged := installed().node_types.get(node_type)):
        return Look(node_type, icon)
    is_image = packaged.icon and packaged.icon.suffix in IMAGE_TYPES
    return Look(node_type, icon, packaged.title, packaged.icon if is_image else None)


def _from_canvas(workflow: Workflow) -> dict[str, _Point]:
    xs, ys = (_compacted({node.position[axis] for node in workflow.nodes.values()}, axis) for axis in (0, 1))
    return {name: (xs[node.position[0]], ys[node.position[1]]) for name, node in workflow.nodes.items()}


def _compacted(coordinates: set[float], axis: int) -> dict[float, int]:
    """Keeps their order and spacing, but no wide stretch of empty canvas."""
    placed: dict[float, int] = {}
    at, previous = float(_MARGIN[axis]), min(coordinates)
    for coordinate in sorted(coordinates):
        at += min((coordinate - previous) * _SCALE[axis], _WIDEST_GAP * _CELL[axis])
        placed[coordinate], previous = round(at), coordinate
    return placed


def _any_overlap(places: list[_Point]) -> bool:
    side = 2 * _HALF + 8
    return any(abs(x - u) < side and abs(y - v) < side for n, (x, y) in enumerate(places) for u, v in places[:n])


def _in_columns(workflow: Workflow) -> dict[str, _Point]:
    """For a file that was written by hand, without positions: a node's column is its distance from a trigger."""
    columns: dict[str, int] = {}
    for root in sorted(workflow.nodes, key=lambda name: name in workflow.predecessors):
        queue = deque([(root, 0)])
        while queue:
            name, column = queue.popleft()
            if name not in columns:
                columns[name] = column
                queue.extend((edge.target, column + 1) for edge in workflow.edges.get(name, ()))
    rows: Counter[int] = Counter()
    places = {}
    for name, column in columns.items():
        places[name] = (_MARGIN[0] + column * _CELL[0], _MARGIN[1] + rows[column] * _CELL[1])
        rows[column] += 1
    return places


def _path(workflow: Workflow, places: Mapping[str, _Point], source: str, edge: Edge, outputs: int) -> str:
    (x, y), (u, v) = places[source], places[edge.target]
    x, y = x + _HALF, y + _port(edge.output, outputs)
    u, v = u - _HALF - 3, v + _port(edge.input, workflow.input_counts.get(edge.target, 1))
    if u > x:
        bend = max((u - x) // 2, 24)
        return f"M{x} {y}C{x + bend} {y} {u - bend} {v} {u} {v}"
    top = min(y, v) - _HALF - 14  # a loop's way back passes above, clear of the names
    return f"M{x} {y}h8q10 0 10 -10V{top + 10}q0 -10 -10 -10H{u - 12}q-10 0 -10 10V{v - 10}q0 10 10 10H{u}"


def _path_up(sub_node: _Point, served: _Point) -> str:
    """It ends below the name and the state of the node that it serves."""
    (x, y), (u, v) = (sub_node[0], sub_node[1] - _HALF), (served[0], served[1] + _HALF + 44)
    return f"M{x} {y}C{x} {y - 24} {u} {v + 24} {u} {v}"


def _port(number: int, count: int) -> int:
    return round(2 * _HALF * (number + 1) / (count + 1)) - _HALF


def _lines(name: str) -> list[str]:
    lines = textwrap.wrap(name, 17)
    return lines if len(lines) <= 2 else [lines[0], f"{lines[1][:16]}…"]
