"""From a feed's bytes to its tree of elements. Much that is served as a feed is not quite XML."""

import html
import re
from html.entities import html5
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from engine.model.errors import NodeError
from engine.model.text import decode, xml_label

# A feed may choose other prefixes than the customary ones.
_PREFIXES = {
    "http://www.w3.org/2005/atom": "atom",
    "http://purl.org/rss/1.0/modules/content": "content",
    "http://purl.org/dc/elements/1.1": "dc",
    "http://purl.org/dc/terms": "dcterms",
    "http://www.itunes.com/dtds/podcast-1.0.dtd": "itunes",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns": "rdf",
}
_ROOT = re.compile(r"<!--.*?(?:-->|\Z)|(?P<root><(?:\w+:)?(?:rss|feed|rdf)[\s>])", re.DOTALL | re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAG = re.compile("<[A-Za-z/]")
_VERBATIM_OR_STRAY = r"""
      <!\[CDATA\[.*?(?:]]>|\Z) | <!--.*?(?:-->|\Z)
    | (?P<stray> &(?!(?:amp|lt|gt|quot|apos);)(?:\#?\w{1,32};)? | <(?![^\W\d]|[/?!]) | ]]> )
"""
_TEXT_PIECE = re.compile(_VERBATIM_OR_STRAY, re.DOTALL | re.VERBOSE)
# Atomic, because Python before 3.11.5 misreads a possessive group that backtracks within.
_PIECE = re.compile(
    _VERBATIM_OR_STRAY
    + r"""| (?P<start><(?P<name>title|description|summary|content:encoded|content)(?:\s[^<>]*)?(?<!/)>)
            (?P<body>(?>(?:<!\[CDATA\[.*?(?:]]>|\Z)|[^<]++|<(?!/(?P=name)\s*>))*))""",
    re.DOTALL | re.VERBOSE,
)


def parse_feed(content: bytes, charset: str | None) -> Element:
    """Names are in lower case, as in `dc:creator`. The DOCTYPE is not read, so no entity can expand or name a file."""
    text = decode(content, charset or xml_label(content))
    start = next((found.start() for found in _ROOT.finditer(text) if found["root"]), None)
    if start is None:
        raise NodeError("the answer is not an RSS or Atom feed")
    try:
        return _Tree().parse(_CONTROL.sub("", _PIECE.sub(_repaired, text[start:])))
    except expat.ExpatError as error:
        line = text.count("\n", 0, start) + error.lineno
        raise NodeError(f"the feed cannot be read: {expat.ErrorString(error.code)} in line {line}") from None


def _repaired(piece: re.Match[str]) -> str:
    """Escapes what the feed's author should have: a stray character, an entity of HTML, or HTML in a field."""
    if stray := piece["stray"]:
        return html.escape(html.unescape(stray) if stray.startswith("&#") else html5.get(stray[1:], stray))
    if piece.lastgroup != "body":
        return piece[0]
    start, body = _TEXT_PIECE.sub(_repaired, piece["start"]), piece["body"]
    is_html = "<![CDATA[" not in body and _TAG.search(body)
    return start + (html.escape(body) if is_html else _TEXT_PIECE.sub(_repaired, body))


class _Tree:
    """Unlike ElementTree's parser, it takes a prefix that was never declared, and text after the end."""

    def __init__(self) -> None:
        self._builder = TreeBuilder()
        self._prefixes: dict[str, str] = {}
        self._open: list[str] = []
        self._has_ended = False

    def parse(self, xml: str) -> Element:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._builder.data
        try:
            parser.Parse(xml, True)
        except expat.ExpatError:
            if not self._has_ended:
                raise
        return self._builder.close()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        for key, value in attributes.items():
            if key.startswith("xmlns:") and (prefix := _PREFIXES.get(value.lower().rstrip("/#"))):
                self._prefixes[key.removeprefix("xmlns:")] = prefix
        self._open.append(self._customary(name))
        self._builder.start(self._open[-1], {self._customary(key): value for key, value in attributes.items()})

    def _end(self, name: str) -> None:
        self._builder.end(self._open.pop())
        self._has_ended = not self._open

    def _customary(self, name: str) -> str:
        prefix, colon, local = name.rpartition(":")
        return f"{self._prefixes.get(prefix, prefix)}{colon}{local}".lower()
