"""Extract from File: reads a CSV file into items, or a JSON, text or any other file into a field."""

import base64
import codecs
import math
from collections.abc import Iterable, Iterator

from engine.context.binary import BOM, codec_of, content_of, decode_text
from engine.context.itemwise import ItemwiseNode
from engine.context.parameters import check_option, choice, unsupported_options
from engine.model.conversion import as_text, convert
from engine.model.errors import NodeError
from engine.model.fields import set_field
from engine.model.values import Item, Json, parse_json
from engine.model.workflow import Node, Workflow
from engine.nodes.files.csv_reader import CsvReader
from engine.nodes.files.tables import delimiter_of

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_FIELD_OPTIONS = ("encoding", "stripBOM", "keepSource")
_OPTIONS = {
    "csv": (
        "delimiter",
        "encoding",
        "enableBOM",
        "fromLine",
        "headerRow",
        "includeEmptyCells",
        "maxRowCount",
        "relaxQuotes",
        "skipRecordsWithErrors",
        "rawData",  # this and the next ask for cells as text, which they always are
        "readAsString",
    ),
    "fromJson": _FIELD_OPTIONS,
    "text": _FIELD_OPTIONS,
    "binaryToPropery": _FIELD_OPTIONS,  # spelled so in exports
}


class ExtractFromFile(ItemwiseNode):
    TYPE = "n8n-nodes-base.extractFromFile"
    VERSIONS = (1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        options = node.parameters.get("options", {})
        yield from unsupported_options(options, _OPTIONS[choice(node.parameters, "operation", *_OPTIONS)])
        if node.parameters.get("operation") != "binaryToPropery":
            check_option(options, "encoding", codec_of)
        check_option(options, "delimiter", delimiter_of)

    def transform(self, node: Node, parameters: dict[str, Json], item: Item) -> Iterable[Item]:
        operation, options = choice(parameters, "operation", *_OPTIONS), parameters.get("options", {})
        source = as_text(parameters.get("binaryPropertyName", "data")).strip()
        content = content_of(item, source)
        if operation == "csv":
            text = decode_text(content, options.get("encoding"))
            return [{"json": record} for record in _csv_reader(options).read(text)]
        keep = options.get("keepSource")
        made: Item = {"json": item["json"].copy() if keep in ("json", "both") else {}}
        set_field(made["json"], as_text(parameters.get("destinationKey", "data")), _value(operation, content, options))
        if files := {key: file for key, file in item["binary"].items() if key != source or keep in ("binary", "both")}:
            made["binary"] = files
        return [made]


def _value(operation: str, content: bytes, options: dict[str, Json]) -> Json:
    if operation == "binaryToPropery":
        return base64.b64encode(content).decode()
    text = decode_text(content, options.get("encoding"))
    if operation == "text":
        return BOM + text if not options.get("stripBOM", True) and content.startswith(_MARKS) else text
    try:
        return parse_json(text or "{}")
    except ValueError as error:
        raise NodeError(f"the file is not valid JSON: {error}") from None


def _csv_reader(options: dict[str, Json]) -> CsvReader:
    skipping = options.get("skipRecordsWithErrors", {}).get("value", {})
    return CsvReader(
        delimiter=delimiter_of(options["delimiter"]) if options.get("delimiter") else None,
        has_header=bool(options.get("headerRow", True)),
        keeps_empty_cells=bool(options.get("includeEmptyCells")),
        relaxes_quotes=bool(options.get("relaxQuotes")),
        first_line=_positive(options, "fromLine") or 1,
        max_rows=_positive(options, "maxRowCount"),
        bad_rows_allowed=(_positive(skipping, "maxSkippedRecords") or math.inf) if skipping.get("enabled") else 0,
    )


def _positive(options: dict[str, Json], name: str) -> int | None:
    """The editor writes 0 or -1 for an option that is not in use."""
    number = convert(options.get(name), "number", f'the option "{name}"') or 0
    return int(min(number, 2**53)) if number >= 1 else None
