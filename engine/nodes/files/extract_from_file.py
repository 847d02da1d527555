import codecs
import math
from collections.abc import Iterable

from engine.context.binary import BOM, codec_of, content_of, decode_text
from engine.context.itemwise import ItemwiseNode
from engine.context.node_type import versions
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.fields import set_field
from engine.model.parameters import (
    Choice,
    Flag,
    Group,
    Integer,
    Options,
    Parameters,
    Text,
)
from engine.model.values import Item, Json, parse_json, to_base64
from engine.model.workflow import Node, Workflow
from engine.nodes.files.csv_reader import CsvReader
from engine.nodes.files.tables import Delimiter

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class _Count(Integer):
    """The editor writes 0 or -1 for an option that is not in use, and both read as 0."""

    def read(self, value: Json, parameters: Parameters) -> int:
        return int(min(max(convert(value, "number", f'"{parameters.path_of(self.name)}"') or 0, 0), 2**53))


class Skipping(Parameters):
    enabled = Flag("Passes over rows that cannot be read.")
    max_skipped_records = _Count("How many of them, if not any number.")


class SkippingOption(Parameters):
    value = Group("The rule.", Skipping)


class ExtractOptions(Parameters):
    IGNORED = ("enableBOM", "rawData", "readAsString")  # a mark is always heeded, and cells are always text

    encoding = Text("The text's encoding, if the file does not show it.").optional()
    delimiter = Delimiter("For `csv`, what stands between cells, if the file does not show it.").optional()
    header_row = Flag("For `csv`, takes the first row for the names of the fields.", True)
    include_empty_cells = Flag("For `csv`, gives an empty cell a field too.")
    relax_quotes = Flag("For `csv`, takes stray quotes as text.")
    from_line = _Count("For `csv`, the line at which the table begins.")
    max_row_count = _Count("For `csv`, the most rows to read.")
    skip_records_with_errors = Group("For `csv`, what to do about malformed rows.", SkippingOption)
    strip_bom = Flag("For `text`, leaves out a byte order mark.", True, name="stripBOM")
    keep_source = Choice(
        "For all but `csv`, what the item keeps of its input.", "json", "binary", "both", strict=False
    ).optional()


class ExtractParameters(Parameters):
    operation = Choice(
        "How to read the file. `binaryToPropery`, spelled so, gives it as base64.",
        *("csv", "fromJson", "text", "binaryToPropery"),
        unsupported=["html", "fromIcs", "ods", "pdf", "rtf", "xml", "xls", "xlsx"],
        fixed=True,
    )
    binary_property_name = Text("The name under which the item holds the file.", "data")
    destination_key = Text("The field to fill.", "data", when=operation.is_("fromJson", "text", "binaryToPropery"))
    options = Options(ExtractOptions, fixed=True)


class ExtractFromFile(ItemwiseNode[ExtractParameters]):
    """Reads a CSV file into items, or a JSON, text or any other file into a field."""

    TYPE = "n8n-nodes-base.extractFromFile"
    TITLE = "Extract from File"
    VERSIONS = versions(ExtractParameters, 1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        if (parameters := self.parameters(node)).operation != "binaryToPropery":
            codec_of(parameters.options.encoding)
        return ()

    def transform(self, node: Node, parameters: ExtractParameters, item: Item) -> Iterable[Item]:
        operation, options, source = parameters.operation, parameters.options, parameters.binary_property_name.strip()
        content = content_of(item, source)
        if operation == "csv":
            return [{"json": record} for record in _csv_reader(options).read(decode_text(content, options.encoding))]
        keep = options.json.get("keepSource")  # any other value keeps nothing
        made: Item = {"json": item["json"].copy() if keep in ("json", "both") else {}}
        set_field(made["json"], parameters.destination_key, _value(operation, content, options))
        if files := {key: file for key, file in item["binary"].items() if key != source or keep in ("binary", "both")}:
            made["binary"] = files
        return [made]


def _value(operation: str, content: bytes, options: ExtractOptions) -> Json:
    if operation == "binaryToPropery":
        return to_base64(content)
    text = decode_text(content, options.encoding)
    if operation == "text":
        return BOM + text if not options.strip_bom and content.startswith(_MARKS) else text
    try:
        return parse_json(text or "{}")
    except ValueError as error:
        raise NodeError(f"the file is not valid JSON: {error}") from None


def _csv_reader(options: ExtractOptions) -> CsvReader:
    skipping = options.skip_records_with_errors.value
    return CsvReader(
        delimiter=options.delimiter,
        has_header=options.header_row,
        keeps_empty_cells=options.include_empty_cells,
        relaxes_quotes=options.relax_quotes,
        first_line=options.from_line or 1,
        max_rows=options.max_row_count or None,
        bad_rows_allowed=(skipping.max_skipped_records or math.inf) if skipping.enabled else 0,
    )


NODE_TYPES = [ExtractFromFile()]
