"""Pinned data: the items that stand in for a node's run in a manual execution."""

import base64
from contextlib import suppress

from app.platform.errors import BadInput
from engine.model.values import Item, Json, dump_json
from engine.model.workflow import Workflow


def pins_of(workflow: Workflow, document: Json, given: Json = None) -> dict[str, list[Item]]:
    """`given` replaces the export's own, in which the editor leaves the pins of deleted nodes behind."""
    pin_data = document.get("pinData") or {} if given is None else given
    if not isinstance(pin_data, dict):
        raise BadInput("pinData: must be an object keyed by node name")
    if given and (strangers := given.keys() - workflow.nodes.keys()):
        raise BadInput(f"pinData: the workflow has no node {dump_json(min(strangers))}")
    return {
        name: [_item(each, name) for each in (values if isinstance(values, list) else [values])]
        for name, values in pin_data.items()
        if name in workflow.nodes and not workflow.nodes[name].disabled
    }


def _item(value: Json, node: str) -> Item:
    """Newer exports wrap the fields in `json`, and older ones do not."""
    if not isinstance(value, dict):
        raise BadInput(f'pinData: the items of node "{node}" must be JSON objects')
    if not (isinstance(value.get("json"), dict) and value.keys() <= {"json", "binary", "pairedItem", "index"}):
        return {"json": value}
    files = value.get("binary")
    if not files:
        return {"json": value["json"]}
    if not isinstance(files, dict) or not all(map(_is_file, files.values())):
        raise BadInput(f'pinData: each file of node "{node}" needs "data" in base64 and "mimeType"')
    return {"json": value["json"], "binary": files}


def _is_file(value: Json) -> bool:
    match value:
        case {"data": str(data), "mimeType": str()}:
            with suppress(ValueError):
                base64.b64decode(data, validate=True)
                return True
    return False
