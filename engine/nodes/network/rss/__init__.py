"""RSS Feed Trigger and RSS Read: the entries of an RSS or Atom feed."""

import asyncio
from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import fixed, unsupported_options
from engine.context.triggers.context import TriggerContext, digest_of
from engine.context.triggers.polling import Polled, PollTrigger, check_count, poll_rules, sift
from engine.http import Request
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.network.http_request.draft import checked_url
from engine.nodes.network.rss.cursor_upgrade import upgraded
from engine.nodes.network.rss.entries import entries_of, id_of

_CURSOR_VERSION = 2
_ACCEPT = "application/rss+xml, application/atom+xml, application/xml;q=0.9, text/xml;q=0.9, */*;q=0.1"


class RssFeedTrigger(PollTrigger):
    TYPE = "n8n-nodes-base.rssFeedReadTrigger"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        poll_rules(node)
        yield from _url_problems(node, "feedUrl")

    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        template = context.node.parameters["feedUrl"]
        result = await context.http.send(_request(await context.resolve_once(template)))
        entries = await asyncio.to_thread(entries_of, result)
        check_count(len(entries))
        feed, ids = digest_of(template), list(map(id_of, entries))
        is_first = state.get("feed") != feed
        seen = [] if is_first else state["seen"]
        if seen and "version" not in state:
            if not entries:  # the upgrade needs entries to tell their former ids from
                return Polled([], state)
            seen = await asyncio.to_thread(upgraded, seen, result, ids)
        new, seen = sift(entries, ids, seen)
        return Polled([] if is_first else new, {"version": _CURSOR_VERSION, "feed": feed, "seen": seen})


class RssRead(NodeType):
    TYPE = "n8n-nodes-base.rssFeedRead"
    VERSIONS = (1, 1.1, 1.2)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("options") or {}, ("ignoreSSL",))
        yield from _url_problems(node, "url")

    async def execute(self, context: NodeContext) -> Outputs:
        """Version 1 reads one feed, however many items it is given."""
        indexes = range(1 if context.node.type_version == 1 else len(context.items))
        resolved = await context.resolve(context.node.parameters, indexes)
        output: list[Item] = []
        for index in indexes:
            try:
                request = _request(resolved[index]["url"])
                request["verify_tls"] = not (resolved[index].get("options") or {}).get("ignoreSSL")
                result = await context.call(str(index), request, context.http.send)
                output += (paired({"json": entry}, index) for entry in await asyncio.to_thread(entries_of, result))
            except NodeError as error:
                output += context.fail_item(index, error)
        return [output]


def _url_problems(node: Node, name: str) -> Iterator[str]:
    if not (url := node.parameters.get(name)):
        yield "it has no URL"
    elif not is_expression(url):
        _request(fixed(url, name))


def _request(url: Json) -> Request:
    return {"method": "GET", "url": checked_url(url, "the feed's URL"), "headers": {"accept": _ACCEPT}}


NODE_TYPES = [RssFeedTrigger(), RssRead()]
