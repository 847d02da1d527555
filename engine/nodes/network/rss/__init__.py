"""RSS Feed Trigger and RSS Read: the entries of an RSS or Atom feed."""

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.polling import Polled, PollParameters, PollTrigger, check_count, sift
from engine.http import Request
from engine.model.errors import NodeError
from engine.model.parameters import Flag, Options, Parameters, Text
from engine.model.values import Item, Json, Outputs, paired
from engine.nodes.network.http_request.spec import checked_url
from engine.nodes.network.rss.cursor_upgrade import upgraded
from engine.nodes.network.rss.entries import entries_of, id_of
from engine.threads import compute

_CURSOR_VERSION = 2
_ACCEPT = "application/rss+xml, application/atom+xml, application/xml;q=0.9, text/xml;q=0.9, */*;q=0.1"


class _FeedUrl(Text):
    def read(self, value: Json, parameters: Parameters) -> str:
        return checked_url(value, "the feed's URL")


class RssTriggerParameters(PollParameters):
    feed_url = _FeedUrl("The feed's URL. Changing it begins again with a first poll.", required=True)


class RssFeedTrigger(PollTrigger[RssTriggerParameters]):
    """Polls an RSS or Atom feed, and starts an execution with the entries that are new since the last poll."""

    TYPE = "n8n-nodes-base.rssFeedReadTrigger"
    TITLE = "RSS Feed Trigger"
    VERSIONS = versions(RssTriggerParameters, 1)

    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        result = await context.http.send(_request((await self.resolve_once(context)).feed_url))
        entries = await compute(entries_of, result)
        check_count(len(entries))
        feed, ids = short_digest(self.parameters(context.node).json["feedUrl"]), list(map(id_of, entries))
        is_first = state.get("feed") != feed
        seen = [] if is_first else state["seen"]
        if seen and "version" not in state:
            if not entries:  # the upgrade needs entries to tell their former ids from
                return Polled([], state)
            seen = await compute(upgraded, seen, result, ids)
        new, seen = sift(entries, ids, seen)
        return Polled([] if is_first else new, {"version": _CURSOR_VERSION, "feed": feed, "seen": seen})


class _ReadOptions(Parameters):
    ignore_ssl = Flag("Accepts any TLS certificate.", name="ignoreSSL")


class RssReadParameters(Parameters):
    url = _FeedUrl("The feed's URL.", required=True)
    options = Options(_ReadOptions, fixed=True)


class RssRead(NodeType[RssReadParameters]):
    """Reads an RSS or Atom feed for each item, and gives its entries. Version 1 reads only that of the first item."""

    TYPE = "n8n-nodes-base.rssFeedRead"
    TITLE = "RSS Read"
    VERSIONS = versions(RssReadParameters, 1, 1.1, 1.2)

    async def execute(self, context: NodeContext) -> Outputs:
        indexes = range(1 if context.node.type_version == 1 else len(context.items))
        resolved = await self.resolve(context, indexes)
        output: list[Item] = []
        for index in indexes:
            try:
                request = _request(resolved[index].url)
                request["verify_tls"] = not resolved[index].options.ignore_ssl
                result = await context.call(str(index), request, context.http.send)
                output += (paired({"json": entry}, index) for entry in await compute(entries_of, result))
            except NodeError as error:
                output += context.fail_item(index, error)
        return [output]


def _request(url: str) -> Request:
    return {"method": "GET", "url": url, "headers": {"accept": _ACCEPT}}


NODE_TYPES = [RssFeedTrigger(), RssRead()]
