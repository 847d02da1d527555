"""Makes a packaged node's requests through the log. A request's key is its digest, since their order may change."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from engine.context.node_context import NodeContext
from engine.context.tools import hosted_tool
from engine.history.calls import HTTP, KEY_HEADER, CallProtocol, ChangedWrite, digest_of
from engine.history.events import SentCall
from engine.history.model_calls import is_cut_short, is_model_call, usage_of, what_is_new
from engine.hosting.gateway import Gateway
from engine.hosting.secrets import KnownSecrets
from engine.http import Request, Result
from engine.model.errors import FatalError, RequestChanged
from engine.model.values import Json
from engine.nodes.packaged.outcomes import EarlierTries, Outcomes, has_written, says_no, slots_for
from engine.packages.catalog import AI, package_of
from engine.threads import compute_on

# Others may refuse a header that they do not know, or give it another meaning.
HONOUR_IDEMPOTENCY_KEYS = frozenset({"api.stripe.com", "api.mollie.com", "api.resend.com"})

_CUT_SHORT: Result = {"error": "the model's answer stopped before its end", "code": "ECONNRESET", "unsent": False}
_REORDERING_SECONDS = 2  # for which a new write lets the requests of other branches catch up


class RecordingGateway(Gateway):
    def __init__(self, context: NodeContext, secrets: KnownSecrets, before_effect: Callable[[], None]) -> None:
        super().__init__(context, secrets)
        self._node = context
        self._before_effect = before_effect
        self._slots: dict[str, Iterator[str]] = {}  # by digest
        # A key with a slash is that of a tool's call.
        earlier = {slot: tries for slot, tries in context.earlier_calls.items() if "/" not in slot}
        tools = {key: record for key, record in context.steps.records.items() if record["kind"] == "tool"}
        has_fallback = bool(context.node.parameters.get("needsFallback"))
        tries = EarlierTries(earlier, tools, context.steps.was_cut_in_a_tool, has_fallback)
        self._protocol = CallProtocol(Outcomes(tries, self._asks_a_model), HTTP.payload)
        self._unclaimed: defaultdict[tuple[str, str], dict[str, SentCall]] = defaultdict(dict)  # by method and URL
        for key, sent in (*((slot, each) for slot in earlier for each in earlier[slot]), *context.own_calls.items()):
            if "/" not in key and has_written(sent) and not self._asks_a_model(sent["request"]):
                self._unclaimed[_place_of(sent["request"])][key] = sent
        self._claimed = asyncio.Condition()

    async def exchange(self, request: Request, masked: Request) -> Json:
        digest = (await compute_on(masked, digest_of, HTTP.payload(masked)))[:32]
        key = next(self._slots.setdefault(digest, slots_for(digest, self._node.earlier_calls)))
        if (place := _place_of(masked)) in self._unclaimed and (kept := await self._claim(place, key)):
            return kept["result"]

        asks_a_model = self._asks_a_model(request)
        asked = {"asked_at": self._node.now()} if asks_a_model else {}

        async def send(recorded: Json) -> Json:
            added = {KEY_HEADER: recorded["headers"][KEY_HEADER]} if KEY_HEADER in recorded["headers"] else {}
            result: Json = await self.send({**request, "headers": request["headers"] | added})
            result = self.secrets.without_echoes(result, request["url"])
            if says_no(result.get("body", "")):
                result = {**result, "body": self.hide(result["body"])}
            if asks_a_model and "error" not in result and is_cut_short(result):
                result = _CUT_SHORT
            return {"at": self._node.now(), **asked, **result}

        self._before_effect()
        keyed = request["method"] == "POST" and urlsplit(request["url"]).hostname in HONOUR_IDEMPOTENCY_KEYS
        protocol = self._protocol._replace(usage=usage_of) if asks_a_model else self._protocol
        recorded = await compute_on(masked, what_is_new, masked) if asks_a_model else masked
        return await self._node.call(
            key, recorded, send, keyed=keyed, fingerprint=None, protocol=protocol, within=hosted_tool.get()
        )

    def _asks_a_model(self, request: Json) -> bool:
        """Other services have such paths too."""
        return package_of(self._node.node.type) == AI and is_model_call(request)

    @property
    def passes_on_streams(self) -> bool:
        return self._node.caller_takes_a_stream

    async def unrecorded(self, request: Request) -> Result:
        async with self._node.connection():
            return await self.send(request)

    async def _claim(self, place: tuple[str, str], key: str) -> SentCall | None:
        """A new write to a URL whose recorded write has not been asked for again is that write, with other content."""
        context, unclaimed = self._node, self._unclaimed[place]
        async with self._claimed:
            if unclaimed.pop(key, None):
                self._claimed.notify_all()
            elif key not in context.own_calls and key not in context.earlier_calls:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._claimed.wait_for(lambda: not unclaimed), _REORDERING_SECONDS)
                if unclaimed and context.changed_writes == "keep":
                    return unclaimed.pop(next(iter(unclaimed)))
                if unclaimed.keys() & context.own_calls.keys():
                    raise RequestChanged
                if unclaimed and context.changed_writes is None:
                    raise FatalError(str(ChangedWrite()))
                unclaimed.clear()
        return None


def _place_of(request: Json) -> tuple[str, str]:
    return request["method"], request["url"].partition("?")[0]
