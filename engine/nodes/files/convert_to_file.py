"""Convert to File: makes a CSV, JSON, text or binary file from items."""

import base64
import json
import re
from collections.abc import Iterator

from engine.context.binary import BOM, codec_of, encode_text, new_file
from engine.context.itemwise import for_each_item, made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_option, choice, unsupported_options
from engine.expressions import UNDEFINED
from engine.model.conversion import as_text, wrong_type
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.values import Binary, Item, Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.files.tables import delimiter_of, write_csv

_OPTIONS = {
    "csv": ("fileName", "delimiter", "headerRow"),
    "toJson": ("fileName", "encoding", "addBOM", "format"),
    "toText": ("fileName", "encoding", "addBOM"),
    "toBinary": ("fileName", "encoding", "addBOM", "mimeType", "dataIsBase64"),
}
_DATA_URL = re.compile(r"data:([^;,]*)[^,]{0,200};base64,")


class ConvertToFile(NodeType):
    TYPE = "n8n-nodes-base.convertToFile"
    VERSIONS = (1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        options = node.parameters.get("options", {})
        yield from unsupported_options(options, _OPTIONS[choice(node.parameters, "operation", *_OPTIONS)])
        choice(node.parameters, "mode", "once", "each")
        check_option(options, "encoding", codec_of)
        check_option(options, "delimiter", delimiter_of)

    async def execute(self, context: NodeContext) -> Outputs:
        written = context.node.parameters
        operation = choice(written, "operation", *_OPTIONS)
        if operation == "csv" or (operation == "toJson" and choice(written, "mode", "once", "each") == "once"):
            parameters = await context.resolve_once(written)
            whole = _converted(operation, parameters, [item["json"] for item in context.items])
            return [[made_from(range(len(context.items)), {}) | whole]]
        resolved = await context.resolve(written)
        return await for_each_item(context, lambda index, item: [_converted(operation, resolved[index], item["json"])])


def _converted(operation: str, parameters: dict[str, Json], source: Json) -> Item:
    options = parameters.get("options", {})
    name = as_text(options.get("fileName"))
    if operation == "csv":
        text = write_csv(source, delimiter_of(options.get("delimiter")), bool(options.get("headerRow", True)))
        file = new_file(encode_text(BOM + text), name or "File.csv")  # without the mark, Excel garbles accents
    elif operation == "toJson":
        text = json.dumps(source, indent=2, ensure_ascii=False) if options.get("format") else dump_json(source)
        file = new_file(_encoded(text, options), name, "application/json")
    else:
        file = _from_field(operation, source, as_text(parameters.get("sourceProperty")), name, options)
    return {"json": {}, "binary": {as_text(parameters.get("binaryPropertyName", "data")): file}}


def _from_field(operation: str, fields: dict[str, Json], field: str, name: str, options: dict[str, Json]) -> Binary:
    value, mime_type = get_field(fields, field), as_text(options.get("mimeType"))
    if value is UNDEFINED:
        raise NodeError(f'the item has no field "{field}" to make a file of')
    if operation == "toBinary" and options.get("dataIsBase64", True):
        return _from_base64(value, field, name, mime_type)
    is_json = value is None or isinstance(value, dict | list)
    content = _encoded(dump_json(value) if is_json else as_text(value), options)
    if operation == "toText":
        return new_file(content, name or "file.txt", "application/json" if is_json else "text/plain")
    return new_file(content, name, mime_type or ("application/json" if is_json else ""))


def _from_base64(text: Json, field: str, name: str, mime_type: str) -> Binary:
    """Takes either alphabet, with or without padding and line breaks, and also a data URL."""
    if not isinstance(text, str):
        raise wrong_type(text, "string", f'the field "{field}"')
    if url := _DATA_URL.match(text):
        text, mime_type = text[url.end() :], mime_type or url[1]
    digits = "".join(text.split()).rstrip("=")
    try:
        content = base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise NodeError(f'the field "{field}" does not hold base64') from None
    return new_file(content, name, mime_type)


def _encoded(text: str, options: dict[str, Json]) -> bytes:
    """The mark is an option of a named encoding, and UTF-16 brings its own."""
    encoding = options.get("encoding")
    is_marked = options.get("addBOM") and encoding and codec_of(encoding) != "utf-16"
    return encode_text(BOM + text if is_marked else text, encoding)
