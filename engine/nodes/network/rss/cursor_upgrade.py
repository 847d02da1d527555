"""A cursor of 0.1.0 holds digests of ids as feedparser read them, which only feedparser can give again."""

import io
from typing import Any

from engine.context.triggers.context import short_digest
from engine.http import Result
from engine.http.messages import bytes_of
from engine.model.values import Json
from engine.nodes.network.http_request.calls import answer_of
from engine.nodes.network.rss.entries import id_of


def upgraded(seen: list[str], result: Result, ids: list[Json]) -> list[str]:
    """Adds the digests of those of the feed's `ids` that were seen under another."""
    known, former = set(seen), _former_ids(result)
    if len(former) != len(ids):
        return seen
    renamed = [short_digest(new) for new, old in zip(ids, former, strict=True) if short_digest(old) in known]
    return list(dict.fromkeys([*renamed, *seen]))


def _former_ids(result: Result) -> list[Json]:
    import feedparser

    answer = answer_of(result)
    try:
        # Given as a stream, because the library takes bytes for the name of a file if there is such a file.
        feed = feedparser.parse(
            io.BytesIO(bytes_of(answer)),
            response_headers={"content-type": answer["headers"].get("content-type", "application/xml")},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except (ValueError, OverflowError):
        return []
    return [_former_id(dict(entry.items()), feed.version.startswith("atom")) for entry in feed.entries]


def _former_id(entry: dict[str, Any], is_atom: bool) -> Json:
    link = next((link.get("href") for link in entry.get("links", ()) if link.get("rel") == "alternate"), None)
    if is_atom:
        content = next((each["value"] for each in entry.get("content", ())), None)
    else:
        content = None if "content" in entry and "summary_detail" not in entry else entry.get("summary")
    return id_of({"id": entry.get("id"), "link": link or None, "title": entry.get("title"), "content": content or None})
