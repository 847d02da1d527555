"""Turns what a script returned into items, or says what is wrong with it."""

from collections.abc import Sequence
from types import UnionType
from typing import cast

from engine.context.binary import with_size_and_type
from engine.context.node_context import NodeContext
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Binary, Item, Json, Pairing
from engine.nodes.transform.code.script import UserScript

_ITEM_KEYS = frozenset({"json", "binary", "pairedItem", "error", "index"})
_EXAMPLE = "{json: {name: 'Ada'}}"


def output_of(context: NodeContext, script: UserScript, outcome: dict[str, Json]) -> list[Item]:
    if problem := outcome.get("unreadable"):
        raise NodeError(f"the script's result cannot be written as JSON: {problem}")
    if failure := outcome.get("failure"):
        return _failed_as_a_whole(context, _error(failure, script))
    if script.per_item:
        results = enumerate(outcome["results"])
        return [item for index, result in results for item in _for_one_item(context, script, index, result)]
    try:
        return _for_all_items(outcome["results"][0], script, context.items)
    except NodeError as error:
        if not script.legacy:
            raise
        return _failed_as_a_whole(context, error)


def value_of(script: UserScript, outcome: dict[str, Json]) -> Json:
    """What a tool's script returned."""
    if problem := outcome.get("unreadable"):
        raise NodeError(f"the script's result cannot be written as JSON: {problem}")
    if failure := outcome.get("failure"):
        raise _error(failure, script)
    if not outcome["results"][0]:
        raise NodeError("the script returned nothing")
    return outcome["results"][0][0]


def _error(thrown: dict[str, Json], script: UserScript) -> NodeError:
    place = {name: thrown[name] for name in ("line", "item") if name in thrown}
    line = f" [line {place['line']}]" if "line" in place and not script.legacy else ""
    return NodeError(f"{thrown['message']}{line}", **place)


def _failed_as_a_whole(context: NodeContext, error: NodeError) -> list[Item]:
    if context.fails_node(error):
        raise error
    item: Item = {"json": {"error": str(error)}, "pairedItem": {"item": 0}}
    if context.node.error_policy == "continueRegularOutput":
        return [item]
    context.error_output.append(item)
    return []


def _for_one_item(context: NodeContext, script: UserScript, index: int, result: Json) -> list[Item]:
    if isinstance(result, dict):
        return context.fail_item(index, _error(result, script))
    value = result[0] if result else None
    if script.legacy and (value or {}).get("json") is None:
        return context.fail_item(index, NodeError("the script must return a value, such as `item`", item=index))
    if value in (None, False, ""):
        return []
    if not isinstance(value, dict):
        advice = 'use the mode "Run Once for All Items"' if isinstance(value, list) else f"return {_EXAMPLE}"
        raise NodeError(f"the script must return one object for item {index}, not {shown(value)}: {advice}")
    return [{**_item(value, index, context.items, object if script.legacy else dict), "pairedItem": {"item": index}}]


def _for_all_items(result: Json, script: UserScript, given: Sequence[Item]) -> list[Item]:
    if not result or (result[0] is None and script.legacy):
        raise NodeError(f"the script returned nothing: end it with `return $input.all()` or `return [{_EXAMPLE}]`")
    if result[0] is None:
        return []
    values = result[0] if isinstance(result[0], list) else [result[0]]
    if script.legacy:
        values = [{"json": value} if isinstance(value, list) else value for value in values]
    for position, value in enumerate(values):
        if not isinstance(value, dict):
            raise NodeError(f"the script must return objects, such as [{_EXAMPLE}], but gave {shown(value)}")
        if _is_item(value) != _is_item(values[0]):
            raise NodeError(f'items 0 and {position} differ in form: give every item a "json" key, or none')
        if values is result[0] and not script.legacy:
            _check_keys(value, position)
    items = [
        _item(value, position, given, dict | list if script.legacy else dict) for position, value in enumerate(values)
    ]
    for position, item in enumerate(items):
        if "pairedItem" not in item and (len(given) == len(items) or 1 in (len(given), len(items))):
            item["pairedItem"] = {"item": position if len(given) == len(items) else 0}
    return items


def _is_item(value: dict[str, Json]) -> bool:
    return "json" in value or "binary" in value


def _check_keys(value: dict[str, Json], position: int) -> None:
    if not _ITEM_KEYS.isdisjoint(value) and (others := [key for key in value if key not in _ITEM_KEYS]):
        reserved = next(key for key in value if key in _ITEM_KEYS)
        raise NodeError(
            f'item {position} has the key {shown(others[0])} beside "{reserved}", which has a meaning of its own: '
            f'put the data under "json", as in {_EXAMPLE}'
        )


def _item(value: dict[str, Json], position: int, given: Sequence[Item], allowed: type | UnionType) -> Item:
    """`allowed` is what its JSON may be: Function also takes a list, and Function Item anything."""
    if not _is_item(value):
        return {"json": value}
    item: Item = {"json": value.get("json", {})}
    if not isinstance(item["json"], allowed):
        raise NodeError(f'"json" of item {position} must be an object, not {shown(item["json"])}')
    if error := value.get("error"):
        item["json"] = {"error": error.get("message", error) if isinstance(error, dict) else error}
    if files := value.get("binary"):
        if not isinstance(files, dict):
            raise NodeError(f'"binary" of item {position} must be an object with a file under each name')
        item["binary"] = {field: _file(file, field, position, given) for field, file in files.items()}
    if (pairing := value.get("pairedItem")) is not None:
        is_list = isinstance(pairing, list)
        item["pairedItem"] = [_pairing(each, position) for each in pairing] if is_list else _pairing(pairing, position)
    return item


def _file(file: Json, field: str, position: int, given: Sequence[Item]) -> Binary:
    match file:
        case {"data": str()}:
            data = file["data"]
        case {"data": [int(index), str(name)]} if 0 <= index < len(given) and name in given[index].get("binary", {}):
            data = given[index]["binary"][name]["data"]  # an input file whose bytes the script left alone
        case _:
            raise NodeError(
                f'the file {shown(field)} of item {position} needs base64 text in "data": '
                "make it with `await this.helpers.prepareBinaryData(buffer, fileName)`"
            )
    texts = {key: value for key, value in file.items() if isinstance(value, str)}
    return with_size_and_type(cast(Binary, {"mimeType": "application/octet-stream", **texts, "data": data}))


def _pairing(pairing: Json, position: int) -> Pairing:
    match pairing:
        case int(index) | {"item": int(index)} if not isinstance(index, bool):
            return {"item": index}
    raise NodeError(f'"pairedItem" of item {position} must be the index of an input item, not {shown(pairing)}')
