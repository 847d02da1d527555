import base64
import json
import re
from collections.abc import Iterable, Sequence

from engine.context.binary import BOM, codec_of, encode_text, new_file
from engine.context.itemwise import for_each_item, made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.expressions import UNDEFINED
from engine.model.conversion import as_text, wrong_type
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.parameters import (
    Choice,
    Flag,
    Options,
    Parameters,
    Text,
)
from engine.model.values import Binary, Item, Json, Outputs, dump_large_json
from engine.model.workflow import Node, Workflow
from engine.nodes.files.tables import Delimiter, write_csv

_DATA_URL = re.compile(r"data:([^;,]*)[^,]{0,200};base64,")


class ConvertOptions(Parameters):
    file_name = Text("The file's name.")
    delimiter = Delimiter("For `csv`, what stands between cells. `\\t` is a tab.", ",")
    header_row = Flag("For `csv`, begins with the names of the columns.", True)
    encoding = Text("For all but `csv`, the text's encoding, if it is not UTF-8.").optional()
    add_bom = Flag("With an `encoding`, begins with a byte order mark.", name="addBOM")
    format = Flag("For `toJson`, indents the text.")
    mime_type = Text("For `toBinary`, the file's type, if its name and content do not show it.")
    data_is_base64 = Flag("For `toBinary`, decodes the field from base64.", True)


class ConvertParameters(Parameters):
    operation = Choice(
        "The kind of file.",
        *("csv", "toJson", "toText", "toBinary"),
        unsupported=["html", "iCal", "ods", "rtf", "xls", "xlsx"],
        fixed=True,
    )
    mode = Choice("One file for all items, or one for each.", "once", "each", fixed=True, when=operation.is_("toJson"))
    source_property = Text("The field that holds the content.", when=operation.is_("toText", "toBinary"))
    binary_property_name = Text("The name under which the item holds the file.", "data")
    options = Options(ConvertOptions, fixed=True)


class ConvertToFile(NodeType[ConvertParameters]):
    """Makes a CSV, JSON, text or binary file from items."""

    TYPE = "n8n-nodes-base.convertToFile"
    TITLE = "Convert to File"
    VERSIONS = versions(ConvertParameters, 1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        codec_of(self.parameters(node).options.encoding)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        written = self.parameters(context.node)
        if written.operation in ("csv", "toJson") and written.mode == "once":
            return [[await context.compute(_as_one_file, await self.resolve_once(context), context.items)]]
        resolved = await self.resolve(context)
        return await for_each_item(context, lambda index, item: [_converted(resolved[index], item["json"])])


def _as_one_file(parameters: ConvertParameters, items: Sequence[Item]) -> Item:
    return made_from(range(len(items)), {}) | _converted(parameters, [item["json"] for item in items])


def _converted(parameters: ConvertParameters, source: Json) -> Item:
    options = parameters.options
    if parameters.operation == "csv":
        text = BOM + write_csv(source, options.delimiter, options.header_row)  # without the mark, Excel garbles accents
        file = new_file(encode_text(text), options.file_name or "File.csv")
    elif parameters.operation == "toJson":
        text = json.dumps(source, indent=2, ensure_ascii=False) if options.format else dump_large_json(source)
        file = new_file(_encoded(text, options), options.file_name, "application/json")
    else:
        file = _from_field(parameters.operation, source, parameters.source_property, options)
    return {"json": {}, "binary": {parameters.binary_property_name: file}}


def _from_field(operation: str, fields: dict[str, Json], field: str, options: ConvertOptions) -> Binary:
    value, name, mime_type = get_field(fields, field), options.file_name, options.mime_type
    if value is UNDEFINED:
        raise NodeError(f'the item has no field "{field}" to make a file of')
    if operation == "toBinary" and options.data_is_base64:
        return _from_base64(value, field, name, mime_type)
    is_json = value is None or isinstance(value, dict | list)
    content = _encoded(dump_large_json(value) if is_json else as_text(value), options)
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


def _encoded(text: str, options: ConvertOptions) -> bytes:
    """The mark is an option of a named encoding, and UTF-16 brings its own."""
    encoding = options.encoding
    is_marked = options.add_bom and encoding and codec_of(encoding) != "utf-16"
    return encode_text(BOM + text if is_marked else text, encoding)


NODE_TYPES = [ConvertToFile()]
