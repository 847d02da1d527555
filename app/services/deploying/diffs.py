"""The difference between two definitions, for people. Pure."""

from collections.abc import Iterator
from difflib import unified_diff

from engine.model.values import Json, dump_json


def diff(before: Json, after: Json) -> list[str]:
    """Each line has its whole path, so it needs no context, and the order of keys and nodes makes no difference."""
    lines = unified_diff(list(_lines(before, "")), list(_lines(after, "")), lineterm="", n=0)
    return [f"{line[0]} {line[1:]}" for line in list(lines)[2:] if not line.startswith("@@")]


def _lines(value: Json, path: str) -> Iterator[str]:
    if path == "nodes" and isinstance(value, list):
        value = {node["name"]: {key: each for key, each in node.items() if key != "name"} for node in value}
    if isinstance(value, dict) and value:
        for key in sorted(value):
            step = f".{key}" if key.isidentifier() else f"[{dump_json(key)}]"
            yield from _lines(value[key], (path + step).removeprefix("."))
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for index, each in enumerate(value):
            yield from _lines(each, f"{path}[{index}]")
    elif isinstance(value, str) and "\n" in value:
        yield from (f"{path}: | {line}" for line in value.split("\n"))
    elif path:
        yield f"{path}: {dump_json(value)}"
