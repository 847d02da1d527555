"""Writes docs/reference/nodes.md from the nodes' declarations: `python -m ops.node_reference`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from app.services.node_types.descriptions import DeclarationDescription, NodeTypeDescription, describe_all
from app.services.node_types.tables import Row, ends_in_words, rows_of, versions_in_words
from engine.nodes.registry import node_types

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "nodes.md"

_FEWEST_BORROWED_ROWS = 6  # fewer are repeated, which is easier on the reader than a link to another node
_MOST_EXCEPTIONS = 4
_OPENING = """\
<!-- Generated from the nodes' declarations by `python -m ops.node_reference`. Change those, and not this page. -->
# Nodes

This page lists every node type with the parameters that Onceward acts on. `onceward nodes show TYPE` prints one type in
full, and `onceward check` names whatever else a workflow holds. Use the newest version for a new node.

A parameter is a key of the node's `parameters`. A dot leads into an object and `[]` into each row of a list, so
`rule.interval[].field` is written `{"rule": {"interval": [{"field": "hours"}]}}`. Any value may be an
[expression](expressions.md), unless it is marked as fixed. "Only if" names a parameter in the same object, which must
itself be in use. A parameter that is not in use is ignored."""


class _Shown(NamedTuple):
    """Parameters that the page has, and to which it can refer instead of repeating them."""

    name: str
    rows: dict[str, Row]


def page(described: Sequence[NodeTypeDescription]) -> str:
    sections, others = dict[str, str](), list[_Shown]()
    for node_type in sorted(described, key=_precedence):
        sections[node_type["type"]] = "\n\n".join(_section(node_type, others))
        for position, each in enumerate(node_type["declarations"]):
            others.append(_Shown(f"{_newest_of(each)} of " * bool(position) + _link(node_type), _rows(each)))
    contents = ", ".join(map(_link, described)) + "."
    return "\n\n".join([_OPENING, contents, *(sections[each["type"]] for each in described)]) + "\n"


def _precedence(node_type: NodeTypeDescription) -> tuple[bool, int]:
    """What nodes share stands with the one that the others build on: n8n's before our own, and small before large."""
    return node_type["type"].startswith("onceward."), len(_rows(node_type["declarations"][0]))


def _newest_of(declaration: DeclarationDescription) -> str:
    return f"version {declaration['versions'][-1]:g}"


def _rows(declaration: DeclarationDescription) -> dict[str, Row]:
    return {row.parameter: row for row in rows_of(declaration["parameters"])}


def _link(node_type: NodeTypeDescription) -> str:
    anchor = re.sub(r"[^\w -]", "", node_type["title"].lower()).replace(" ", "-")
    return f"[{node_type['title']}](#{anchor})"


def _section(node_type: NodeTypeDescription, others: Sequence[_Shown]) -> Iterator[str]:
    yield f"## {node_type['title']}"
    newer, said = list[_Shown](), list[str]()
    for declaration in node_type["declarations"]:
        numbers, rows = declaration["versions"], _rows(declaration)
        versions = f"version{'s' * (len(numbers) > 1)} {versions_in_words(numbers)}"
        heading = f"**{versions.capitalize()}.**" if newer else f"`{node_type['type']}`, {versions}."
        sentences = [declaration["description"], *ends_in_words(declaration)]
        lenders = [*reversed(newer), *(each for each in others if len(_shared(rows, each)) >= _FEWEST_BORROWED_ROWS)]
        lender = max(lenders, key=lambda each: len(_shared(rows, each)), default=_Shown("", {}))
        shared = _shared(rows, lender)
        yield " ".join([heading, *(each for each in sentences if each not in said), *_borrowing(rows, shared, lender)])
        if own := [row for name, row in rows.items() if name not in shared]:
            yield _table(own)
        newer.append(_Shown(_newest_of(declaration), rows))
        said = sentences


def _shared(rows: dict[str, Row], lender: _Shown) -> list[str]:
    """A group counts only with all its members."""
    differing = [name for name in rows | lender.rows if rows.get(name) != lender.rows.get(name)]
    return [name for name in rows if not any(other == name or _is_within(other, name) for other in differing)]


def _borrowing(rows: dict[str, Row], shared: list[str], lender: _Shown) -> Iterator[str]:
    lacking = _outermost([name for name in lender.rows if name not in rows])
    if not rows:
        yield "It has no parameters."
    elif len(lacking) < min(len(_outermost(shared)), _MOST_EXCEPTIONS + 1):
        exceptions = f", without {', '.join(lacking)}" if lacking else ""
        yield f"It has the parameters of {lender.name}{exceptions}."
        if len(shared) < len(rows):
            yield "These differ or are added:"
    elif shared:
        ending = ", and these:" if len(shared) < len(rows) else "."
        yield f"It has {', '.join(_outermost(shared))} as in {lender.name}{ending}"
    elif lender.name:
        yield "Its parameters are these:"


def _outermost(names: list[str]) -> list[str]:
    return [name for name in names if not any(_is_within(name, other) for other in names)]


def _is_within(name: str, group: str) -> bool:
    return name.startswith(f"{group.removesuffix('`')}.")


def _table(rows: Iterable[Row]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows)
    return "| Parameter | Value | Default | Meaning |\n|---|---|---|---|\n" + "\n".join(f"| {line} |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(describe_all(node_types())), "utf-8")
