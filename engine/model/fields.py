"""Fields named by a path such as `order.lines[0].price`.

The functions that write change only the outermost object, which must be the caller's own. What lies deeper is shared
with other items, so it is copied on the way down.
"""

import functools
import re
from typing import TypeAlias

from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.values import MAX_NESTING, Json

Path: TypeAlias = tuple[str, ...]

MAX_LIST_GAP = 10_000

_STEP = re.compile(r"""\["([^"\[]*)"\]|\['([^'\[]*)'\]|\[\]|([^.\[\]]+)|(?:^|(?<=\.))(?=\.|$)""")
_INDEX = re.compile(r"0|[1-9][0-9]{0,14}")


def path_in(fields: Json, name: str, dotted: bool = True) -> Path:
    """A key that is spelled exactly like the name wins over the path that the name describes."""
    if not dotted or ("." not in name and "[" not in name) or (isinstance(fields, dict) and name in fields):
        return (name,)
    return _parse(name)


def get_field(fields: Json, name: str, dotted: bool = True) -> Json:
    """UNDEFINED if there is no such field."""
    for step in path_in(fields, name, dotted):
        fields = _child(fields, step)
    return fields


def set_field(fields: dict[str, Json], name: str, value: Json, dotted: bool = True) -> None:
    if len(path := path_in(fields, name, dotted)) == 1:
        _put(fields, path[0], value)
        return
    *parents, last = path
    container: Json = fields
    for step, following in zip(parents, path[1:], strict=True):
        child, is_index = _child(container, step), _INDEX.fullmatch(following)
        if isinstance(child, dict) or (isinstance(child, list) and is_index):
            child = child.copy()
        else:
            child = [] if is_index else {}
        _put(container, step, child)
        container = child
    _put(container, last, value)


def remove_field(fields: dict[str, Json], name: str, dotted: bool = True) -> None:
    """An element of a list leaves null behind, so the others keep their places."""
    if get_field(fields, name, dotted) is not UNDEFINED:
        set_field(fields, name, UNDEFINED, dotted)


def last_step(name: str, dotted: bool = True) -> str:
    return name.rpartition(".")[2] if dotted else name


@functools.lru_cache(maxsize=4096)
def _parse(name: str) -> Path:
    path = tuple("".join(groups) for groups in _STEP.findall(name))
    if len(path) > MAX_NESTING:
        raise NodeError(f"a field name is nested more than {MAX_NESTING} levels deep")
    return path or (name,)


def _child(container: Json, step: str) -> Json:
    if isinstance(container, dict):
        return container.get(step, UNDEFINED)
    if isinstance(container, (list, str)):
        if step == "length":
            return len(container)
        if _INDEX.fullmatch(step) and int(step) < len(container):
            return container[int(step)]
    return UNDEFINED


def _put(container: Json, step: str, value: Json) -> None:
    if isinstance(container, list):
        gap = int(step) - len(container)
        if gap > MAX_LIST_GAP:
            raise NodeError(f"the index {step} in a field name is more than {MAX_LIST_GAP:,} past the end of its list")
        container.extend([None] * (gap + 1))
        container[int(step)] = None if value is UNDEFINED else value
    elif value is UNDEFINED:
        container.pop(step, None)
    else:
        container[step] = value
