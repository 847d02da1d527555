"""A feed's entries, with the fields that n8n gives them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin
from xml.etree.ElementTree import Element

from engine.http import Result
from engine.http.headers import charset
from engine.http.messages import bytes_of
from engine.model.dates import parse_date
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.network.http_request.calls import answer_of
from engine.nodes.network.rss.document import parse_feed

MAX_FEED_BYTES = 10 * 2**20

_DUBLIN_CORE_FIELDS = ("language", "rights", "source")
_PODCAST_FIELDS = (
    "author",
    "subtitle",
    "summary",
    "explicit",
    "duration",
    "episode",
    "season",
    "keywords",
    "episodeType",
)
_RSS_UPDATED = ("dc:date", "atom:updated", "dcterms:modified")
_RSS_DATES = ("pubdate", "atom:published", "dcterms:issued", *_RSS_UPDATED)
_ATOM_DATES = ("published", "issued", "updated", "modified", "dc:date")
_XHTML_WRAPPER = re.compile(r"<div\b[^>]*+>(.*)</div>", re.DOTALL)
_BLOCKS = frozenset({"blockquote", "br", "div", "li", "ol", "p", "section", "table", "tr", "ul"})
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))


def entries_of(result: Result) -> list[dict[str, Json]]:
    """Takes a while for a large feed, so it belongs in a thread."""
    answer = answer_of(result)
    if answer["status"] // 100 != 2:
        raise NodeError(f"the feed's server answered {answer['status']} {answer['reason']}")
    if len(data := bytes_of(answer)) > MAX_FEED_BYTES:
        raise NodeError(f"the feed is over the limit of {MAX_FEED_BYTES:,} bytes")
    feed = parse_feed(data, charset(answer["headers"].get("content-type", "")))
    return list(_atom_entries(feed) if feed.tag.endswith("feed") else _rss_items(feed))


def id_of(entry: Mapping[str, Json]) -> Json:
    """Without an id of its own, a link may be shared by several entries."""
    return entry.get("guid") or entry.get("id") or [entry.get("link"), entry.get("title") or entry.get("content")]


def _rss_items(feed: Element) -> Iterator[dict[str, Json]]:
    """RSS 1.0 has its items beside the channel, and the other versions inside it."""
    is_podcast = "xmlns:itunes" in feed.attrib
    for parent in (feed, *_children(feed, "channel")):
        for item in _children(parent, "item"):
            fields, podcast = _rss_item(item, (feed, parent)), _podcast_fields(item)
            yield fields | {"itunes": podcast} if podcast or is_podcast else fields


def _rss_item(item: Element, ancestors: tuple[Element, ...]) -> dict[str, Json]:
    description, encoded = _text(item, "description"), _text(item, "content:encoded")
    link = _text(item, "link") or _href(item, "atom:link")
    return _present(
        {
            "title": _text(item, "title", "dc:title"),
            "link": _resolved(link, *ancestors, item),
            "pubDate": _text(item, "pubdate"),
            "author": _text(item, "author", "dc:creator"),
            **dict.fromkeys(("creator", "dc:creator"), _text(item, "dc:creator", "author")),
            **dict.fromkeys(("date", "dc:date"), _text(item, *_RSS_UPDATED)),
            **{name: _text(item, f"dc:{name}") for name in _DUBLIN_CORE_FIELDS},
            "content:encoded": encoded,
            "content:encodedSnippet": _snippet(encoded),
            "enclosure": next((each.attrib for each in _children(item, "enclosure")), None),
            "comments": _text(item, "comments"),
            "summary": _text(item, "summary"),
            "content": description,
            "contentSnippet": _snippet(description),
            "guid": _text(item, "guid") or item.get("rdf:about"),
            "rdf:about": item.get("rdf:about"),
            "categories": list(_texts(item, "category", "dc:subject")),
            "isoDate": _iso_date(item, *_RSS_DATES),
        }
    )


def _podcast_fields(item: Element) -> dict[str, Json]:
    fields = {name: _text(item, f"itunes:{name.lower()}") for name in _PODCAST_FIELDS}
    return _present(fields | {"image": _href(item, "itunes:image") or _text(item, "itunes:image")})


def _atom_entries(feed: Element) -> Iterator[dict[str, Json]]:
    for element in feed.iter():
        element.tag = element.tag.removeprefix("atom:")
    for entry in _children(feed, "entry"):
        content, date = _text(entry, "content"), _iso_date(entry, *_ATOM_DATES)
        author = next((_text(each, "name") for each in _children(entry, "author")), "")
        yield _present(
            {
                "title": _text(entry, "title"),
                "link": _resolved(_href(entry, "link"), feed, entry),
                "pubDate": date,
                "author": author or _text(entry, "dc:creator"),
                "content": content,
                "contentSnippet": _snippet(content),
                "summary": _text(entry, "summary"),
                "id": _text(entry, "id"),
                "isoDate": date,
            }
        )


def _present(fields: Mapping[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value}


def _children(parent: Element, *names: str) -> Iterator[Element]:
    return (child for name in names for child in parent if child.tag == name)


def _texts(parent: Element, *names: str) -> Iterator[str]:
    for child in _children(parent, *names):
        text = "".join(child.itertext()).strip()
        if child.get("type") == "xhtml" and (wrapped := _XHTML_WRAPPER.fullmatch(text)):
            text = wrapped[1].strip()
        if text:
            yield text


def _text(parent: Element, *names: str) -> str:
    return next(_texts(parent, *names), "")


def _href(parent: Element, name: str) -> str:
    links = (link for link in _children(parent, name) if link.get("rel", "alternate") == "alternate")
    return next((link.get("href", "").strip() for link in links), "")


def _resolved(link: str, *ancestors: Element) -> str:
    with suppress(ValueError):
        for element in reversed(ancestors):
            link = link and urljoin(element.get("xml:base", ""), link)
    return link


def _iso_date(entry: Element, *names: str) -> str | None:
    moment = next(filter(None, map(parse_date, _texts(entry, *names))), None)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None


def _snippet(html: str) -> str:
    reader = _Text()
    reader.feed(html)
    reader.close()
    return "".join(reader.pieces).strip()


class _Text(HTMLParser):
    """The text alone, with each block on a line of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if (tag in _BLOCKS or tag in _HEADINGS) and self.pieces and not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")
