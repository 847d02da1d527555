"""Makes a packaged node's requests through the log. A request's key is its digest, since their order may change."""

import asyncio
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from engine.context.node_context import NodeContext
from engine.history.calls import HTTP, KEY_HEADER, CallProtocol, ChangedWrite, Outcome, digest_of
from engine.history.events import SentCall
from engine.hosting.gateway import Gateway
from engine.hosting.secrets import KnownSecrets
from engine.http import Request, Result
from engine.model.errors import FatalError, RequestChanged
from engine.model.values import Json, parse_json
from engine.threads import compute_on

# Others may refuse a header that they do not know, or give it another meaning.
HONOUR_IDEMPOTENCY_KEYS = frozenset({"api.stripe.com", "api.mollie.com", "api.resend.com"})

_LONGEST_REFUSAL = 10_000
_MAY_BE_A_REFUSAL = re.compile(r'"(ok|success|errors?)"')
_REORDERING_SECONDS = 2  # for which a new write lets the requests of other branches catch up


class RecordingGateway(Gateway):
    def __init__(self, context: NodeContext, secrets: KnownSecrets, before_effect: Callable[[], None]) -> None:
        super().__init__(context, secrets)
        self._node = context
        self._before_effect = before_effect
        self._repeats: Counter[str] = Counter()
        earlier = [(slot, sent) for slot, tries in context.earlier_calls.items() for sent in tries]
        writes = [(key, sent) for key, sent in (*earlier, *context.own_calls.items()) if _has_written(sent)]
        last_write = max((sent["result"]["at"] for _, sent in writes), default=0)
        self._protocol = CallProtocol(functools.partial(_outcome_before, last_write), HTTP.payload)
        self._unclaimed: defaultdict[tuple[str, str], dict[str, SentCall]] = defaultdict(dict)  # by method and URL
        for key, sent in writes:
            self._unclaimed[_place_of(sent["request"])][key] = sent
        self._claimed = asyncio.Condition()

    async def exchange(self, request: Request, masked: Request) -> Json:
        digest = (await compute_on(masked, digest_of, HTTP.payload(masked)))[:32]
        key = f"{digest}.{self._repeats[digest]}"
        self._repeats[digest] += 1
        if (place := _place_of(masked)) in self._unclaimed and (kept := await self._claim(place, key)):
            return kept["result"]

        async def send(recorded: Json) -> Json:
            added = {KEY_HEADER: recorded["headers"][KEY_HEADER]} if KEY_HEADER in recorded["headers"] else {}
            result = await self.send({**request, "headers": request["headers"] | added})
            return {"at": self._node.now(), **result}

        self._before_effect()
        keyed = request["method"] == "POST" and urlsplit(request["url"]).hostname in HONOUR_IDEMPOTENCY_KEYS
        return await self._node.call(key, masked, send, keyed=keyed, fingerprint=None, protocol=self._protocol)

    async def sign_in(self, request: Request) -> Result:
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


def _has_written(sent: SentCall) -> bool:
    return "at" in sent.get("result", ()) and _outcome(sent["request"], sent["result"]) == "written"


def _outcome_before(last_write: float, request: Json, result: Json) -> Outcome:
    """A write depends on what was read before it, so a retry that read anew would take it for another."""
    outcome = _outcome(request, result)
    return "written" if outcome == "read" and result["at"] <= last_write else outcome


def _outcome(request: Json, result: Json) -> Outcome:
    outcome = HTTP.outcome(request, result)
    return "refused" if outcome in ("read", "written") and _says_no(result.get("body", "")) else outcome


def _says_no(body: str) -> bool:
    """Slack, GraphQL and others refuse under the status 200."""
    if len(body) > _LONGEST_REFUSAL or not _MAY_BE_A_REFUSAL.search(body):
        return False
    with suppress(ValueError):
        match parse_json(body):
            case {"ok": False} | {"success": False}:
                return True
            case {"errors": [_, *_], **rest} | {"error": str() | dict(), **rest}:
                return not (rest.keys() - {"data", "message", "extensions"} or rest.get("data"))
    return False
